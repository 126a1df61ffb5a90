"""The batches that follow a checkpoint."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import length_hint
from typing import Any

from .._errors import InputError, headline
from .._networks.batches import fresh

FEWEST = 5
# Of a loader, which may hold a whole epoch or never end.
MOST_UNASKED = 200


class Feed:
    """Reads them once, as the first arm trains, since a loader may draw random numbers too."""

    def __init__(self, source: Any, steps: int | None) -> None:
        if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
            raise InputError(f"`batches` must be a list or a loader, not {type(source).__name__}")
        if steps is not None and (not isinstance(steps, int) or steps < FEWEST):
            raise InputError(f"too few batches: `steps` must be a whole number from {FEWEST}")
        self._source, self._needed = source, steps or FEWEST
        self.batches: list[object] = []
        known = length_hint(source, -1)
        if known >= 0:
            self._check(known)
        most = known if isinstance(source, Sequence) else MOST_UNASKED
        self.steps = steps or (min(known, most) if known >= 0 else most)

    def read(self) -> Iterator[int]:
        """Gives each batch's number once it is in `batches`."""
        # A loader may reuse a batch's memory.
        keep: Any = (lambda batch: batch) if isinstance(self._source, Sequence) else fresh
        try:
            for number, batch in enumerate(islice(self._source, self.steps)):
                self.batches.append(keep(batch))
                yield number
        except Exception as error:
            raise InputError(f"cannot iterate over `batches`: {headline(error)}") from error
        self._check(len(self.batches))

    def _check(self, count: int) -> None:
        if count < self._needed:
            raise InputError(f"too few batches: there are {count}, and it needs {self._needed}")
