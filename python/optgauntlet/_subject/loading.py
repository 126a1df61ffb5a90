"""Imports and names the optimizer that a setup describes. Nothing here builds it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._errors import InputError
from .._formats import DEFAULT_DTYPE
from .._recipes import Recipe, recipe_class
from . import names
from .setup import Setup


def bare_recipe(setup: Setup) -> Recipe:
    """The recipe of an imported setup, as yet without its values."""
    kind = recipe_class(setup.optimizer, setup.values)
    if setup.layout not in (None, *kind.layouts):
        raise InputError(f'layout {setup.layout!r} is for torch optimizers; use "matrix"')
    name = base_name(setup).removeprefix("python.")
    return kind(setup.optimizer, name, setup.dtype or DEFAULT_DTYPE)


def imported(setup: Setup) -> Setup:
    if not isinstance(setup.optimizer, str):
        return setup
    if not names.is_importable(setup.optimizer):
        raise InputError(
            f"`{setup.optimizer}` is not a dotted Python name such as torch.optim.Adam"
        )
    path, values = names.parse(setup.optimizer)
    options: Mapping[str, Any] = {
        key: values.pop(key) for key in ("dtype", "layout", "batched") if key in values
    }
    source, name = names.load(path), setup.name or path
    if isinstance(source, Setup):
        inner = imported(source)
        given = {key: getattr(setup, key) or getattr(inner, key) for key in ("dtype", "layout")}
        setup = replace(setup, batched=setup.batched and inner.batched, **given)
        source, values = inner.optimizer, {**inner.values, **values}
    return replace(setup, optimizer=source, name=name, values={**values, **setup.values}, **options)


def _own_name(setup: Setup) -> str | None:
    own = getattr(setup.optimizer, "__name__", "")
    return setup.name or names.import_path(setup.optimizer) or (own if own.isidentifier() else None)


def is_anonymous(setup: Setup) -> bool:
    return _own_name(setup) is None


def base_name(setup: Setup, title: str = "optimizer") -> str:
    """Always dotted, so that a file that names it is never replayed on a built-in rule."""
    name = _own_name(setup) or title
    return name if "." in name else f"python.{name}"


def spelt_name(setup: Setup) -> str:
    """The name with the values and whatever else is not at its default."""
    shown = dict(setup.values)
    if setup.dtype not in (None, DEFAULT_DTYPE):
        shown["dtype"] = setup.dtype
    if setup.layout not in (None, "vector"):
        shown["layout"] = setup.layout
    if not setup.batched:
        shown["batched"] = False
    return names.spell(str(setup.name), shown)
