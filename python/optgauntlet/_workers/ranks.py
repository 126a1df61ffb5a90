"""One run in two forked processes, which form a process group of their own."""

import os
import tempfile
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from .._errors import Breakdown
from .._formats import Array
from .failures import breakdown
from .forking import fork
from .lifetime import end
from .messages import Evaluate, Reply, Run


class OnTwoRanks:
    """Each rank calls `join` with its number and a shared file, and then gets every request."""

    def __init__(self, run: Run, join: Callable[[int, int], None]) -> None:
        self._ranks: dict[Any, int] = {}
        self._end = weakref.finalize(self, _end_all, self._ranks)
        with tempfile.TemporaryFile() as file:
            for rank in range(2):
                ours, theirs = Pipe()
                if not (process := fork()):
                    _serve(run, theirs, lambda rank=rank: join(rank, file.fileno()))  # type: ignore[misc]
                theirs.close()
                self._ranks[ours] = process

    def answer(self, method: str, argument: str, numbers: Array, evaluate: Evaluate) -> Reply:
        # The state is read once a run has raised too, and its ranks are gone by then.
        if not self._end.alive:
            return "[]", numbers[:0]
        for rank in self._ranks:
            rank.send((method, argument, numbers))
        try:
            return _first_reply(list(self._ranks))
        except Breakdown:
            self._end()
            raise


def _first_reply(ranks: Sequence[Any]) -> Reply:
    """A rank that raises leaves the other waiting, so whichever answers is heard first."""
    replies: dict[Any, Reply] = {}
    while waiting := [rank for rank in ranks if rank not in replies]:
        ready: Any = wait(waiting)[0]
        try:
            reply = replies[ready] = ready.recv()
        except EOFError:
            raise Breakdown("raised", "one of the two processes died") from None
        if isinstance(reply, Breakdown):
            raise reply
    return replies[ranks[0]]


def _serve(run: Run, parent: Connection, join: Callable[[], None]) -> NoReturn:
    def evaluate(_: Array) -> Array:
        raise RuntimeError("a sharded run has no closure")

    try:
        join()
        while True:
            parent.send(run.answer(*parent.recv(), evaluate))  # type: ignore[call-arg]
    except Exception as error:
        parent.send(breakdown(error))
    finally:
        os._exit(1)


def _end_all(ranks: dict[Any, int]) -> None:
    for connection, process in ranks.items():
        connection.close()
        end(process)
