"""What a model of any framework offers: its loss as a function of one flat vector."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from .._adapters import Adapter
from .._formats import Array, Packing

Loss = Callable[[Any, Any], Any]


class Model(ABC):
    # Of the trainable tensors.
    names: list[str]
    packing: Packing
    # The parameters that it was made with.
    start: Array

    @abstractmethod
    def gradient(self, x: Array, batch: object) -> tuple[float, Array]:
        """The loss and its gradient, as in training."""

    @abstractmethod
    def held_out_loss(self, x: Array, batch: object) -> float:
        """The loss without dropout. It does not depend on any earlier call."""

    def session(self) -> AbstractContextManager[None]:
        """Surrounds any use of it."""
        return Adapter.session()
