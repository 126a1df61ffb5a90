"""Drives a plain function `step(x, gradient, state, **values)` that returns the next `x`."""

import copy
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .driver import Driver, Entries, Oracle, Tensor, laid_out
from .state import Array, Slot


class NumpyDriver(Driver):
    """Calls the function for one tensor at a time, with a `state` for each."""

    def __init__(
        self,
        function: Callable[..., Any],
        tensors: Sequence[Tensor],
        x: Array,
        values: Mapping[str, object] | None = None,
        reuses_gradients: bool = False,
    ) -> None:
        super().__init__(tensors, x)
        self.function, self.values = function, dict(values or {})
        self.states: list[dict[object, object]] = [{} for _ in tensors]
        self.move_to(x)
        self.gradients = list(map(np.empty_like, self.points)) if reuses_gradients else None

    def position(self) -> Array:
        return self.joined(self.points)

    def move_to(self, x: Array) -> None:
        pairs = zip(self.tensors, self.split(x), strict=True)
        self.points = [laid_out(tensor, piece).astype(tensor.dtype) for tensor, piece in pairs]

    def step(self, gradient: Array, oracle: Oracle, absent: Collection[int] = ()) -> None:
        for index, (x, piece) in enumerate(zip(self.points, self.split(gradient), strict=True)):
            if index in absent:
                continue
            given = self.gradients[index] if self.gradients else np.empty_like(x)
            given[...] = piece
            moved = self.function(x, given, self.states[index], **self.values)
            if getattr(moved, "shape", () if isinstance(moved, float) else None) != piece.shape:
                raise TypeError(
                    f"the step function must return the next x, an array of shape {piece.shape}, "
                    f"not {moved!r:.80}"
                )
            self.points[index] = np.asarray(moved, x.dtype)

    def resumed(self) -> Self:
        new = copy.copy(self)
        new.points, new.states = list(self.points), pickle.loads(pickle.dumps(self.states))
        return new

    def set_values(self, entries: Entries) -> None:
        self.values = {**self.values, **entries(self.values)}

    def slots(self) -> list[tuple[str, Slot]]:
        return [(str(key), (state, key)) for state in self.states for key in state]
