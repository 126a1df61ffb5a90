"""An optax transformation, or a function of hyper-parameters that makes one."""

import inspect
from functools import partial
from numbers import Number
from typing import Any

import jax
import jax.numpy as jnp
import optax

from .._drivers.optax_driver import Compiled, OptaxDriver, is_schedule
from .._drivers.optax_lookahead import holds
from .._drivers.optax_practices import under_cond
from .._drivers.plateau import positive_loss
from .._drivers.traced_oracle import TracedOracle
from .._formats import Array
from .class_source import read_function
from .parameters import Parameters
from .recipe import Built, Recipe, is_transformation


class OptaxRecipe(Recipe):
    packages = ("optax", "jax")
    closures = ("value", "value_fn", "grad_fn")
    abilities = frozenset({"checkpoint", "eager", "formats"})
    compiles = True

    def build(self, parameters: Parameters, x: Array) -> OptaxDriver:
        own = self.with_values(parameters.options)
        traced = own._rate() if parameters.traces_rate else {}
        fixed = {key: _identity(v) for key, v in own.keywords.items() if key not in traced}
        is_test, asks = parameters.purpose == "test", self.way.closure
        key = (
            id(self.source),
            repr(fixed),
            *traced,
            asks,
            is_test,
            parameters.eager,
            parameters.practice,
        )
        if key not in self.cache:
            closure = TracedOracle(asks) if asks else None
            make = partial(own._practised, parameters.practice)
            self.cache[key] = Compiled(make, closure, is_test, not parameters.eager)
        numbered = _numbered(parameters.owner) if parameters.owner else None
        driver = OptaxDriver(self.cache[key], parameters.tensors, x, traced, numbered)
        if is_test and driver.compiled.closure and self.needs_positive_loss(driver):
            driver.compiled.closure.shown = positive_loss
        return driver

    def needs_positive_loss(self, driver: Any) -> bool:
        """A line search needs the loss that its gradients belong to."""
        is_plateau = holds(driver.held, optax.contrib.ReduceLROnPlateauState)
        return is_plateau and self.way.closure == "value"

    def _rate(self) -> dict[str, float]:
        values: Any = self.signature.defaults
        key = "learning_rate" if "learning_rate" in values else "lr"
        return {key: float(values[key])}

    def _practised(self, practice: str | None, **changed: object) -> Any:
        def at_rate(rate: object) -> Any:
            return self.with_values({"lr": rate})._transformation()

        match practice:
            case "conditional":
                return under_cond(self._transformation())
            case "multi-steps":
                return optax.MultiSteps(self._transformation(), 1).gradient_transformation()
            case "inject-hyperparams":
                return optax.inject_hyperparams(at_rate)(self.rate)
            case "scheduled-rate":
                return at_rate(optax.constant_schedule(self.rate))
        return self._transformation(**changed)

    def _transformation(self, **changed: object) -> Any:
        keywords = {**self.keywords, **changed}
        made = self.source if is_transformation(self.source) else self.source(**keywords)
        if not is_transformation(made):
            raise TypeError(
                "a function that needs no `params` must return an optax transformation, "
                f"not {type(made).__name__}"
            )
        return made

    def can_train_in_place(self, owner: object) -> bool:
        return hasattr(owner, "tree")

    @property
    def needs_the_users_model(self) -> bool:
        return True

    def arguments(self) -> list[inspect.Parameter]:
        return [] if is_transformation(self.source) else super().arguments()

    def built(self, driver: Any) -> Built:
        scheduled = any(map(is_schedule, jax.tree.leaves(driver.held, is_schedule)))
        with_rate = ("inject-hyperparams", "scheduled-rate") * (self.rate is not None)
        is_plain = not (self.way.closure or holds(driver.held, optax.LookaheadState))
        return Built(
            source=read_function(self.source),
            practices=("conditional", "multi-steps", *with_rate) * is_plain,
            title="optax",
            scheduled=scheduled or callable(self.keywords.get("learning_rate")),
            looks_ahead=holds(driver.held, optax.LookaheadState),
        )

    def width(self, lanes: int) -> int:
        """Few widths, since each is compiled anew."""
        return next(width for width in (1, 256, 4096, lanes) if width >= lanes)

    def suit_worker(self) -> None:
        # The innermost frame tells whether an error was deliberate.
        jax.config.update("jax_traceback_filtering", "off")
        # Compiling takes far longer than all the steps of a scenario.
        jax.config.update("jax_disable_most_optimizations", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        # XLA aborts on a flag that it does not know, which must not be blamed on an optimizer.
        jnp.zeros(1).block_until_ready()


def _identity(value: object) -> object:
    """The cached code keeps the value alive, so no other takes its id."""
    if type(value) is tuple:
        return tuple(map(_identity, value))
    return value if isinstance(value, Number | str) else ("id", id(value))


def _numbered(owner: Any) -> Any:
    """The model's pytree with `None` for what is not trained, as Equinox's users give it."""
    numbers = {leaf: number for number, leaf in enumerate(owner.trained)}
    structure: Any = jax.tree.structure(owner.tree)
    return structure.unflatten(map(numbers.get, range(structure.num_leaves)))
