"""What each framework does for a scenario."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from .._adapters import Adapter
from .class_source import ClassSource
from .progress import Progress
from .recipe import Recipe
from .scenario import Fields, Scenario, Step, seed_generators


@dataclass(frozen=True)
class Built:
    """What a new optimizer shows of itself."""

    title: str = "optimizer"
    scheduled: bool = False
    has_checkpoints: bool = True
    adds_groups: bool = False
    # For each parameter group, the shapes of its tensors and its plain values by option name.
    shapes: list[list[tuple[int, ...]]] = field(default_factory=list)
    values: list[dict[str, object]] = field(default_factory=list)
    source: ClassSource = field(default_factory=ClassSource)


class Executor(ABC):
    """One optimizer in one scenario. Only what it raises within `progress.during` is its fault."""

    # Those of a description's `can` that the framework allows.
    abilities: ClassVar[frozenset[str]]
    compiles: ClassVar[bool] = False

    def __init__(self, recipe: Recipe, scenario: Scenario, progress: Progress) -> None:
        self.recipe, self.scenario, self.progress = recipe, scenario, progress
        self.adapter = recipe.adapter_for(scenario)

    @classmethod  # noqa: B027
    def preload(cls) -> None:
        """Imports what the framework would import on first use, so that forks share it."""

    @classmethod  # noqa: B027
    def configure(cls) -> None:
        """Changes the framework's global settings to suit a worker."""

    def seed(self, step: int) -> None:
        seed_generators(self.scenario.seed, step)

    @abstractmethod
    def build(self) -> None: ...

    @abstractmethod
    def step(self, step: Step) -> None: ...

    @abstractmethod
    def checkpoint(self) -> None: ...

    def set_values(self, values: Fields) -> None:
        raise NotImplementedError("values cannot be set between this optimizer's steps")

    def add_group(self) -> None:
        raise NotImplementedError("this optimizer has no parameter groups")

    @abstractmethod
    def points(self) -> Sequence[Any]:
        """The parameters, as NumPy arrays."""

    @abstractmethod
    def state(self) -> Iterable[tuple[str, object]]:
        """What the optimizer holds. A name recurs for each tensor or group that has the part."""

    @abstractmethod
    def built(self) -> Built: ...

    def stepped_groups(self) -> list[bool]:
        return [True]

    def require_shapes(self, parameters: Sequence[Any]) -> None:
        for tensor, parameter in zip(self.scenario.tensors, parameters, strict=True):
            if (shape := np.shape(parameter)) != tensor.shape:
                raise TypeError(f"a parameter of shape {tensor.shape} now has shape {(*shape,)}")


def executor_class(adapter: Adapter) -> type[Executor]:
    """A framework is imported on use."""
    if adapter.packages[0] == "torch":
        from .torch_executor import TorchExecutor

        return TorchExecutor
    if adapter.packages[0] == "optax":
        from .optax_executor import OptaxExecutor

        return OptaxExecutor
    from .numpy_executor import NumpyExecutor

    return NumpyExecutor
