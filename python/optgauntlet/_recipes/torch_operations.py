"""Watches the tensor operations that an optimizer does."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from .recipe import T

# These keep coordinates apart too, though torch does not tag them as pointwise.
_COPYING = {"alias", "clone", "copy", "detach", "fill", "lift_fresh", "to_copy", "zero"}
_MAKING = {"empty_like", "full_like", "ones_like", "zeros_like"}


class OperationCounter(TorchFunctionMode):
    count = 0

    def __torch_function__(
        self, func: Callable[..., T], types: object, args: Iterable[object] = (), kwargs: Any = None
    ) -> T:
        self.count += 1
        return func(*args, **(kwargs or {}))


class PointwiseWatcher(TorchDispatchMode):
    """Any operation may be done on single numbers, such as step counts."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.are_all_pointwise = True

    def __torch_dispatch__(
        self, func: Any, types: object, args: tuple[object, ...] = (), kwargs: Any = None
    ) -> object:
        if _has_coordinates(args) and not _is_pointwise(func.overloadpacket.__name__):
            self.are_all_pointwise = False
        return func(*args, **(kwargs or {}))


def _has_coordinates(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_coordinates, value))
    return isinstance(value, torch.Tensor) and value.numel() > 1


def _is_pointwise(name: str) -> bool:
    """The forms that work in place or on lists are judged by the plain one."""
    plain = name.removeprefix("_foreach").strip("_")
    if plain in _COPYING | _MAKING:
        return True
    # These two compare a pair of tensors or reduce one, and `equal` reduces though it has the tag.
    if plain in ("max", "min", "equal") or not hasattr(torch.ops.aten, plain):
        return False
    forms = getattr(torch.ops.aten, plain)
    return any(torch.Tag.pointwise in getattr(forms, each).tags for each in forms.overloads())
