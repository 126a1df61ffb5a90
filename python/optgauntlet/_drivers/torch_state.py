"""Names what a torch optimizer and its schedulers hold."""

from collections.abc import Sequence
from typing import Any

import torch

from .state import Slot
from .torch_giving import is_own

Group = dict[str, Any]

_NOT_STATE = frozenset({"state", "param_groups", "defaults", "params"})


def stepped(groups: list[Group]) -> list[Group]:
    return [group for group in groups if any(map(is_own, group["params"]))] or groups[:1]


def optimizer_slots(optimizer: Any, wrappers: tuple[object, ...] = ()) -> list[tuple[str, Slot]]:
    """A name recurs for each of the parameters and stepped groups that has the part."""
    slots: list[tuple[str, Slot]] = []
    state = getattr(optimizer, "state", {})
    for key, value in state.items():
        if isinstance(key, str):
            slots.append((key, (state, key)))
        elif isinstance(value, dict) and not hasattr(key, "is_idle"):
            slots += [(str(name), (value, name)) for name in value]
    for group in stepped(getattr(optimizer, "param_groups", [])):
        slots += [(f"group.{name}", (group, name)) for name in group if name != "params"]
    slots += _attributes(optimizer, "self.")
    for name, inner in getattr(optimizer, "__dict__", {}).items():
        if isinstance(inner, torch.optim.Optimizer) and inner not in wrappers:
            known = {id(holder) for _, (holder, _) in slots}
            found = optimizer_slots(inner, (*wrappers, optimizer))
            slots += [(f"{name}.{key}", at) for key, at in found if id(at[0]) not in known]
    return slots


def scheduler_slots(schedulers: Sequence[object]) -> list[tuple[str, Slot]]:
    return [
        slot
        for index, scheduler in enumerate(schedulers)
        for slot in _attributes(scheduler, f"scheduler{index + 1}." if index else "scheduler.")
    ]


def _attributes(owner: object, prefix: str) -> list[tuple[str, Slot]]:
    return [
        (prefix + name, (vars(owner), name))
        for name, value in getattr(owner, "__dict__", {}).items()
        if not (name.startswith("_") or name in _NOT_STATE)
        and not isinstance(value, torch.optim.Optimizer)
    ]
