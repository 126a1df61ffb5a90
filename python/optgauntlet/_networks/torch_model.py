"""A torch module that one run trains in place."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from .._errors import InputError
from .._formats import Array, Packing
from .model import Gradient, Loss, Model, check_dtypes
from .torch_copies import ModuleState


class TorchModel(Model):
    """`example` is a batch to size lazy layers by, and `call` how messages write the loss."""

    def __init__(
        self, module: torch.nn.Module, loss: Loss, example: object, call: str = "loss(model, batch)"
    ) -> None:
        self.module, self._loss, self._call = module, loss, call
        frozen = frozen_parts(module)
        if any(map(is_lazy, [*module.parameters(), *module.buffers()])):
            module.eval()
            self._forward(example)
        module.train()
        for part in frozen:
            part.training = False

        named = {k: p for k, p in module.named_parameters() if p.requires_grad and not is_lazy(p)}
        named = {name: parameter for name, parameter in named.items() if parameter.numel()}
        if not named:
            raise InputError(
                "the model has no trainable parameters: no parameters that require gradients"
            )
        self.names, self.parameters = list(named), list(named.values())
        self.dtypes = [str(p.dtype).removeprefix("torch.") for p in self.parameters]
        check_dtypes(self.dtypes)
        self.packing = Packing(parameter.shape for parameter in self.parameters)
        self.start = _flat(self.parameters)

    def gradient(self, x: Array, batch: object, scale: float = 1.0) -> Gradient:
        loaded = self._load(x)
        for parameter in self.parameters:
            parameter.grad = None
        with torch.enable_grad():
            loss = self._forward(batch)
            if not loss.requires_grad:
                raise InputError(
                    f"{self._call} must return a one-element tensor that has a gradient"
                )
            (loss if scale == 1 else loss * scale).backward()
        slopes = _flat(torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters)
        is_used = [parameter.grad is not None for parameter in self.parameters]
        if all(map(torch.equal, self.parameters, loaded)):
            return Gradient(loss.item(), slopes, is_used)
        # An embedding with `max_norm` changes its own weights, for one.
        now = _flat(self.parameters)
        return Gradient(loss.item(), slopes, is_used, np.where(now == _flat(loaded), x, now))

    def held_out_losses(self, x: Array, batches: Iterable[object]) -> list[float]:
        self._load(x)
        state = ModuleState(self.module)
        try:
            self.module.eval()
            # A loss may take derivatives itself, so they are enabled even where none is wanted.
            with torch.enable_grad():
                return [float(self._forward(batch).item()) for batch in batches]
        finally:
            self.module.train()
            state.write_into(self.module)

    def copy(self) -> Model:
        other = cast(TorchModel, self.another())
        ModuleState(self.module, with_frozen_parameters=True).write_into(other.module)
        return other

    def _load(self, x: Array) -> list[torch.Tensor]:
        """Returns what it wrote, in the parameters' own formats."""
        pieces = zip(self.packing.split(x), self.parameters, strict=True)
        loaded = [torch.from_numpy(piece).to(parameter) for piece, parameter in pieces]
        for parameter, piece in zip(self.parameters, loaded, strict=True):
            parameter.data.copy_(piece)
        return loaded

    def _forward(self, batch: object) -> Any:
        loss = self._loss(self.module, batch)
        if not (torch.is_tensor(loss) and loss.numel() == 1):
            given = f"shape {list(loss.shape)}" if torch.is_tensor(loss) else type(loss).__name__
            raise InputError(
                f"{self._call} must return a scalar, a one-element tensor that has a gradient, "
                f"not {given}"
            )
        return loss


def frozen_parts(module: torch.nn.Module) -> list[torch.nn.Module]:
    """Those put in eval mode on their own. A whole model in eval mode was only loaded that way."""
    return [part for part in module.modules() if module.training and not part.training]


def _flat(tensors: Iterable[torch.Tensor]) -> Array:
    with torch.no_grad():
        pieces = [tensor.to_dense().reshape(-1).cpu() for tensor in tensors]
        return np.asarray(torch.cat(pieces).double().numpy())
