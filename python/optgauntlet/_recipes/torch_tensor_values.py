"""Gives each torch optimizer its own copy of a hyper-parameter that the caller holds as a tensor.

Schedulers change such a tensor in place, the first time as soon as they are made.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch.overrides import TorchFunctionMode

T = TypeVar("T")


def copied(value: Any, copy: Callable[[torch.Tensor], object] = torch.clone) -> Any:
    """With a copy of each one-number tensor in it. The value itself if there is none."""
    if type(value) in (tuple, list):
        items = [copied(item, copy) for item in value]
        is_same = all(new is old for new, old in zip(items, value, strict=True))
        return value if is_same else type(value)(items)
    return copy(value) if _is_number(value) else value


def _is_number(value: object) -> bool:
    return type(value) is torch.Tensor and value.numel() == 1 and not value.requires_grad


class CallersTensors(TorchFunctionMode):
    """Watches a factory, which may take a tensor from a global, a closure or a default."""

    def __init__(self) -> None:
        super().__init__()
        # Kept alive, so that no later tensor takes an id.
        self._new: dict[int, object] = {}
        self._before: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def __torch_function__(
        self, func: Callable[..., T], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> T:
        first = args[0] if args else None
        if _is_number(first) and id(first) not in self._new and id(first) not in self._before:
            self._before[id(first)] = args[0], args[0].clone()
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result is not first:
            self._new[id(result)] = result
        return result

    def unshare(self, groups: Sequence[dict[str, Any]]) -> None:
        """Puts copies in the groups, and the caller's tensors back as they were."""
        copies: dict[int, torch.Tensor] = {}

        def own(tensor: torch.Tensor) -> torch.Tensor:
            is_new = id(tensor) in self._new
            return tensor if is_new else copies.setdefault(id(tensor), tensor.clone())

        for values in groups:
            values.update({k: copied(v, own) for k, v in values.items() if k != "params"})
        for key in copies.keys() & self._before.keys():
            tensor, before = self._before[key]
            tensor.copy_(before)
