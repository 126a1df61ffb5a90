"""Tells a live torch optimizer's state from its settings, and starts that state anew."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from .._drivers.torch_state import optimizer_slots

# What schedulers write in a group.
_SCHEDULED = frozenset({"lr", "initial_lr", "max_lr", "min_lr", "betas", "momentum"})
_COUNTS = frozenset({"step", "steps", "k", "t", "count"})


class Entry(NamedTuple):
    """One place in an optimizer. Its `owner` is the id of a parameter, a group or the optimizer."""

    name: str
    owner: int
    holder: dict[Any, Any]
    key: object
    is_per_parameter: bool

    @property
    def address(self) -> tuple[str, int]:
        return self.name, self.owner

    @property
    def value(self) -> Any:
        return self.holder[self.key]


def with_inner(optimizer: Any) -> list[Any]:
    """It, and any optimizers that it wraps."""
    found = [optimizer]
    for each in found:
        held = getattr(each, "__dict__", {}).values()
        found += [own for own in held if hasattr(own, "param_groups") and own not in found]
    return found


def entries(optimizer: Any) -> list[Entry]:
    """Those that hold numbers, apart from what its constructor takes and what schedulers set."""
    nested = with_inner(optimizer)
    states = [getattr(each, "state", {}) for each in nested]
    owners = {id(held): id(key) for state in states for key, held in state.items()}
    owners |= {id(state): id(state) for state in states}
    settings = _SCHEDULED.union(*map(_keywords, nested))
    found = {}
    for name, (holder, key) in (slot for each in nested[:1] for slot in optimizer_slots(each)):
        is_state = id(holder) in owners
        if (is_state or key not in settings) and any(True for _ in _leaves(holder[key])):
            owner = owners.get(id(holder), id(holder))
            found[id(holder), key] = Entry(name, owner, holder, key, is_state)
    return list(found.values())


def _keywords(optimizer: object) -> Iterator[str]:
    for kind in type(optimizer).__mro__:
        yield from inspect.signature(kind.__init__).parameters  # type: ignore[misc]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif type(value) in (int, float) or (
        torch.is_tensor(value) and not isinstance(value, torch.nn.Parameter)
    ):
        yield value


def size(value: object) -> float:
    """The sum of the absolute values of its numbers."""
    tensors = (own if torch.is_tensor(own) else torch.tensor(float(own)) for own in _leaves(value))
    # Summed by rows first, so that no tensor is copied into float64.
    rows = (torch.linalg.vector_norm(_real(each), 1, -1) for each in tensors)
    return sum(row.cpu().double().sum().item() for row in rows)


def _real(tensor: torch.Tensor) -> torch.Tensor:
    tensor = torch.atleast_1d(tensor.detach())
    return tensor if tensor.is_floating_point() and tensor.itemsize >= 4 else tensor.float()


def is_scalar(value: object) -> bool:
    return not isinstance(value, dict | list | tuple) and not getattr(value, "ndim", 0)


def is_count(entry: Entry) -> bool:
    is_one_number = is_scalar(entry.value) or getattr(entry.value, "shape", ()) == (1,)
    is_named_so = not _COUNTS.isdisjoint(str(entry.key).lower().split("_"))
    return type(entry.value) is int or (
        is_one_number and is_named_so and size(entry.value) % 1 == 0
    )


def age(held: Sequence[Entry]) -> float:
    """How many steps it has taken, if it counts them."""
    counts = (size(own.value) for own in held if is_count(own) and own.key in _COUNTS)
    return max(counts, default=math.inf)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(mapped(item, change) for item in value)
    return change(value) if any(leaf is value for leaf in _leaves(value)) else value


def start_anew(optimizer: Any, changing: Sequence[Entry]) -> None:
    """`changing` is the state in its groups and attributes. No tensor is written to."""
    firsts: dict[int, Any] = {}
    # A wrapper may share the state of what it wraps, and adds its own to it.
    for each in reversed(with_inner(optimizer)):
        new = _rebuilt(each)
        if isinstance(state := getattr(each, "state", None), dict):
            made = dict(getattr(new, "state", {}))
            state.clear()
            state.update(made)
        firsts |= {id(group): getattr(each, "defaults", {}) for group in each.param_groups}
        firsts[id(vars(each))] = getattr(new, "__dict__", {})
    for entry in changing:
        first = firsts[id(entry.holder)]
        if entry.key in first:
            entry.holder[entry.key] = mapped(first[entry.key], lambda number: number * 1)
        elif "params" in entry.holder and not is_count(entry):
            del entry.holder[entry.key]
        else:
            entry.holder[entry.key] = mapped(entry.value, _zero)


def _zero(number: Any) -> Any:
    return torch.zeros_like(number) if torch.is_tensor(number) else type(number)(0)


def _rebuilt(optimizer: Any) -> Any:
    """A new one like it, for the state that a constructor makes. `None` if that cannot be done."""
    groups = [dict(group) for group in optimizer.param_groups]
    for first in [groups, *with_inner(optimizer)[1:2]]:
        with suppress(Exception):
            known = inspect.signature(type(optimizer)).parameters
            values = {key: own for key, own in optimizer.defaults.items() if key in known}
            return type(optimizer)(first, **values)
    return None
