"""One worker, as its parent sees it."""

import math
import os
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any

from .. import _native
from .._errors import Aborted, Breakdown
from .lifetime import ending, was_killed

Start = Callable[[int], Callable[[], int]]
"""Starts a process on a socket. Gives a function that kills it, and returns its exit code."""


class Worker:
    def __init__(self, start: Start) -> None:
        self.connection = _native.Connection()
        # Runs that the worker may drop, which it is told with the next request.
        self.finished: list[int] = []
        # What it has compiled code for.
        self.keys: set[object] = set()
        self.users, self.is_lost, self.is_interrupted = 0, False, False
        try:
            self._end = cache(start(self.connection.worker_fd))
        finally:
            os.close(self.connection.worker_fd)

    def ask(self, method: str, *arguments: object, limit: float = math.inf, watched: bool) -> Any:
        finished, self.finished = self.finished, []
        request = pickle.dumps((method, watched, finished, arguments))
        try:
            reply = self.connection.request(request, limit)
        except BaseException:
            self.end()
            raise
        return self.unpack(reply, limit, watched)

    def unpack(self, reply: bytes | None, limit: float, watched: bool) -> Any:
        """The reply is empty if the worker has died, and `None` if it has run out of time."""
        if reply:
            if isinstance(answer := pickle.loads(reply), BaseException):
                raise answer
            return answer
        code = self.end()
        if self.is_interrupted:
            raise KeyboardInterrupt
        if reply is None:
            raise Breakdown("hung", f"no step ended within {limit:g} s")
        if watched and not was_killed(code):
            raise Breakdown("died", ending(code))
        advice = "with threads=1 it runs in this one"
        advice = "memory may have run out" if was_killed(code) else advice
        raise Aborted(f"the optimizer's process ended with {ending(code)}; {advice}")

    def end(self) -> int:
        self.is_lost = True
        return self._end()

    def interrupt(self) -> None:
        """Any thread may call it. The one that waits for an answer then ends the process."""
        self.is_interrupted = True
        self.connection.shut_down()
