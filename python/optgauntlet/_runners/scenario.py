"""A scenario as the native module sends it, and the gradients and loss that it prescribes."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._formats import Array

Fields = Mapping[str, Any]


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    group: int
    # Its axes in the order in which memory holds them, the slowest first.
    order: tuple[int, ...]

    @classmethod
    def of(cls, fields: Fields) -> "Tensor":
        shape = tuple(fields["shape"])
        order = tuple(range(len(shape)))
        if fields.get("strided"):
            order = (0, 2, 3, 1) if len(shape) == 4 else order[::-1]
        return cls(shape, fields.get("group", 0), order)


class Gradient(NamedTuple):
    pattern: str
    scale: float


class Scenario:
    def __init__(self, fields: Fields, numbers: bytes) -> None:
        self.dtype = fields.get("dtype")
        self.values: Fields = fields.get("values", {})
        self.groups: Sequence[Fields] = fields.get("groups", [])
        self.reuse_grad: bool = fields.get("reuse_grad", False)
        self.eager: bool = fields.get("eager", False)
        self.seed: int = fields.get("seed", 0)
        self.tensors = [Tensor.of(each) for each in fields["tensors"]]
        self.links: Sequence[Fields] = fields.get("links", [])
        self.adds_group = any(
            event["event"] == "add_group" for link in self.links for event in link.get("events", [])
        )
        steps = sum(link["steps"] for link in self.links)
        self.size = (steps + 1, sum(math.prod(tensor.shape) for tensor in self.tensors))
        # For each tensor, its start and then its gradient at each step.
        self.given = self.by_tensor(np.frombuffer(numbers).reshape(self.size))

    def by_tensor(self, rows: Array) -> list[Array]:
        """A view of each tensor's columns, of shape (rows, *its shape)."""
        views, left = [], 0
        for tensor in self.tensors:
            right = left + math.prod(tensor.shape)
            views.append(rows[:, left:right].reshape(len(rows), *tensor.shape))
            left = right
        return views

    def stored(self, index: int) -> Array:
        """A copy of a tensor's given numbers, in which each row has the tensor's strides."""
        order = (0, *(axis + 1 for axis in self.tensors[index].order))
        return self.given[index].transpose(order).copy().transpose(np.argsort(order))


def seed_generators(seed: int, step: int) -> int:
    """Seeds Python's and NumPy's global generators, and returns the seed for any other."""
    mixed = (seed * 1_000_003 + step) % 2**32
    random.seed(mixed)
    np.random.seed(mixed)
    return mixed


@dataclass
class Step:
    """What an optimizer is shown during one step."""

    number: int
    gradients: Sequence[Gradient]
    given: Sequence[Array]
    # For each tensor, its values after construction and after each step so far.
    path: Sequence[Array]

    def bowl_gradient(self, index: int) -> Array:
        path = self.path[index]
        pull = self.gradients[index].scale * (path[self.number - 1] - path[0])
        return np.asarray(self.given[index][self.number] + pull)

    def quadratic(self, index: int) -> tuple[Array, float, Array]:
        """(g, c, a) of the loss whose gradient at x is g + c * (x - a)."""
        pattern, scale = self.gradients[index]
        anchor = self.path[index][0 if pattern == "bowl" else self.number - 1, ...]
        return self.given[index][self.number, ...], abs(scale) or 1.0, anchor

    def evaluate(self, points: Sequence[Any]) -> tuple[float, list[Array | None]]:
        """The loss and the gradients at other points than those where the step began."""
        loss = 0.0
        gradients: list[Array | None] = [None] * len(points)
        for index, point in enumerate(points):
            if self.gradients[index].pattern != "absent":
                slope, curvature, anchor = self.quadratic(index)
                gradients[index] = gradient = np.asarray(slope + curvature * (point - anchor))
                loss += float(np.square(gradient).sum()) / (2 * curvature)
        return loss, gradients
