"""A user's network that has been built and checked, and is ready for the engine."""

import math
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any, TypeVar

import numpy as np

from .._adapters.signatures import signature
from .._errors import InputError, headline
from .._formats import Array
from .model import Model
from .network import Network
from .seeding import seeded

T = TypeVar("T")

_TIMED_STEPS = 5


class LoadedNetwork:
    """The native module reads `name`, `tensors` and `steps` and calls the public methods."""

    def __init__(self, network: Network) -> None:
        self._network, self.name, self.steps = network, network.name, network.steps
        self._batches = network._gathered()
        self._model = self._made(0)
        self.session = self._model.session
        shapes = map(list, self._model.packing.shapes)
        self.tensors = list(zip(self._model.names, shapes, strict=True))
        with self.session():
            self._check_start()

    def start(self, seed: int) -> Array:
        model = self._made(seed)
        if model.packing.shapes != self._model.packing.shapes:
            raise InputError(f"the network `{self.name}` has other tensors each time it is made")
        return model.start

    def gradient(self, x: Array, seed: int) -> tuple[float, Array]:
        """The loss and gradient on the batch, and under the dropout, that `seed` picks."""
        batch = self._batches.training[seed % len(self._batches.training)]
        answer = self._guarded(lambda at: self._model.gradient(at, batch), x, seed)
        return answer or (math.nan, np.full(len(x), math.nan))

    def held_out_loss(self, x: Array) -> float:
        def mean_loss(at: Array) -> float:
            losses = [self._model.held_out_loss(at, batch) for batch in self._batches.held_out]
            return sum(losses) / len(losses)

        loss = self._guarded(mean_loss, x, 0)
        return math.nan if loss is None else loss

    def announce(self, steps: int) -> None:
        """Says what a job of so many training steps will cost."""
        step = median(self._timed_step(seed) for seed in range(_TIMED_STEPS))
        print(
            f"Training `{self.name}` for about {steps:,} steps of {step * 1000:.2f} ms will take "
            f"about {_duration(steps * step)}, besides the optimizer's own time.",
            file=sys.stderr,
        )
        if self._batches.training is self._batches.held_out:
            print("Its one batch is also its held-out data.", file=sys.stderr)

    def _timed_step(self, seed: int) -> float:
        began = time.perf_counter()
        self.gradient(self._model.start, seed)
        return time.perf_counter() - began

    def _made(self, seed: int) -> Model:
        try:
            with seeded(seed):
                return _model(_called(self._network.make_model, seed), self._network)
        except InputError as error:
            raise InputError(f"cannot train the network `{self.name}`: {error}") from error
        except Exception as error:
            raise InputError(
                f"making the network `{self.name}` raised {headline(error)}"
            ) from error

    def _check_start(self) -> None:
        loss, gradient = self.gradient(self._model.start, 0)
        held_out = self.held_out_loss(self._model.start)
        found = {"loss": loss, "held-out loss": held_out, "gradient": float(abs(gradient).max())}
        for what, value in found.items():
            if not math.isfinite(value):
                raise InputError(
                    f"the {what} of the network `{self.name}` is "
                    f"{'NaN' if math.isnan(value) else 'infinite'} from the start, before any "
                    "step; check the model and its data"
                )

    def _guarded(self, evaluate: Callable[[Array], T], x: Array, seed: int) -> T | None:
        """`None` if the loss raises only away from the start, as `BCELoss` does after a blow-up."""
        try:
            with seeded(seed):
                return evaluate(np.require(x, np.float64, "W"))
        except Exception as error:
            if x is not self._model.start:
                self._guarded(evaluate, self._model.start, seed)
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


def _model(made: Any, network: Network) -> Model:
    if _is_module(made):
        from .torch_model import TorchModel

        return TorchModel(made, network.loss)
    if "jax" not in sys.modules:
        raise InputError(
            "make_model must give a torch module or a pytree of JAX parameters, "
            f"not a {type(made).__name__}"
        )
    from .jax_model import JaxModel

    return JaxModel(made, network.loss)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
