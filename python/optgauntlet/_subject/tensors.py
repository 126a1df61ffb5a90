"""Finds out by experiment how an optimizer can be given the tensors of a network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._adapters import Adapter
from .._adapters.batch import Batch
from .._adapters.state import Part
from .._errors import InputError, headline
from .._formats import Array, Packing, Shape, Shapes
from .experiments import find_parts, refreshed
from .short_runs import FEWEST_STEPS, bowl, gradients

_ROUNDING = 1e-4


@dataclass(frozen=True)
class Fit:
    """How an optimizer takes the tensors of one network, and the state that it then has."""

    shapes: Shapes
    scales_rate: bool
    traces_rate: bool
    parts: list[Part]

    def applied_to(self, adapter: Adapter) -> Adapter:
        return replace(
            adapter, shapes=self.shapes, scales_rate=self.scales_rate, traces_rate=self.traces_rate
        )

    def at_rate_of(self, adapter: Adapter) -> "Fit":
        """`adapter` has this fit applied, and differs from the examined one only in its rate."""
        return replace(self, parts=refreshed(self.parts, adapter, Packing(self.shapes).size))


def find_fit(adapter: Adapter, shapes: Shapes, name: str) -> Fit:
    dims, errors = Packing(shapes).size, []
    for candidate in dict.fromkeys(_candidates(shapes)):
        fitted = replace(adapter, shapes=candidate, scales_rate=adapter.has_groups)
        try:
            usual = _run(fitted, dims, [1.0] * FEWEST_STEPS)
        except Exception as error:
            errors.append(error)
            continue
        scales_rate = adapter.has_groups and _scales_rate(fitted, dims, usual)
        traces_rate = adapter.is_compiled and _traces_rate(fitted, dims, usual[0])
        return Fit(candidate, scales_rate, traces_rate, find_parts(fitted, dims))
    listed = ", ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
    raise InputError(
        f"{name} cannot step tensors of shapes {listed}, nor the same as matrices or vectors: "
        f"it raised {headline(errors[0])}"
    ) from errors[0]


def _candidates(shapes: Shapes) -> Iterator[Shapes]:
    """The true shapes, and then with ever more of the tensors reshaped."""
    yield shapes
    yield tuple(_as_matrix(shape) if len(shape) > 2 else shape for shape in shapes)
    yield tuple(_as_matrix(shape) if len(shape) < 2 else shape for shape in shapes)
    yield tuple(map(_as_matrix, shapes))
    yield tuple((math.prod(shape),) for shape in shapes)


def _as_matrix(shape: Shape) -> Shape:
    rows = shape[0] if len(shape) > 1 else 1
    return rows, math.prod(shape) // rows


def _scales_rate(adapter: Adapter, dims: int, usual: tuple[Array, Array]) -> bool:
    """Some read `lr` only once, as Rprop does. Others adapt it, divide by it, or have none."""
    half = FEWEST_STEPS // 2
    try:
        end, rates = _run(adapter, dims, [1.0] * half + [0.5] * half)
        paused, _ = _run(adapter, dims, [0.0, 1.0] * half)
    except Exception:
        return False
    follows = not np.array_equal(end, usual[0]) and np.array_equal(rates, usual[1])
    return follows and bool(np.isfinite([end, paused]).all())


def _traces_rate(adapter: Adapter, dims: int, usual_end: Array) -> bool:
    """The source may branch on the value or the type of its rate, or take none."""
    try:
        end, _ = _run(replace(adapter, traces_rate=True), dims, [1.0] * FEWEST_STEPS)
    except Exception:
        return False
    return bool(abs(end - usual_end).max() < _ROUNDING * abs(usual_end).max())


def _run(adapter: Adapter, dims: int, factors: Sequence[float]) -> tuple[Array, Array]:
    """Where steps at these multiples of the rate end, and the rates of the groups there."""
    batch, x = Batch(adapter, dims, 1), np.zeros((dims, 1))
    slopes = gradients(dims, unlike=False, length=len(factors))
    for factor, gradient in zip(factors, slopes, strict=True):
        batch.set_rate_factor(factor)
        x = batch.step(x, gradient, bowl(x, gradient))
    return x, batch.named_state().get("group.lr", np.empty(0))
