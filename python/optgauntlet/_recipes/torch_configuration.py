"""Serializes how a new torch optimizer is set up for the parameter groups that it steps."""

import io
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler

from .._pickling import Pickler

# How torch's schedulers name the lists that have an entry for each group.
_BY_GROUP = ("_lr", "_lrs", "_lambdas", "_momentums")


def configuration(parts: Sequence[Any], stepped: Sequence[dict[str, Any]]) -> bytes | None:
    """Everything that the optimizer and schedulers hold, apart from defaults and other groups.

    `None` if some of it cannot be serialized.
    """
    written = io.BytesIO()
    try:
        _Pickler(written, stepped).dump(list(parts))
    except Exception:
        return None
    return written.getvalue()


class _Pickler(Pickler):
    def __init__(self, file: io.BytesIO, stepped: Sequence[dict[str, Any]]) -> None:
        super().__init__(file)
        self._stepped = {id(group) for group in stepped}
        self._seen: set[int] = set()

    def persistent_id(self, value: Any) -> object:
        """What is written in place of `value`, or `None` to write it as it is."""
        if isinstance(value, torch.Tensor):
            # A pickled tensor includes the address of its memory.
            return [value.tolist()]
        if isinstance(value, weakref.ref):
            return [value()]
        if not isinstance(value, torch.optim.Optimizer | LRScheduler):
            return None
        if id(value) in self._seen:
            return "seen"
        self._seen.add(id(value))
        held = vars(value).items()
        return [type(value).__name__, {k: self._kept(value, k, v) for k, v in held}]

    def _kept(self, owner: Any, name: str, value: Any) -> object:
        if name == "defaults":
            return None
        if name.endswith("_hooks") and isinstance(value, dict):
            # The keys are serial numbers, which differ from one optimizer to the next.
            return list(value.values())
        by_group = isinstance(owner, LRScheduler) and name.endswith(_BY_GROUP)
        if isinstance(value, list) and (by_group or name == "param_groups"):
            groups = (owner.optimizer if by_group else owner).param_groups
            if len(groups) == len(value):
                pairs = zip(groups, value, strict=True)
                return [item for group, item in pairs if id(group) in self._stepped]
        return value
