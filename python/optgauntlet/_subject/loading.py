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
from .values import Signature


@dataclass(frozen=True)
class Loaded:
    """An optimizer that has been built and has taken a step."""

    # With the import done, and the name, dtype and layout filled in.
    setup: Setup
    adapter: Adapter
    settings: dict[str, object]
    schedulers: list[str]
    # The numeric values that can be swept, and the names of those that have no effect.
    values: dict[str, float]
    unused: list[str]


def load(setup: Setup, like: Loaded | None = None) -> Loaded:
    """`like` differs only in rate or number format, so what was found for it is taken over."""
    setup = _imported(setup)
    kind = adapter_class(setup.optimizer, setup.values)
    called = _called(setup).removeprefix("python.")
    bare = kind(setup.optimizer, {}, setup.dtype or DEFAULT_DTYPE)
    with kind.session():
        signature = Signature.of(bare)
        # `beta1` can be passed on only once it is known that there are `betas`.
        whole = {key: value for key, value in setup.values.items() if not key[-1].isdigit()}
        first = replace(bare, keywords=signature.keywords(whole, called))
        signature = signature.with_settings_of(first, setup.layout)
        keywords = signature.keywords(setup.values, called)
        reference = like.adapter if like else None
        adapter = drivable(replace(bare, keywords=keywords), setup.layout, called, reference)
        instance = adapter.start(np.zeros((1, 1)))
        numbers = signature.numbers(keywords)

        def changed(key: str, value: float) -> Adapter:
            values = {**setup.values, key: value}
            return replace(adapter, keywords=signature.keywords(values, called))

        unused = like.unused if like else unused_values(adapter, numbers, changed)
    name = _called(setup, instance.title())
    return Loaded(
        setup=replace(setup, name=name, dtype=adapter.dtype, layout=adapter.layout),
        adapter=adapter,
        settings=instance.settings(),
        schedulers=instance.scheduler_names(),
        values={key: value for key, value in numbers.items() if key not in unused},
        unused=unused,
    )


def _imported(setup: Setup) -> Setup:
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
        inner = _imported(source)
        given = {key: getattr(setup, key) or getattr(inner, key) for key in ("dtype", "layout")}
        setup = replace(setup, batched=setup.batched and inner.batched, **given)
        source, values = inner.optimizer, {**inner.values, **values}
    return replace(setup, optimizer=source, name=name, values={**values, **setup.values}, **options)


def _called(setup: Setup, title: str = "optimizer") -> str:
    """Always dotted, so that a file that names it is never replayed on a built-in rule."""
    name = setup.name or names.import_path(setup.optimizer)
    if name is None:
        own = getattr(setup.optimizer, "__name__", "")
        name = own if own.isidentifier() else title
    return name if "." in name else f"python.{name}"
