"""Finds which of an optimizer's parameter groups and values the tests reach.

A run steps one tensor, so an optimizer that treats tensors by their shape is only partly tested.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from .._drivers.driver import Driver
from .._formats import Layout, parameter_shape
from .._recipes import Recipe
from .._recipes.values import numbers
from .short_runs import Path, gradients, walk

# The dimensions of the built-in tests, each of which gives another shape.
_DIMS = (1, 2, 10)


def describe_shapes(layout: Layout) -> str:
    if layout == "vector":
        return "one vector on a unit test, as long as the test has dimensions (1 on the mild pool)"
    sizes = ("\N{MULTIPLICATION SIGN}".join(map(str, parameter_shape(layout, n))) for n in (1, 10))
    return "one matrix on a unit test, {} on the mild pool and {} in ten dimensions".format(*sizes)


def describe_groups(recipe: Recipe) -> str | None:
    """Which parameter groups are stepped, if there are several."""
    found = list(map(recipe.stepped_groups, _drivers(recipe)))
    count = max(map(len, found))
    if count < 2:
        return None
    stepped = {number for groups in found for number, used in enumerate(groups, 1) if used}
    idle = set(range(1, count + 1)) - stepped
    if not idle:
        return f"all {count} stepped, each on tensors of some shapes"
    return f"{_numbered(stepped)} of {count} stepped, {_numbered(idle)} never stepped"


def _numbered(groups: set[int]) -> str:
    return f"group{'s' * (len(groups) > 1)} {' and '.join(map(str, sorted(groups)))}"


def unused_values(recipe: Recipe) -> list[str]:
    """The values whose change alters neither the set-up of the stepped group nor its moves.

    Moves alone would not do, since a clipping limit, say, may have no effect on a short run.
    """
    configurations = list(map(recipe.configuration, _drivers(recipe)))
    if None in configurations:
        return []

    def is_unused(key: str, value: float) -> bool:
        alike = []
        # Distant values too, in case the source only compares this one with a threshold.
        for other in {value / 2, value + 1, 1000 * value, 0.0} - {value}:
            # The optimizer may refuse the value.
            with suppress(Exception):
                variant = recipe.with_values({key: other})
                for driver, own in zip(_drivers(variant), configurations, strict=True):
                    if variant.configuration(driver) != own:
                        return False
                alike.append(variant)
        if not alike:
            return False
        # An optimizer may read its defaults or another group while it steps.
        return _moves(recipe).matches(_moves(alike[0]))

    values = numbers(recipe.signature.defaults)
    return [key for key, value in values.items() if is_unused(key, value)]


def _drivers(recipe: Recipe) -> Iterator[Driver]:
    """One for each shape that the optimizer accepts. It is known to accept the first."""
    yield recipe.start(np.zeros((_DIMS[0], 1)))
    for dims in _DIMS[1:]:
        try:
            driver = recipe.start(np.zeros((dims, 1)))
        except Exception:
            continue
        yield driver


def _moves(recipe: Recipe) -> Path:
    return Path.of(walk(recipe, gradients(_DIMS[-1])))
