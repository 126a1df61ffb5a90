"""Turns whatever an optimizer holds into rows of numbers, one column for each lane."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_DEEPEST = 4
_SCALARS = int | float | np.number

Slot = tuple[dict[Any, Any], object]
"""A dictionary, and the key under which it holds a part."""


class Part(NamedTuple):
    name: str
    width: int
    counter: bool
    # A best loss so far, say, starts at infinity without anything being wrong.
    may_be_infinite: bool
    # The value that is reported until the optimizer has created this part.
    fresh: Array


def gathered(slots: Iterable[tuple[str, Slot]]) -> dict[str, object]:
    """The slots' values by name. A name that recurs, as it does for each tensor, has a list."""
    found: dict[str, list[object]] = {}
    for name, (holder, key) in slots:
        found.setdefault(name, []).append(holder[key])
    return {name: values if len(values) > 1 else values[0] for name, values in found.items()}


def scatter(slots: Iterable[tuple[str, Slot]], name: str, value: Any) -> None:
    """Sets what `gathered` gives under this name."""
    named = [slot for each, slot in slots if each == name]
    for (holder, key), item in zip(named, value if len(named) > 1 else [value], strict=True):
        holder[key] = item


def rows(value: object, lanes: int) -> Array:
    blocks = [
        array.reshape(-1, lanes) if array.size % lanes == 0 else np.tile(array, (lanes, 1)).T
        for array in _arrays(value, _DEEPEST)
    ]
    return np.concatenate(blocks, dtype=np.float64) if blocks else np.empty((0, lanes))


def is_finite(value: object) -> bool:
    return all(np.isfinite(array).all() for array in _arrays(value, _DEEPEST))


def table(state: Mapping[str, object], parts: Sequence[Part], lanes: int) -> Array:
    """The parts one below the other."""
    filled = np.zeros((sum(part.width for part in parts), lanes))
    top = 0
    for part in parts:
        block = (rows(state[part.name], lanes) if part.name in state else part.fresh)[: part.width]
        filled[top : top + len(block)] = block
        top += part.width
    return filled


def is_plainly_finite(state: Mapping[str, Any], names: Sequence[str]) -> bool:
    """A quick check, made at nearly every step of a search. If it fails, `finite` decides."""
    try:
        for name in names:
            entry = state[name]
            for value in entry if type(entry) is list else (entry,):
                if not math.isfinite(value if isinstance(value, _SCALARS) else value.sum()):
                    return False
    except (AttributeError, KeyError, RuntimeError, TypeError, OverflowError):
        return False
    return True


def finite(state: Mapping[str, object], parts: Sequence[Part], lanes: int) -> NDArray[np.bool_]:
    """One row that says which lanes hold only finite numbers."""
    verdict = np.ones((1, lanes), np.bool_)
    for part in parts:
        for array in _arrays(state.get(part.name), _DEEPEST):
            sound = np.isfinite(array)
            if not sound.all():
                verdict &= array.size % lanes == 0 and sound.reshape(-1, lanes).all(axis=0)
    return verdict


def rewritten(value: Any, numbers: deque[float], depth: int = _DEEPEST) -> object:
    """One lane's `value` with its numbers taken from `numbers`, in the order of `rows`."""
    if isinstance(value, _SCALARS | np.ndarray) or hasattr(value, "requires_grad"):
        size = len(rows(value, 1))
        if not 0 < size <= len(numbers):
            return value
        new = np.array([numbers.popleft() for _ in range(size)])
        if isinstance(value, _SCALARS):
            return type(value)(new[0])
        if isinstance(value, np.ndarray):
            return new.astype(value.dtype).reshape(value.shape)
        return value.new_tensor(new).reshape(value.shape)
    items = [rewritten(item, numbers, depth - 1) for item in _items(value)] if depth else []
    if items and isinstance(value, tuple):
        return getattr(value, "_make", tuple)(items)
    if isinstance(value, list | deque):
        for index, item in enumerate(items):
            value[index] = item
    elif items:
        holder = value if isinstance(value, dict) else vars(value)
        holder.update(zip(list(holder), items, strict=True))
    return value


def _arrays(value: Any, depth: int) -> Iterator[Array]:
    if isinstance(value, _SCALARS):
        yield np.array([value], np.float64)
    elif isinstance(value, np.ndarray):
        if np.can_cast(value.dtype, np.float64, "same_kind"):
            yield value.astype(np.float64, copy=False).ravel()
    elif hasattr(value, "requires_grad"):
        if not (value.is_sparse or value.is_complex()):
            yield value.detach().cpu().double().numpy().ravel()
    elif depth:
        for item in _items(value):
            yield from _arrays(item, depth - 1)


def _items(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple | deque):
        return list(value)
    if callable(value) or isinstance(value, ModuleType):
        return []
    return list(getattr(value, "__dict__", {}).values())
