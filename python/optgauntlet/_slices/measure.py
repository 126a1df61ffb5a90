"""Measures a torch model's loss along lines through its parameters."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._errors import InputError
from .._formats import Array
from .._networks.model import Model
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

    Slices show the shape of the loss, and cannot choose a rate. For that, give the model to `train`
    as a `Network`.

    `loss(model)` is called on a copy in eval mode, and should use the same data each time. A line
    is a random unit vector, or the axis of one parameter that has a gradient. It is measured at
    `points` places within `radius` of the parameters, by default their norm, and runs downhill.
    """
    if directions not in ("random", "axis"):
        raise InputError(f"unknown directions {directions!r}; allowed: random, axis")
    if not (count >= 1 and points >= 3 and (radius is None or 0 < radius < math.inf)):
        raise InputError("count must be at least 1, points at least 3 and radius above 0")
    from .._networks.torch_copies import copied
    from .._networks.torch_model import TorchModel

    landscape = TorchModel(copied(model, {}), lambda copy, _: loss(copy), None, "loss(model)")
    landscape.module.eval()

    def at(point: Array) -> tuple[float, Array]:
        value, slopes, is_used, _ = landscape.gradient(point, None)
        if not any(is_used):
            raise InputError("loss(model) must use the model that it is given, which is a copy")
        return value, slopes

    centre = landscape.start
    gradient = at(centre)[1]
    reach = radius or float(np.linalg.norm(centre)) or 1.0
    positions = np.linspace(-reach, reach, points)

    draws = np.random.default_rng(seed)
    axes = draws.permutation(np.flatnonzero(gradient))
    if directions == "axis" and len(axes) < count:
        raise InputError(f"count is {count}, but only {len(axes)} parameters have a gradient")
    slices = []
    for index in range(count):
        if directions == "axis":
            line, label = np.zeros(len(centre)), _name_of(landscape, axes[index])
            line[axes[index]] = 1
        else:
            line, label = draws.standard_normal(len(centre)), f"random direction {index}"
        line /= np.linalg.norm(line) * (-1 if line @ gradient > 0 else 1)
        measured = (at(centre + position * line) for position in positions)
        losses, slopes = np.array([(value, slope @ line) for value, slope in measured]).T
        if not np.isfinite([losses, slopes]).all():
            raise InputError(f"the loss along {label} is not finite within {reach:g}; lower radius")
        curves = positions.tolist(), losses.tolist(), slopes.tolist()
        slices.append(Slice(f"{directions}_{index:02}", label, *nearest_shape(slopes), *curves))
    return Slices(slices)


def _name_of(model: Model, axis: int) -> str:
    tensors = zip(model.names, model.packing.split(np.arange(model.packing.size)), strict=True)
    name, axes = next((name, axes) for name, axes in tensors if axis <= axes.max())
    index = np.unravel_index(axis - axes.min(), axes.shape)
    return f"{name}[{', '.join(map(str, index))}]"
