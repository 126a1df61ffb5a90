"""What every framework's recipe offers."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from .._determinism import session
from .._drivers.driver import Driver, Entries, Tensor, seed
from .._formats import Array, Dtype, Layout, parameter_shape
from .._signatures import signature
from .class_source import ClassSource, read_function
from .options import find_options
from .parameters import Parameters, Values
from .values import Signature, numbers

T = TypeVar("T")

# What a unit test's one tensor is called. No usual rule of routing sets it apart by name.
TEST_TENSOR = "blocks.0.mlp.weight"


def is_transformation(source: object) -> bool:
    return not isinstance(source, type) and hasattr(source, "init") and hasattr(source, "update")


@dataclass(frozen=True)
class Way:
    """How an optimizer is given its parameters and the loss."""

    form: Literal["tensors", "named", "module", "muon"] = "tensors"
    as_generator: bool = False
    # The gradients of the idle tensors that make a whole model of too few. `None` adds none.
    rest_of_model: Literal["absent", "zero"] | None = None
    closure: str | None = None


class Member(NamedTuple):
    """An optimizer or a scheduler that a torch factory returns, under its name in scripts."""

    name: str
    is_optimizer: bool = True
    has_train: bool = False
    reads_the_loss: bool = False
    can_end: bool = False


@dataclass(frozen=True)
class Built:
    """What a new optimizer shows of itself."""

    title: str = "optimizer"
    scheduled: bool = False
    has_checkpoints: bool = True
    adds_groups: bool = False
    looks_ahead: bool = False
    members: tuple[Member, ...] = (Member("optimizer"),)
    # The target of an assignment that takes apart what a factory returns.
    unpacked: str = "optimizer"
    # For each parameter group, the shapes of its tensors and its plain values by option name.
    shapes: list[list[tuple[int, ...]]] = field(default_factory=list)
    values: list[dict[str, object]] = field(default_factory=list)
    source: ClassSource = field(default_factory=ClassSource)
    # The plain values that a checkpoint holds, by option name.
    stored: list[tuple[str, object]] = field(default_factory=list)
    # Whether each step is the framework's own code.
    is_stock: bool = False
    has_tensor_values: bool = False
    practices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recipe(ABC):
    """The user's optimizer with its values. Only `build` and `start` run the user's code."""

    source: Any
    # What error messages call it.
    name: str
    dtype: Dtype
    keywords: Mapping[str, object] = field(default_factory=dict)
    # The defaults of the values that a function of `**values` passes on.
    passed_on: Mapping[str, object] = field(default_factory=dict)
    way: Way = Way()
    layout: Layout = "vector"
    # Compiled code, which the recipes that are made from this one share.
    cache: dict[object, Any] = field(default_factory=dict, compare=False)

    packages: ClassVar[tuple[str, ...]]
    layouts: ClassVar[tuple[Layout, ...]] = ("vector", "matrix")
    # The ways in which an optimizer may ask for the loss or for further points.
    closures: ClassVar[tuple[str, ...]] = ()
    # Which parts of a scenario mean something in the framework.
    abilities: ClassVar[frozenset[str]]
    # Whether steps are compiled, for each shape anew. Lanes then never interact.
    compiles: ClassVar[bool] = False

    @abstractmethod
    def build(self, parameters: Parameters, x: Array) -> Driver: ...

    def start(self, x: Array) -> Driver:
        """A fresh optimizer for a unit test. `x` has a column for each lane."""
        self.seed(0)
        return self.build(self.on_a_test(*x.shape), x)

    def on_a_test(self, dims: int, lanes: int) -> Parameters:
        """Lanes widen the tensor, unless compiled code is mapped over them."""
        shape = parameter_shape(self.layout, dims, 1 if self.compiles else lanes)
        return Parameters((Tensor(TEST_TENSOR, shape, self.dtype),), "test")

    def seed(self, number: int) -> None:
        seed(number)

    def ways(self) -> Iterator[Way]:
        """The forms that the parameters may be given in, the likeliest first."""
        yield Way()

    def can_train_in_place(self, owner: object) -> bool:
        return False

    @property
    def needs_the_users_model(self) -> bool:
        """Whether it may be written for one model, and fail on any other."""
        return False

    def arguments(self) -> list[inspect.Parameter]:
        """The arguments of the source that take hyper-parameters."""
        return list(signature(self.source).parameters.values())

    @property
    def signature(self) -> Signature:
        """With the values that it has as the defaults."""
        declared = Signature.of(self.arguments())
        current = {**self.passed_on, **declared.defaults, **self.keywords}
        tuples = {key: tuple(v) for key, v in current.items() if isinstance(v, list)}
        return replace(declared, defaults=current | tuples)

    def with_values(self, values: Values) -> Self:
        if not values:
            return self
        return replace(self, keywords={**self.keywords, **self.entries(values)({})})

    @property
    def rate(self) -> Any:
        """The rate that its source is given, if that is a plain number."""
        return numbers(self.signature.defaults).get("lr")

    def entries(self, values: Values, in_group: bool = False) -> Entries:
        """The keywords that give these values. A group takes any key, and calls its rate `lr`."""
        own = self.signature
        # A default of `None` does not tell that 5.0 must be passed as 5.
        options = find_options(self.arguments(), own.defaults)
        counts = {name: 0 for name, kind, value in options if (kind, value) == ("count", None)}

        def changed(current: Values) -> Values:
            defaults = {**own.defaults, **counts, **current}
            if in_group:
                defaults.pop("learning_rate", None)
            return Signature(defaults, own.takes_any or in_group).keywords(values, self.name)

        return changed

    def built(self, driver: Driver) -> Built:
        return Built(title="step", source=read_function(self.source))

    def settings(self, driver: Driver) -> dict[str, object]:
        """The hyper-parameters that the optimizer itself reports."""
        return {}

    def stepped_groups(self, driver: Driver) -> list[bool]:
        """For each parameter group, whether it holds a parameter."""
        return [True]

    def configuration(self, driver: Driver) -> bytes | None:
        """Equal for two new optimizers whose stepped groups are set up alike. `None` if unknown."""
        return None

    def counting_operations(self, work: Callable[[], T]) -> tuple[T, int]:
        """What `work` returns, and how many tensor operations it did, or 0 if that is unknown."""
        return work(), 0

    def is_pointwise(self, work: Callable[[], object]) -> bool:
        """Does `work`, and tells whether each operation was seen to keep coordinates apart."""
        work()
        return False

    def width(self, lanes: int) -> int:
        """Whole SIMD blocks only: a loop's scalar tail may round differently from its body."""
        return 1 if lanes == 1 else -(-lanes // 64) * 64

    def session(self) -> AbstractContextManager[None]:
        """Surrounds any use of its drivers."""
        return session()

    def survives_fork(self) -> bool:
        """Whether it works in a forked process. Whatever may call JAX does not."""
        return "jax" not in sys.modules

    def join_ranks(self, rank: int, meeting_place: int) -> None:
        """Makes this process one of the two over which parameters are sharded."""
        raise NotImplementedError

    def suit_worker(self) -> None:  # noqa: B027
        """Changes the framework's global settings to suit a new interpreter that only runs this."""

    def versions(self) -> str:
        return ", ".join(f"{name} {sys.modules[name].__version__}" for name in self.packages)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "cache": {}}
