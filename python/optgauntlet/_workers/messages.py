"""The native module's requests to a run, which are the same here and in a worker."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from .._formats import Array

Evaluate = Callable[[Array], Array]
"""Gives the losses at some points, followed by the gradients."""
Reply = Array | tuple[str, Array] | None


@runtime_checkable
class Run(Protocol):
    def answer(self, method: str, argument: str, numbers: Array, evaluate: Evaluate) -> Reply: ...


def answer(
    run: Run, text: str, numbers: bytearray, evaluate: Callable[[bytes], bytearray]
) -> tuple[str, bytes]:
    method, _, argument = text.partition(" ")
    reply = run.answer(
        method, argument, np.frombuffer(numbers), lambda at: np.frombuffer(evaluate(at.tobytes()))
    )
    words, found = reply if isinstance(reply, tuple) else ("", reply)
    return words, b"" if found is None else found.tobytes()
