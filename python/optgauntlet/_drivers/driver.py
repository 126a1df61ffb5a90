"""What every framework's driver offers."""

import math
import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .state import Array, Slot, gathered, is_finite, scatter

Oracle = Callable[[Array], tuple[Any, Array]]
"""Gives the loss and the gradient at a point, on the current step's batch."""
Entries = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Gives the values that are to change, given those that hold now."""


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    strided: bool = False


def seed(number: int) -> None:
    random.seed(number)
    np.random.seed(number % 2**32)


class Driver:
    """One optimizer on some tensors, whose numbers come and go as one float64 array, `x`."""

    has_eval_point = False
    has_checkpoints = True
    # Multiplies the rate of the next steps, in a framework that has groups.
    rate_factor = 1.0

    def __init__(self, tensors: Sequence[Tensor], x: Array) -> None:
        self.tensors, self.shape = tensors, x.shape
        ends = np.cumsum([0, *(math.prod(tensor.shape) for tensor in tensors)]).tolist()
        self.places = list(map(slice, ends, ends[1:]))

    def split(self, x: Array) -> list[Array]:
        pairs = zip(self.places, self.tensors, strict=True)
        return [x.ravel()[place].reshape(tensor.shape) for place, tensor in pairs]

    def joined(self, arrays: Sequence[Any]) -> Array:
        for tensor, array in zip(self.tensors, arrays, strict=True):
            if array.shape != tensor.shape:
                raise TypeError(f"a parameter of shape {tensor.shape} now has shape {array.shape}")
        return np.concatenate(arrays, axis=None).astype(np.float64, copy=False).reshape(self.shape)

    def position(self) -> Array:
        raise NotImplementedError

    def move_to(self, x: Array) -> None:
        raise NotImplementedError

    def step(self, gradient: Array, oracle: Oracle, absent: Collection[int] = ()) -> None:
        """`absent` numbers the tensors that have no gradient."""
        raise NotImplementedError

    def skip_schedule(self, steps: int) -> None:
        """Moves a fresh optimizer's schedule on, if it has one, and leaves its other state."""

    def eval_point(self) -> Array:
        """The parameters that would be validated."""
        return self.position()

    def resumed(self) -> Self:
        """A new optimizer that has loaded this one's checkpoint."""
        raise NotImplementedError

    def set_values(self, entries: Entries) -> None:
        raise NotImplementedError

    def slots(self) -> list[tuple[str, Slot]]:
        raise NotImplementedError

    def state(self) -> dict[str, object]:
        """What the optimizer holds, by name. What several tensors have under one name is a list."""
        return gathered(self.slots())

    def state_with(self, names: Iterable[str]) -> Mapping[str, object]:
        """At least these parts of the state, where they exist."""
        return self.state()

    def replace(self, name: str, value: object) -> None:
        scatter(self.slots(), name, value)

    def non_finite_parts(self) -> set[str]:
        return {name for name, value in self.state().items() if not is_finite(value)}


def laid_out(tensor: Tensor, numbers: Array) -> Array:
    """A copy. A strided kernel has its channels last, and any other its axes reversed."""
    if tensor.strided and numbers.ndim == 4:
        return np.moveaxis(np.moveaxis(numbers, 1, 3).copy(), 3, 1)
    return numbers.copy("F" if tensor.strided else "C")
