"""From a user's own checkpoint: was it the optimizer's state?"""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from .. import _native
from .._determinism import generators_kept
from .._diagnosis.checkpoint import Checkpoint
from .._diagnosis.feed import Feed
from .._display import html_text
from .._errors import InputError
from .._networks.batches import read_held_out
from .results import Result


class Diagnosis(Result):
    """The outcome of `diagnose`. `cause` is "state", "data", "rate", "none" or "unclear"."""

    def __init__(self, document: str, text: str, files: dict[str, bytes]) -> None:
        super().__init__(document, text, "arms")
        self._files = files
        self.cause: str = self["cause"]
        self.parts: list[str] = self["parts"]

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the page, the figure and the JSON. Returns the page's path."""
        _native.save_folder("diagnosis", Path(folder), self._files)
        return Path(folder, "diagnosis.html")

    def _repr_html_(self) -> str:
        return html_text(self._text) + self._files["diagnosis.svg"].decode()


def diagnose(
    model: Any,
    optimizer: Any,
    loss: Callable[[Any, Any], Any],
    batches: Iterable[Any],
    scheduler: Any = None,
    step: Callable[[Any, Any, Any], Any] | None = None,
    held_out: Iterable[Any] | None = None,
    steps: int | None = None,
    *,
    out: str | os.PathLike[str] | None = "optgauntlet-diagnosis",
) -> Diagnosis:
    """Trains on from a loaded checkpoint in several ways, and prints what made its loss rise.

    `loss(model, batch)` is a scalar. `step(model, optimizer, batch)` is your own training step, if
    it clips, accumulates or scales. For optax, `model` is the parameters and `optimizer` the pair
    of transformation and state. Your objects are left as they were. `out=None` writes no files.
    """
    if not callable(loss) or not (step is None or callable(step)):
        raise InputError("`loss` and `step` must be functions, such as loss(model, batch)")
    feed, torch = Feed(batches, steps), sys.modules.get("torch")
    with _loaders_kept(batches, held_out):
        with generators_kept():
            aside = [] if held_out is None else read_held_out(held_out)
        checkpoint: Checkpoint
        if torch and isinstance(model, torch.nn.Module):
            from .._diagnosis.torch_checkpoint import TorchCheckpoint

            checkpoint = TorchCheckpoint(model, optimizer, loss, scheduler, step, feed, aside)
        elif scheduler is None and "optax" in sys.modules:
            from .._diagnosis.optax_checkpoint import OptaxCheckpoint

            checkpoint = OptaxCheckpoint(model, optimizer, loss, step, feed, aside)
        else:
            raise InputError(
                f"`model` must be a torch module, not {type(model).__name__}; "
                "for optax give the parameters, and no `scheduler`"
            )
        if out is not None:
            _native.claim_folder("diagnosis", Path(out))
        diagnosis = Diagnosis(*_native.diagnose(checkpoint.train))
    print(diagnosis)
    if out is not None:
        print(f"Wrote {diagnosis.save(out)}")
    return diagnosis


def _loaders_kept(*loaders: object) -> AbstractContextManager[object]:
    """A torch loader may shuffle with a generator of its own."""
    holders = [*loaders, *(getattr(each, "sampler", None) for each in loaders)]
    generators = [own for each in holders if (own := getattr(each, "generator", None)) is not None]
    if not generators or "torch" not in sys.modules:
        return nullcontext()
    from .._diagnosis.torch_keeping import Kept

    return Kept(generators)
