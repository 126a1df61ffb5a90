"""A copy of a torch module, with its trainable parameters as one vector."""

import copy
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from .._adapters.torch_optim import TorchAdapter
from .._errors import InputError
from .._formats import Array, Packing
from .model import Loss, Model


class TorchModel(Model):
    """`call` is how messages write the call of the loss."""

    def __init__(
        self, module: torch.nn.Module, loss: Loss, call: str = "loss(model, batch)"
    ) -> None:
        self._module, self._loss, self._call = copy.deepcopy(module), loss, call
        named = {k: p for k, p in self._module.named_parameters() if p.requires_grad}
        if any(map(torch.nn.parameter.is_lazy, named.values())):
            raise InputError("the model has lazy parameters; call it on a batch before giving it")
        named = {name: parameter for name, parameter in named.items() if parameter.numel()}
        if not named:
            raise InputError(
                "the model has no trainable parameters: no parameters that require gradients"
            )
        if any(parameter.is_complex() for parameter in named.values()):
            raise InputError("the model has complex parameters, and only real ones can be given")
        self.names, self._parameters = list(named), list(named.values())
        self.packing = Packing(parameter.shape for parameter in self._parameters)
        self.start = _flat(self._parameters)
        self._buffers = [
            (owner, name, buffer.clone())
            for owner in self._module.modules()
            for name, buffer in owner.named_buffers(recurse=False)
        ]
        self._mode: str | None = None

    def gradient(self, x: Array, batch: object, mode: str = "train") -> tuple[float, Array]:
        loss = self._evaluate(x, batch, mode)
        if not loss.requires_grad:
            raise InputError(f"{self._call} must return a one-element tensor that has a gradient")
        found = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        if all(gradient is None for gradient in found):
            raise InputError(f"{self._call} must use the model that it is given, which is a copy")
        pairs = zip(found, self._parameters, strict=True)
        return loss.item(), _flat(torch.zeros_like(p) if g is None else g for g, p in pairs)

    def held_out_loss(self, x: Array, batch: object) -> float:
        return float(self._evaluate(x, batch, "held out").item())

    def session(self) -> AbstractContextManager[None]:
        return TorchAdapter.session()

    def _evaluate(self, x: Array, batch: object, mode: str) -> Any:
        self._switch_to(mode)
        for parameter, piece in zip(self._parameters, self.packing.split(x), strict=True):
            parameter.data.copy_(torch.from_numpy(piece))
        # One module serves all runs, so none may leave anything in it.
        for owner, name, buffer in self._buffers:
            setattr(owner, name, buffer.clone())
        # A loss may take derivatives itself, so they are enabled even where none is wanted.
        with torch.enable_grad():
            loss = self._loss(self._module, batch)
        if not (torch.is_tensor(loss) and loss.numel() == 1):
            given = f"shape {list(loss.shape)}" if torch.is_tensor(loss) else type(loss).__name__
            raise InputError(
                f"{self._call} must return a scalar, a one-element tensor that has a gradient, "
                f"not {given}"
            )
        return loss

    def _switch_to(self, mode: str) -> None:
        """No run has running statistics, so a held-out batch is normalised by its own."""
        if mode != self._mode:
            self._module.train(mode == "train")
            for layer in self._module.modules():
                if mode == "held out" and getattr(layer, "track_running_stats", False):
                    layer.training = True
            self._mode = mode


def _flat(tensors: Iterable[torch.Tensor]) -> Array:
    pieces = [tensor.detach().to_dense().reshape(-1).cpu() for tensor in tensors]
    return np.asarray(torch.cat(pieces).double().numpy())
