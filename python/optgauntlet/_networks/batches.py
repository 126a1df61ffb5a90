"""Reads a user's batches once, and sets some aside for judging."""

import copy
import sys
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .._determinism import seeded
from .._errors import InputError, headline

# One batch in so many is set aside, up to a limit, since all of those are evaluated many times.
_ONE_IN = 5
_MOST_SET_ASIDE = 16
# Of held-out data that does not tell its length, and so may never end.
_MOST_HELD_OUT = 64


@dataclass(frozen=True)
class Batches:
    training: Sequence[Any]
    held_out: Sequence[Any]


def gather(batches: object, held_out: object, steps: int, name: str) -> Batches:
    wanted, owner = steps + _MOST_SET_ASIDE * (held_out is None), f"the network `{name}`"
    with seeded(0):
        read = _read(batches, None if isinstance(batches, Sequence) else wanted, "batches", owner)
        if isinstance(batches, Iterator) and len(read) < steps:
            raise InputError(
                f"the network `{name}` ran out of batches after {len(read)} of its {steps} steps; "
                "give fewer steps, or a list or a DataLoader, whose batches are used again"
            )
        if held_out is None:
            # One pass only: a loader that shuffles would put held-out examples into the next.
            return _split(read)
        while len(read) < steps and not isinstance(batches, Sequence):
            read += _read(batches, steps - len(read), "batches", owner)
        return Batches(read, read_held_out(held_out, owner))


def read_held_out(source: object, owner: str = "diagnose") -> list[Any]:
    return _read(source, None if isinstance(source, Sized) else _MOST_HELD_OUT, "held_out", owner)


def fresh(batch: Any) -> Any:
    """A copy that a loss may change. `deepcopy` would copy all that a tensor is a view of."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and isinstance(batch, torch.Tensor):
        return batch.detach().clone().requires_grad_(batch.requires_grad)
    if isinstance(batch, np.ndarray):
        return batch.copy()
    if jax and isinstance(batch, jax.Array):
        return batch
    if type(batch) in (list, tuple):
        return type(batch)(map(fresh, batch))
    if isinstance(batch, tuple) and hasattr(batch, "_make"):
        return batch._make(map(fresh, batch))
    if type(batch) is dict:
        return {key: fresh(value) for key, value in batch.items()}
    try:
        return copy.deepcopy(batch)
    except (TypeError, RuntimeError):
        # Such as an open file, which no loader would make anew either.
        return batch


def _read(source: Any, most: int | None, argument: str, owner: str) -> list[Any]:
    try:
        # A loader may reuse a batch's memory, or keep a file open for as long as a batch lives.
        read = list(
            islice(source if isinstance(source, list | tuple) else map(fresh, source), most)
        )
    except Exception as error:
        raise InputError(
            f"cannot iterate over `{argument}` of {owner}: {headline(error)}"
        ) from error
    if not read:
        raise InputError(f"{owner} ran out of batches: `{argument}` gives no batches")
    return read


def _split(batches: list[Any]) -> Batches:
    """Sets aside batches at even intervals, as the data may be sorted. A lone one serves twice."""
    if len(batches) == 1:
        return Batches(batches, batches)
    count = min(max(len(batches) // _ONE_IN, 1), _MOST_SET_ASIDE)
    aside = [len(batches) * (2 * number + 1) // (2 * count) for number in range(count)]
    kept = [batch for index, batch in enumerate(batches) if index not in aside]
    return Batches(kept, [batches[index] for index in aside])
