"""Finds out by experiment how an optimizer can be given the tensors of a network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._drivers.state import rows
from .._errors import InputError, headline
from .._formats import Array, Shape, Shapes
from .._recipes.parameters import Parameters
from .._recipes.recipe import Recipe, Way
from .short_runs import FEWEST_STEPS, bowl, gradients

_ROUNDING = 1e-4


@dataclass(frozen=True)
class Fit:
    """How an optimizer takes the tensors of one network."""

    way: Way
    # `None` if it trains the user's own model in place.
    shapes: Shapes | None
    # Whether it follows a change in the rate of its groups.
    scales_rate: bool = False
    traces_rate: bool = False

    def applied_to(self, recipe: Recipe, given: Parameters) -> tuple[Recipe, Parameters]:
        if self.shapes is not None:
            pairs = zip(given.tensors, self.shapes, strict=True)
            tensors = tuple(each._replace(shape=shape, dtype=recipe.dtype) for each, shape in pairs)
            given = replace(given, tensors=tensors, owner=None)
        return replace(recipe, way=self.way), replace(given, traces_rate=self.traces_rate)


def find_fit(recipe: Recipe, parameters: Parameters, ways: Sequence[Way]) -> Fit:
    """`ways` are tried on the user's own model, if `parameters` have an owner."""
    shapes, errors = tuple(tensor.shape for tensor in parameters.tensors), []
    in_place = [Fit(way, None) for way in ways if parameters.owner]
    for fit in [*in_place, *(Fit(recipe.way, each) for each in dict.fromkeys(_reshaped(shapes)))]:
        try:
            usual = _run(fit, recipe, parameters, [1.0] * FEWEST_STEPS)
        except Exception as error:
            errors.append(error)
            continue
        return replace(
            fit,
            scales_rate="groups" in recipe.abilities
            and _scales_rate(fit, recipe, parameters, usual),
            traces_rate=recipe.compiles and _traces_rate(fit, recipe, parameters, usual[0]),
        )
    listed = ", ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
    raise InputError(
        f"{recipe.name} cannot step tensors of shapes {listed}, nor the same as matrices or "
        f"vectors: it raised {headline(errors[0])}"
    ) from errors[0]


def _reshaped(shapes: Shapes) -> Iterator[Shapes]:
    """The true shapes, and then with ever more of the tensors reshaped."""
    yield shapes
    yield tuple(_as_matrix(shape) if len(shape) > 2 else shape for shape in shapes)
    yield tuple(_as_matrix(shape) if len(shape) < 2 else shape for shape in shapes)
    yield tuple(map(_as_matrix, shapes))
    yield tuple((math.prod(shape),) for shape in shapes)


def _as_matrix(shape: Shape) -> Shape:
    height = shape[0] if len(shape) > 1 else 1
    return height, math.prod(shape) // height


def _scales_rate(fit: Fit, recipe: Recipe, given: Parameters, usual: tuple[Array, Array]) -> bool:
    """Some read `lr` only once, as Rprop does. Others adapt it, divide by it, or have none."""
    half = FEWEST_STEPS // 2
    try:
        end, rates = _run(fit, recipe, given, [1.0] * half + [0.5] * half)
        paused, _ = _run(fit, recipe, given, [0.0, 1.0] * half)
    except Exception:
        return False
    follows = not np.array_equal(end, usual[0]) and np.array_equal(rates, usual[1])
    return follows and bool(np.isfinite([end, paused]).all())


def _traces_rate(fit: Fit, recipe: Recipe, given: Parameters, usual_end: Array) -> bool:
    """The source may branch on the value or the type of its rate, or take none."""
    try:
        end, _ = _run(replace(fit, traces_rate=True), recipe, given, [1.0] * FEWEST_STEPS)
    except Exception:
        return False
    return bool(abs(end - usual_end).max() < _ROUNDING * abs(usual_end).max())


def _run(
    fit: Fit, recipe: Recipe, given: Parameters, factors: Sequence[float]
) -> tuple[Array, Array]:
    """Where steps from 0 at these multiples of the rate end, and the rates of the groups there."""
    recipe, given = fit.applied_to(recipe, given)
    if given.owner:
        given = replace(given, owner=given.owner.another())
    x = np.zeros(given.size)
    recipe.seed(0)
    driver: Any = recipe.build(given, x)
    slopes = gradients(given.size, unlike=False, length=len(factors))[:, :, 0]
    for driver.rate_factor, gradient in zip(factors, slopes, strict=True):
        driver.step(gradient, bowl(x, gradient))
        x = driver.position()
    return x, rows(driver.state().get("group.lr"), 1)
