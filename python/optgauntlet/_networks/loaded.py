"""A user's network that has been built and checked, and is ready for the engine."""

import math
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any, TypeVar

import numpy as np

from .._determinism import seeded, session
from .._errors import InputError, headline
from .._formats import Array
from .._signatures import signature
from .batches import fresh
from .model import Gradient, Model
from .network import Network

T = TypeVar("T")

_TIMED_STEPS = 5


class LoadedNetwork:
    """The native module reads `name`, `tensors`, `dtypes` and `steps`, and calls the methods."""

    def __init__(self, network: Network) -> None:
        self._network, self.name, self.steps = network, network.name, network.steps
        self._batches = network._gathered()
        self._compiled: dict[int, Any] = {}
        with session():
            # Never trained. What later models share with it is the user's own.
            self._first = self._making(0, lambda made: made)
            model = self._making(0, lambda made: self._model(made, 0))
            self._layout = model.names, model.packing.shapes
            self.tensors, self.dtypes = list(zip(*self._layout, strict=True)), model.dtypes
            self._check_start(self.make(0))

    def make(self, seed: int) -> Model:
        """The model of a run, as `make_model` makes it under `seed`."""
        model = self._making(seed, lambda made: self._model(made, seed))
        if (model.names, model.packing.shapes) != self._layout:
            raise InputError(f"the network `{self.name}` has other tensors each time it is made")
        model.another = lambda: self.make(seed)
        return model

    def gradient_of(self, model: Model, x: Array, seed: int, scale: float = 1.0) -> Gradient:
        """On the batch, and under the dropout, that `seed` picks."""
        batch = self._batches.training[seed % len(self._batches.training)]
        found = self._guarded(lambda own, at: own.gradient(at, fresh(batch), scale), model, x, seed)
        return found or Gradient(math.nan, np.full(len(x), math.nan), [True] * len(model.names))

    def held_out_loss_of(self, model: Model, x: Array) -> float:
        batches = self._batches.held_out
        losses = self._guarded(
            lambda own, at: own.held_out_losses(at, map(fresh, batches)), model, x, 0
        )
        return sum(losses) / len(losses) if losses else math.nan

    def announce(self, steps: int) -> None:
        """Says what a job of so many training steps will cost."""
        model = self.make(0)
        step = median(self._timed_step(model, seed) for seed in range(_TIMED_STEPS))
        print(
            f"Training `{self.name}` for about {steps:,} steps of {step * 1000:.2f} ms will take "
            f"about {_duration(steps * step)}, besides the optimizer's own time.",
            file=sys.stderr,
        )
        if self._batches.training is self._batches.held_out:
            print("Its one batch is also its held-out data.", file=sys.stderr)

    def _timed_step(self, model: Model, seed: int) -> float:
        began = time.perf_counter()
        self.gradient_of(model, model.start, seed)
        return time.perf_counter() - began

    def _making(self, seed: int, finish: Callable[[Any], T]) -> T:
        try:
            with seeded(seed):
                return finish(_called(self._network.make_model, seed))
        except InputError as error:
            raise InputError(f"cannot train the network `{self.name}`: {error}") from error
        except Exception as error:
            raise InputError(
                f"making the network `{self.name}` raised {headline(error)}"
            ) from error

    def _model(self, made: Any, seed: int) -> Model:
        if _is_module(made):
            from .torch_copies import unshared
            from .torch_model import TorchModel

            example = fresh(self._batches.training[0])
            return TorchModel(unshared(made, self._first), self._network.loss, example)
        if "jax" not in sys.modules:
            raise InputError(
                "make_model must give a torch module or a pytree of JAX parameters, "
                f"not a {type(made).__name__}"
            )
        from .jax_model import JaxModel

        return JaxModel(made, self._network.loss, seed, self._compiled)

    def _check_start(self, model: Model) -> None:
        held_out = self.held_out_loss_of(model, model.start)
        loss, slopes, is_used, _ = self.gradient_of(model, model.start, 0)
        if not any(is_used):
            raise InputError(
                f"cannot train the network `{self.name}`: loss(model, batch) must use the model "
                "that it is given, since each run has its own"
            )
        found = {"loss": loss, "held-out loss": held_out, "gradient": float(abs(slopes).max())}
        for what, value in found.items():
            if not math.isfinite(value):
                raise InputError(
                    f"the {what} of the network `{self.name}` is "
                    f"{'NaN' if math.isnan(value) else 'infinite'} from the start, before any "
                    "step; check the model and its data"
                )

    def _guarded(
        self, evaluate: Callable[[Model, Array], T], model: Model, x: Array, seed: int
    ) -> T | None:
        """`None` if the loss raises only away from the start, as `BCELoss` does after a blow-up."""
        try:
            with seeded(seed):
                return evaluate(model, np.require(x, np.float64, "W"))
        except Exception as error:
            if x is not model.start:
                untrained = model.another()
                self._guarded(evaluate, untrained, untrained.start, seed)
                return None
            if isinstance(error, InputError):
                raise InputError(f"cannot train the network `{self.name}`: {error}") from error
            raise InputError(
                f"the loss of the network `{self.name}` raised {headline(error)}"
            ) from error


def _is_module(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def _called(make_model: Any, seed: int) -> object:
    """A module, or a pytree such as an Equinox model, is callable and yet the model itself."""
    jax = sys.modules.get("jax")
    is_pytree = jax is not None and not jax.tree_util.all_leaves([make_model])
    if not callable(make_model) or is_pytree or _is_module(make_model):
        return make_model
    if jax is not None and _needs_an_argument(make_model):
        return make_model(jax.random.key(seed % 2**31))
    return make_model()


def _needs_an_argument(function: Callable[..., object]) -> bool:
    try:
        signature(function).bind()
    except TypeError:
        return True
    return False


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
