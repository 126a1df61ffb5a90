"""Copies of torch modules, and of what they gather as they train."""

import copy
from itertools import chain
from typing import Any

import torch
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode


def unshared(module: Any, earlier: Any) -> Any:
    """`module`, with a copy of whatever it shares with an earlier result of the same function.

    That belongs to the user, as a pretrained backbone under a new head does. The rest is not
    copied, since its hooks and closures may refer to it.
    """
    parts = {id(part) for part in chain(earlier.modules(), earlier.parameters(), earlier.buffers())}
    memory = {_memory(tensor) for tensor in chain(earlier.parameters(), earlier.buffers())} - {0}
    copies: dict[int, Any] = {}

    def own(part: Any) -> Any:
        if id(part) in parts:
            return copied(part, copies)
        if isinstance(part, torch.nn.Module):
            for members in (part._modules, part._parameters, part._buffers):
                for name, member in list(members.items()):
                    if (private := own(member)) is not member:
                        members[name] = private
        elif part is not None and _memory(part) in memory:
            part.data = part.data.clone()
        return part

    return own(module)


def copied(original: Any, copies: dict[int, Any]) -> Any:
    """As `deepcopy` with the memo `copies`, which loses parameters' hooks and attributes."""
    is_module = isinstance(original, torch.nn.Module)
    tensors = original.parameters() if is_module else [original]
    new = [tensor for tensor in tensors if id(tensor) not in copies]
    with _CopyingAnyTensor():
        result = copy.deepcopy(original, copies)
    for tensor in new:
        twin = copies.get(id(tensor), tensor)
        if twin is not tensor and not is_lazy(tensor):
            vars(twin).update(vars(tensor))
            for hook in (tensor._backward_hooks or {}).values():
                twin.register_hook(hook)
            for hook in (tensor._post_accumulate_grad_hooks or {}).values():
                twin.register_post_accumulate_grad_hook(hook)
    return result


class _CopyingAnyTensor(TorchFunctionMode):
    """torch does not copy lazy buffers, or computed tensors such as weight norm's."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.Tensor.__deepcopy__ or (args[0].is_leaf and not is_lazy(args[0])):
            return func(*args, **kwargs or {})
        tensor, copies = args
        if is_lazy(tensor):
            lazy: Any = type(tensor)
            return lazy(device=tensor.device, dtype=tensor.dtype)
        if not isinstance(tensor._base, torch.nn.Parameter):
            return tensor.detach().clone()
        base = copy.deepcopy(tensor._base, copies)
        offset = tensor.storage_offset() - tensor._base.storage_offset()
        return base.as_strided(tensor.shape, tensor.stride(), offset)


def _memory(tensor: torch.Tensor) -> int:
    """Where it lies, or 0 if that is not one place."""
    return tensor.untyped_storage().data_ptr() if _is_dense(tensor) else 0


def _is_dense(value: object) -> bool:
    return isinstance(value, torch.Tensor) and not is_lazy(value) and value.layout == torch.strided


class ModuleState:
    """The buffers of a module's parts, and their plain attributes, such as modes and counters."""

    def __init__(self, module: torch.nn.Module, with_frozen_parameters: bool = False) -> None:
        self._holders = ["_buffers", "__dict__", *["_parameters"] * with_frozen_parameters]
        self._saved = {
            (path, holder): {
                name: value.clone() if _is_dense(value) else value
                for name, value in getattr(part, holder).items()
                if _is_state(value)
            }
            for path, part in module.named_modules()
            for holder in self._holders
        }
        self._modes = {path: part.training for path, part in module.named_modules()}

    def write_into(self, module: torch.nn.Module) -> None:
        for path, part in module.named_modules():
            part.training = self._modes.get(path, part.training)
            for holder in self._holders:
                # TorchScript's holders are not dicts.
                members, now = getattr(part, holder), dict(getattr(part, holder).items())
                for name, saved in self._saved.get((path, holder), {}).items():
                    present: Any = now.get(name)
                    if not _fits(present, saved):
                        members[name] = saved
                    elif not torch.equal(present, saved):
                        # In place, since other parts may share it.
                        present.data.copy_(saved)


def _is_state(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return _is_dense(value) and not value.requires_grad
    return value is None or isinstance(value, bool | int | float)


def _fits(present: Any, saved: Any) -> bool:
    if not (_is_dense(present) and _is_dense(saved)):
        return False
    return bool(present.shape == saved.shape and present.dtype == saved.dtype)
