"""Measures a torch model's loss along lines through its parameters."""

import copy
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._errors import InputError
from .._formats import Array
from .nearest_shape import nearest_shape
from .slices import Slice, Slices

if TYPE_CHECKING:
    import torch


def slice_model(
    model: "torch.nn.Module",
    loss: Callable[[Any], "torch.Tensor"],
    *,
    directions: Literal["random", "axis"] = "random",
    count: int = 12,
    radius: float | None = None,
    points: int = 101,
    seed: int = 0,
) -> Slices:
    """Slices a model's loss along `count` lines, to be plotted or saved as a suite.

    `loss(model)` is called on a copy in eval mode, and should use the same data each time. A line
    is a random unit vector, or the axis of one parameter that has a gradient. It is measured at
    `points` places within `radius` of the parameters, by default their norm, and runs downhill.
    """
    if directions not in ("random", "axis"):
        raise InputError(f"unknown directions {directions!r}; allowed: random, axis")
    if not (count >= 1 and points >= 3 and (radius is None or 0 < radius < math.inf)):
        raise InputError("count must be at least 1, points at least 3 and radius above 0")
    landscape = _Landscape(copy.deepcopy(model).eval(), loss)
    centre = landscape.centre
    gradient = landscape.at(centre)[1]
    reach = radius or float(np.linalg.norm(centre)) or 1.0
    positions = np.linspace(-reach, reach, points)

    draws = np.random.default_rng(seed)
    axes = draws.permutation(np.flatnonzero(gradient))
    if directions == "axis" and len(axes) < count:
        raise InputError(f"count is {count}, but only {len(axes)} parameters have a gradient")
    slices = []
    for index in range(count):
        if directions == "axis":
            line, label = np.zeros(len(centre)), landscape.name_of(axes[index])
            line[axes[index]] = 1
        else:
            line, label = draws.standard_normal(len(centre)), f"random direction {index}"
        line /= np.linalg.norm(line) * (-1 if line @ gradient > 0 else 1)
        measured = (landscape.at(centre + position * line) for position in positions)
        losses, slopes = np.array([(value, slope @ line) for value, slope in measured]).T
        if not np.isfinite([losses, slopes]).all():
            raise InputError(f"the loss along {label} is not finite within {reach:g}; lower radius")
        curves = positions.tolist(), losses.tolist(), slopes.tolist()
        slices.append(Slice(f"{directions}_{index:02}", label, *nearest_shape(slopes), *curves))
    return Slices(slices)


class _Landscape:
    """A model's loss as a function of one flat vector."""

    def __init__(self, model: "torch.nn.Module", loss: Callable[[Any], "torch.Tensor"]) -> None:
        self._model, self._loss = model, loss
        self._named = {name: p for name, p in model.named_parameters() if p.requires_grad}
        if not self._named:
            raise InputError("the model has no parameters that require gradients")
        self._parameters = list(self._named.values())
        self._ends = np.cumsum([parameter.numel() for parameter in self._parameters])
        self.centre = _flat(self._parameters)

    def at(self, point: Array) -> tuple[float, Array]:
        import torch

        for parameter, piece in zip(self._parameters, np.split(point, self._ends), strict=False):
            parameter.data.copy_(torch.from_numpy(piece).view(parameter.shape))
        with torch.enable_grad():
            loss = self._loss(self._model)
        if not (torch.is_tensor(loss) and loss.numel() == 1 and loss.requires_grad):
            raise InputError("loss(model) must return a one-element tensor that has a gradient")
        found = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        if all(gradient is None for gradient in found):
            raise InputError("loss(model) must use the model that it is given, which is a copy")
        pairs = zip(found, self._parameters, strict=True)
        return loss.item(), _flat([torch.zeros_like(p) if g is None else g for g, p in pairs])

    def name_of(self, axis: int) -> str:
        which = int(np.searchsorted(self._ends, axis, side="right"))
        name, parameter = list(self._named.items())[which]
        index = np.unravel_index(axis - self._ends[which] + parameter.numel(), parameter.shape)
        return f"{name}[{', '.join(map(str, index))}]"


def _flat(tensors: "list[Any]") -> Array:
    return np.concatenate([t.detach().cpu().to_dense().double().numpy().ravel() for t in tensors])
