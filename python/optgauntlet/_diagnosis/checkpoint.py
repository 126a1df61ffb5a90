"""What every framework's checkpoint offers, and the loop of one arm."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._determinism import Draws, generators_kept
from .._errors import InputError, headline
from .._networks.batches import fresh
from .feed import Feed
from .progress import Progress

# A loss this many times the first has blown up, and its code may rightly raise.
_BLOWN_UP = 1e6
_LEAST_OF_MEAN = 0.1


@dataclass(frozen=True)
class Arm:
    """It mirrors the native module's."""

    name: str
    fresh: bool = False
    replaced: Sequence[str] = ()
    seen: Sequence[int] = ()
    rates: Sequence[float] = ()
    clip: float | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    skipped: Sequence[int] = ()

    def rate(self, step: int) -> float:
        return self.rates[step] if step < len(self.rates) else 1.0


class Refusal(Exception):
    """The optimizer cannot be changed as an arm asks."""


class Checkpoint(ABC):
    """The fields `parts`, `scalars` and `values` are known once the first arm has been trained."""

    def __init__(self, feed: Feed, held_out: Sequence[object]) -> None:
        self.feed, self._held_out = feed, held_out
        self.notes: list[str] = []
        self.parts: list[str] = []
        self.scalars: str | None = None
        self.values: dict[str, float] = {}
        self._draws: list[Draws] = []
        self._progress = Progress(feed.steps)
        # Whether the user's own step returns the loss, which then need not be taken again.
        self._step_tells_loss: bool | None = None

    @abstractmethod
    def prepared(self, arm: Arm) -> AbstractContextManager[None]:
        """Starts at the checkpoint with the arm's state, and afterwards leaves no trace."""

    @abstractmethod
    def step(self, batch: object, arm: Arm, number: int) -> tuple[float, float]:
        """The loss before the step, and the gradient's norm if the batch is skipped."""

    @abstractmethod
    def moves(self) -> dict[str, float]:
        """How far each tensor is from the checkpoint, as a root mean square."""

    @abstractmethod
    def held_out_losses(self, batches: Iterator[object]) -> list[float]: ...

    @abstractmethod
    def survey(self) -> None:
        """Finds the parts of the state, at the end of the first arm."""

    def batch(self, number: int) -> object:
        """With the random draws that the first arm had on it."""
        self._draws[number].rewind()
        return fresh(self.feed.batches[number])

    def loss_of_own_step(self, loss: Callable[[], float], step: Callable[[], object]) -> float:
        """`loss` leaves no trace, and `step` is the user's."""
        if self._step_tells_loss:
            return scalar(step())
        with generators_kept():
            value = loss()
        returned = step()
        if self._step_tells_loss is None:
            self._step_tells_loss = _is_scalar(returned) and math.isclose(
                scalar(returned), value, rel_tol=1e-6
            )
        return value

    def train(self, request: str) -> str:
        arm, is_first = Arm(**json.loads(request)), not self._draws
        try:
            with generators_kept(), self._progress.arm(arm.name), self.prepared(arm):
                outcome = self._outcome(arm, is_first)
                if is_first:
                    self.survey()
        except Refusal as refusal:
            return json.dumps({"refusal": str(refusal)})
        values = {"parts": self.parts, "scalars": self.scalars, "values": self.values}
        return json.dumps({**outcome, **values, "notes": self.notes})

    def _outcome(self, arm: Arm, is_first: bool) -> dict[str, object]:
        losses: list[float] = []
        norms, moves, is_lost = [], [], False
        for number in self.feed.read() if is_first else range(len(self._draws)):
            if is_first:
                self._draws.append(Draws())
            loss = norm = math.nan
            if not is_lost:
                try:
                    loss, norm = self.step(self.batch(number), arm, number)
                except (Refusal, InputError):
                    raise
                except Exception as error:
                    if not (is_lost := self._has_blown_up(losses, arm)):
                        place = f"on batch {number} of the arm `{arm.name}`"
                        hint = "; give your own `step`" * ("closure" in str(error).lower())
                        reason = f"training raised {place}: {headline(error)}{hint}"
                        raise InputError(reason) from error
            losses.append(loss)
            norms.append(norm)
            if is_first and not number & (number + 1):
                moves.append((number + 1, self.moves()))
            self._progress.stepped(number + 1)
        moves.append((len(losses), self.moves()))
        return {
            "losses": [*map(_finite, losses)],
            "norms": [*map(_finite, norms)],
            "moves": [(at, {name: _finite(own[name]) for name in own}) for at, own in moves],
            "held_out": None if is_lost or not self._held_out else self._held_out_loss(),
        }

    def _has_blown_up(self, losses: Sequence[float], arm: Arm) -> bool:
        if not losses or len(arm.skipped) == len(self._draws):
            return False
        is_huge = abs(losses[-1]) > _BLOWN_UP * max(abs(losses[0]), 1)
        return is_huge or not all(each < _BLOWN_UP for each in self.moves().values())

    def _held_out_loss(self) -> float | None:
        self._draws[0].rewind()
        try:
            losses = self.held_out_losses(map(fresh, self._held_out))
        except Exception as error:
            if all(each < _BLOWN_UP for each in self.moves().values()):
                raise InputError(f"the loss raised on `held_out`: {headline(error)}") from error
            return None
        return _finite(sum(losses) / len(losses))


def ageing(first: float, second: float, steps: int, age: float) -> float:
    """How much larger a part is after `age` steps than after `steps`.

    `first` and `second` are its sizes after one gradient and after the same again. A sum that
    decays by beta is then 1 + beta times as large, and a maximum or a true mean is unchanged.
    """
    beta = second / first - 1 if 0 < first < math.inf else 0.0
    if not 0.01 < beta < 1.01 or age < 1:
        return 1.0
    if beta > 1 - 1e-6:
        return age / steps if age < math.inf else 1.0
    return float((1 - beta**age) / (1 - beta**steps))


def aged(part: Any, factor: float) -> Any:
    """A new part's array, scaled by `ageing`.

    A few batches leave the rows of rare tokens nearly untouched, and their old momentum would be
    divided by nearly 0. So an array of sizes gets a floor.
    """
    if math.prod(part.shape) and part.min() >= 0:
        part = part.clip(min=_LEAST_OF_MEAN * float(part.mean()))
    part *= factor
    return part


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Surrounds the optimizer's own code, once an arm has changed what it holds."""
    try:
        yield
    except Exception as error:
        raise Refusal(f"{what} raised {headline(error)}") from error


def _is_scalar(value: Any) -> bool:
    return isinstance(value, int | float) or math.prod(getattr(value, "shape", [0])) == 1


def scalar(loss: Any) -> float:
    if not _is_scalar(loss):
        given = f"shape {list(loss.shape)}" if hasattr(loss, "shape") else type(loss).__name__
        raise InputError(f"loss(model, batch) must return a scalar, not {given}")
    return float(loss.item() if hasattr(loss, "item") else loss)


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
