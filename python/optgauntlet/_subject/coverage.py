"""Finds which of an optimizer's parameter groups and values the tests reach.

A run steps one tensor, so an optimizer that treats tensors by their shape is only partly tested.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from .._adapters import Adapter, Instance
from .._formats import Layout, parameter_shape
from .short_runs import Path, gradients, walk

# The dimensions of the built-in tests, each of which gives another shape.
_DIMS = (1, 2, 10)


def describe_shapes(layout: Layout) -> str:
    if layout == "vector":
        return "one vector on a unit test, as long as the test has dimensions (1 on the mild pool)"
    sizes = ("\N{MULTIPLICATION SIGN}".join(map(str, parameter_shape(layout, n))) for n in (1, 10))
    return "one matrix on a unit test, {} on the mild pool and {} in ten dimensions".format(*sizes)


def describe_groups(adapter: Adapter) -> str | None:
    """Which parameter groups are stepped, if there are several."""
    found = [instance.stepped_groups() for instance in _instances(adapter)]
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


def unused_values(
    adapter: Adapter, values: Mapping[str, float], changed: Callable[[str, float], Adapter]
) -> list[str]:
    """The values whose change alters neither the set-up of the stepped group nor its moves.

    Moves alone would not do, since a clipping limit, say, may have no effect on a short run.
    """
    configurations = [instance.configuration() for instance in _instances(adapter)]
    if None in configurations:
        return []

    def is_unused(key: str, value: float) -> bool:
        alike = []
        # Distant values too, in case the source only compares this one with a threshold.
        for other in {value / 2, value + 1, 1000 * value, 0.0} - {value}:
            # The optimizer may refuse the value.
            with suppress(Exception):
                variant = changed(key, other)
                for instance, own in zip(_instances(variant), configurations, strict=True):
                    if instance.configuration() != own:
                        return False
                alike.append(variant)
        if not alike:
            return False
        # An optimizer may read its defaults or another group while it steps.
        return _moves(adapter).matches(_moves(alike[0]))

    return [key for key, value in values.items() if is_unused(key, value)]


def _instances(adapter: Adapter) -> Iterator[Instance]:
    """One for each shape that the optimizer accepts. It is known to accept the first."""
    yield adapter.start(np.zeros((_DIMS[0], 1)))
    for dims in _DIMS[1:]:
        try:
            instance = adapter.start(np.zeros((dims, 1)))
        except Exception:
            continue
        yield instance


def _moves(adapter: Adapter) -> Path:
    return Path.of(walk(adapter, gradients(_DIMS[-1])))
