"""What every framework's adapter offers. Points are float64 arrays of shape (dims, lanes)."""

import inspect
import os
import random
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._formats import Array, Dtype, Layout, Packing, Shapes, parameter_shape
from .signatures import signature

T = TypeVar("T")

Oracle = Callable[[Array], tuple[Array, Array]]
"""Gives each lane's loss sample and gradient at a point, under the current step's noise."""

# Random generators and thread counts belong to the process, so threads take turns.
_global_settings = threading.RLock()


def _reset_lock() -> None:
    """The thread that held the lock does not exist in a forked process."""
    global _global_settings
    _global_settings = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)


def is_transformation(source: object) -> bool:
    return not isinstance(source, type) and hasattr(source, "init") and hasattr(source, "update")


class Instance(ABC):
    """One real optimizer object, with the parameters of one or more lanes."""

    # Multiplies the rate of the next steps. It is set only where the adapter `scales_rate`.
    rate_factor = 1.0

    @abstractmethod
    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        """Where one step from `x` ends."""

    @abstractmethod
    def state(self) -> dict[str, object]:
        """Everything that the optimizer holds, by name. Lanes are the last axis of its arrays.

        What several tensors have under one name is one entry, a list.
        """

    def state_with(self, names: Iterable[str]) -> Mapping[str, object]:
        """At least these entries of the state, where they exist."""
        return self.state()

    @abstractmethod
    def replace(self, name: str, value: object) -> None:
        """Sets one entry of the state."""

    @property
    def has_eval_point(self) -> bool:
        return False

    def eval_point(self, x: Array) -> Array:
        return x

    @property
    def has_checkpoints(self) -> bool:
        return False

    def resumed(self) -> "Instance":
        """A new optimizer that has loaded this one's checkpoint."""
        raise NotImplementedError

    def settings(self) -> dict[str, object]:
        """The hyper-parameters that the optimizer itself reports."""
        return {}

    def stepped_groups(self) -> list[bool]:
        """For each parameter group, whether it holds a parameter."""
        return [True]

    def configuration(self) -> bytes | None:
        """Equal for two new instances whose stepped groups are set up alike. `None` if unknown."""
        return None

    def title(self) -> str:
        """A name for an optimizer whose source has none."""
        return "step"


@dataclass(frozen=True)
class Adapter(ABC):
    """The user's optimizer with all that is needed to make instances of it."""

    source: Any
    keywords: Mapping[str, object]
    dtype: Dtype
    layout: Layout = "vector"
    closure: str | None = None
    # A network's tensors, as the optimizer gets them. A test has one tensor, which `layout` shapes.
    shapes: Shapes | None = None
    # Whether the optimizer was found to follow a change in the rate of its groups.
    scales_rate: bool = False
    # Whether its compiled step takes the rate as an input, so that all rates share one.
    traces_rate: bool = False

    packages: ClassVar[tuple[str, ...]]
    layouts: ClassVar[tuple[Layout, ...]] = ("vector", "matrix")
    # The ways in which an optimizer may ask for the loss or for further points.
    closures: ClassVar[tuple[str, ...]] = ()
    has_checkpoints: ClassVar[bool] = False
    has_groups: ClassVar[bool] = False
    isolates_lanes: ClassVar[bool] = False
    is_compiled: ClassVar[bool] = False

    def start(self, x: Array) -> Instance:
        """A fresh optimizer. Its random draws, if it makes any, are the same each time."""
        random.seed(0)
        np.random.seed(0)
        return self._instance(x)

    @abstractmethod
    def _instance(self, x: Array) -> Instance: ...

    def packing(self, dims: int, lanes: int = 1) -> Packing:
        return Packing(self.shapes or [parameter_shape(self.layout, dims, lanes)])

    def at_rate_of(self, other: "Adapter") -> "Adapter":
        """With the keywords of `other`, which differ only in the rate."""
        return replace(self, keywords=other.keywords)

    def survives_fork(self) -> bool:
        """Whether it works in a forked process. Whatever may call JAX does not."""
        return "jax" not in sys.modules

    def counting_operations(self, work: Callable[[], T]) -> tuple[T, int]:
        """What `work` returns, and how many tensor operations it did, or 0 if that is unknown."""
        return work(), 0

    def versions(self) -> str:
        return ", ".join(f"{name} {sys.modules[name].__version__}" for name in self.packages)

    def width(self, lanes: int) -> int:
        """Whole SIMD blocks only: a loop's scalar tail may round differently from its body."""
        return 1 if lanes == 1 else -(-lanes // 64) * 64

    @classmethod
    @contextmanager
    def session(cls) -> Iterator[None]:
        """Surrounds any use of instances, and leaves the caller's global settings as they were."""
        with _global_settings, np.errstate(all="ignore"):
            python_state, numpy_state = random.getstate(), np.random.get_state()
            try:
                yield
            finally:
                random.setstate(python_state)
                np.random.set_state(numpy_state)

    def parameters(self) -> list[inspect.Parameter]:
        """The parameters of the source that take hyper-parameters."""
        return list(signature(self.source).parameters.values())
