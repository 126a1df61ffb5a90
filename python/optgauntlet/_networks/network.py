"""A user's description of a model, its loss and its data."""

import re
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

from .._errors import InputError
from .batches import Batches, gather

BUILT_IN = ("least_squares", "classifier", "autoencoder", "transformer", "language_model")


class Network:
    """Your own model, which goes wherever a built-in network does: give it as `network=`.

    Args:
        make_model: For torch, a function that returns an `nn.Module`. For JAX, a pytree of
            parameters, or a function that makes one from a random key or from nothing. It is
            called for each run. Whatever it returns every time is yours, and runs train a copy.
        loss: `loss(model, batch)` or `loss(params, batch)`, which returns a scalar.
        batches: A list, a `DataLoader` or any other iterable. It is read once, and each step
            draws one of the batches. An iterator must yield at least `steps` of them.
        steps: The length of a training run.
        held_out: The batches on which a run is judged. By default some of `batches` are set aside.
        name: What results and counterexamples call it.
    """

    def __init__(
        self,
        make_model: object,
        loss: Callable[[Any, Any], Any],
        batches: Iterable[Any],
        *,
        steps: int = 500,
        held_out: Iterable[Any] | None = None,
        name: str = "model",
    ) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name)):
            raise InputError(f"a network's name has letters, digits, _, . and -, unlike {name!r}")
        if name.lower().replace("-", "_") in BUILT_IN:
            raise InputError(f"`{name}` is a built-in network; give yours another name")
        if isinstance(steps, bool) or not isinstance(steps, Integral) or steps < 1:
            raise InputError(f"steps must be a whole number above 0, not {steps!r}")
        if not callable(loss):
            raise InputError("loss must be a function `loss(model, batch)`")
        self.make_model: object = make_model
        self.loss: Callable[[Any, Any], Any] = loss
        self.steps: int = int(steps)
        self.name: str = name
        self._data: Batches | tuple[object, object] = batches, held_out

    def _gathered(self) -> Batches:
        """Kept, so that an iterator serves every analysis, and each sees the same data."""
        if not isinstance(self._data, Batches):
            self._data = gather(*self._data, self.steps, self.name)
        return self._data

    def __getstate__(self) -> dict[str, object]:
        """Another process gets the batches themselves, since iterators cannot be sent."""
        return {**vars(self), "_data": self._gathered()}

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Network(name={self.name!r}, steps={self.steps})"


Networks = Network | str | list[Network | str] | list[Network] | list[str]


def listed(networks: object) -> list[Network | str]:
    """What was given as `network=`."""
    if networks is None:
        return []
    given: list[Any] = list(networks) if isinstance(networks, list | tuple) else [networks]
    if not given:
        raise InputError("the list of networks is empty")
    for each in given:
        if not isinstance(each, Network | str):
            raise InputError(
                f"a network is a name or an optgauntlet.Network, not a {type(each).__name__}"
            )
    return given
