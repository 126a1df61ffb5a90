"""Finds out whether an optimizer may be given a network's tensors as one.

A step in torch costs little more for a large tensor than for a small one.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._drivers.driver import Driver
from .._errors import reason_to_abort
from .._formats import Array
from .._recipes.parameters import Parameters
from .._recipes.recipe import Recipe
from .short_runs import bowl

# The steps, the gradient's scale and the factor on the rate. They span the doses of the stresses,
# and last as long as a run of a built-in network.
_STRETCHES = [(50, 1e-8, 1), (250, 1e-2, 1), (1, 1e6, 1), (149, 1, 0.1), (50, 1e-2, 1e3)]
# Looking at a step's operations takes several times as long as the step.
_STEPS_BETWEEN_LOOKS = 50


def merged(parameters: Parameters) -> Parameters:
    whole = parameters.tensors[0]._replace(shape=(parameters.size,))
    return replace(parameters, tensors=(whole,))


def can_merge(recipe: Recipe, parameters: Parameters, scales_rate: bool) -> bool:
    """Whether it has one group, uses only pointwise operations, and gives the same bits merged."""
    if "groups" not in recipe.abilities or len(parameters.tensors) < 2:
        return False
    try:
        return _is_alike_merged(recipe, parameters, scales_rate)
    except Exception as error:
        if reason_to_abort(error):
            raise
        return False


def _is_alike_merged(recipe: Recipe, parameters: Parameters, scales_rate: bool) -> bool:
    draws = np.random.Generator(np.random.PCG64(0))
    x = draws.normal(size=parameters.size)
    apart, whole = recipe.build(parameters, x), recipe.build(merged(parameters), x)
    built = recipe.built(apart)
    if built.shapes != [[tensor.shape for tensor in parameters.tensors]]:
        return False
    if built.values != recipe.built(whole).values:
        return False
    for step, (gradient, factor) in enumerate(_course(draws, parameters.size)):
        apart.rate_factor = whole.rate_factor = factor if scales_rate else 1
        whole.step(gradient, bowl(x, gradient))
        step_apart = partial(apart.step, gradient, bowl(x, gradient))
        if step % _STEPS_BETWEEN_LOOKS:
            step_apart()
        elif not (recipe.is_pointwise(step_apart) and _agree(apart, whole)):
            return False
    return _agree(apart, whole)


def _course(draws: np.random.Generator, size: int) -> Iterator[tuple[Array, float]]:
    """Each coordinate's gradient has a mean and a scale of its own."""
    means, noise = draws.normal(size=(2, size))
    scales = 10 ** draws.uniform(-2, 0, size)
    for steps, scale, factor in _STRETCHES:
        for _ in range(steps):
            yield scale * scales * (means + np.roll(noise, draws.integers(size))), factor


def _agree(first: Driver, second: Driver) -> bool:
    """Two runs that have both blown up show nothing."""
    ours, theirs = ([each.position(), each.eval_point()] for each in (first, second))
    return bool(np.isfinite(ours).all()) and np.array_equal(ours, theirs)
