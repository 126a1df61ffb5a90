"""Imports and builds the optimizer that a setup describes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._adapters import Adapter, adapter_class
from .._errors import InputError
from .._formats import DEFAULT_DTYPE
from . import names
from .coverage import unused_values
from .experiments import drivable
from .setup import Setup
from .values import Signature, may_be_member


@dataclass(frozen=True)
class Loaded:
    """An optimizer that has been built and has taken a step."""

    # With the import done, and the name, dtype and layout filled in.
    setup: Setup
    adapter: Adapter
    settings: dict[str, object]
    # The numeric values that can be swept, and the names of those that have no effect.
    values: dict[str, float]
    unused: list[str]


def load(setup: Setup, like: Loaded | None = None) -> Loaded:
    """`like` differs only in rate or number format, so what was found for it is taken over."""
    setup = imported(setup)
    bare, called = bare_adapter(setup), short_name(setup)
    with bare.session():
        signature = find_signature(setup)
        keywords = signature.keywords(setup.values, called)
        reference = like.adapter if like else None
        adapter = drivable(replace(bare, keywords=keywords), setup.layout, called, reference)
        instance = adapter.start(np.zeros((1, 1)))
        numbers = signature.numbers(keywords)

        def changed(key: str, value: float) -> Adapter:
            values = {**setup.values, key: value}
            return replace(adapter, keywords=signature.keywords(values, called))

        unused = like.unused if like else unused_values(adapter, numbers, changed)
    name = base_name(setup, instance.title())
    return Loaded(
        setup=replace(setup, name=name, dtype=adapter.dtype, layout=adapter.layout),
        adapter=adapter,
        settings=instance.settings(),
        values={key: value for key, value in numbers.items() if key not in unused},
        unused=unused,
    )


def bare_adapter(setup: Setup) -> Adapter:
    """The adapter of an imported setup, as yet without its values."""
    kind = adapter_class(setup.optimizer, setup.values)
    return kind(setup.optimizer, {}, setup.dtype or DEFAULT_DTYPE)


def find_signature(setup: Setup) -> Signature:
    """This may build the optimizer."""
    bare = bare_adapter(setup)
    signature = Signature.of(bare)
    # `beta1` can be passed on only once it is known that there are `betas`.
    whole = {key: value for key, value in setup.values.items() if not may_be_member(key)}
    first = replace(bare, keywords=signature.keywords(whole, short_name(setup)))
    return signature.with_settings_of(first, setup.layout)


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


def short_name(setup: Setup) -> str:
    """What error messages call it."""
    return base_name(setup).removeprefix("python.")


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
