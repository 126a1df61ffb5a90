"""Names what a torch optimizer and its schedulers hold."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .state import Slot

Group = dict[str, Any]

_NOT_STATE = frozenset({"state", "param_groups", "defaults", "params"})


def optimizer_slots(
    optimizer: Any,
    is_parameter: Callable[[object], bool],
    chosen: Callable[[list[Group]], list[Group]],
    wrappers: tuple[object, ...] = (),
) -> list[tuple[str, Slot]]:
    """A name recurs for each of the parameters and chosen groups that has the part."""
    slots: list[tuple[str, Slot]] = []
    state = getattr(optimizer, "state", {})
    for key, value in state.items():
        if is_parameter(key) and isinstance(value, dict):
            slots += [(str(name), (value, name)) for name in value]
        elif isinstance(key, str):
            slots.append((key, (state, key)))
    for group in chosen(getattr(optimizer, "param_groups", [])):
        slots += [(f"group.{name}", (group, name)) for name in group if name != "params"]
    slots += _attributes(optimizer, "self.")
    for name, inner in getattr(optimizer, "__dict__", {}).items():
        if isinstance(inner, torch.optim.Optimizer) and inner not in wrappers:
            known = {id(holder) for _, (holder, _) in slots}
            found = optimizer_slots(inner, is_parameter, chosen, (*wrappers, optimizer))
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
