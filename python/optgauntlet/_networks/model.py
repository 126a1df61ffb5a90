"""The model of one run, in any framework. Its parameters come and go as one flat vector."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._errors import InputError
from .._formats import FORMATS, Array, Packing

Loss = Callable[[Any, Any], Any]


class Gradient(NamedTuple):
    # Before any scaling.
    loss: float
    slopes: Array
    # For each tensor, whether the loss depends on it.
    is_used: list[bool]
    # The parameters, if the forward pass changed them.
    moved: Array | None = None


class Model(ABC):
    # Of the trainable tensors.
    names: list[str]
    dtypes: list[str]
    packing: Packing
    # The parameters that it was made with.
    start: Array
    # Makes a new model from the same seed.
    another: Callable[[], "Model"]

    @abstractmethod
    def gradient(self, x: Array, batch: object, scale: float = 1.0) -> Gradient:
        """A training step's forward pass, and the backward pass of the loss times `scale`."""

    @abstractmethod
    def held_out_losses(self, x: Array, batches: Iterable[object]) -> list[float]:
        """As in validation. It leaves the model as it was."""

    @abstractmethod
    def copy(self) -> "Model":
        """A model with all that this one has gathered so far, besides its trained parameters."""


def check_dtypes(dtypes: list[str]) -> None:
    if other := set(dtypes) - set(FORMATS):
        raise InputError(
            f"the model has {min(other)} parameters; only {', '.join(FORMATS)} can be trained"
        )
