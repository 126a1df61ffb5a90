"""Lends each thread a worker, and replaces those that hang or die."""

import math
import os
import threading
import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._errors import Breakdown, InputError
from . import interpreters
from .fork_server import ForkServer
from .forking import can_fork
from .server import Opened, serve
from .worker import Worker

IS_POSIX = os.name == "posix"
# In seconds. Once an optimizer has hung, it is likely to do so in many scenarios.
TIME_LIMIT = 10.0
TIME_LIMIT_AFTER_A_HANG = 2.0
# The multiple of those limits for steps that are compiled first, or sharded.
_WHEN_SLOW = 12


class Workers:
    """The workers of one subject and its variants, which start on use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all: list[Worker] = []
        self._lent: dict[int, Worker] = {}
        self._servers: list[ForkServer] = []
        # Whether the engine's threads step their runs in them.
        self.are_shared = False
        self._has_hung = self._is_interrupted = False
        weakref.finalize(self, _close, self._all, self._servers, os.getpid()).atexit = False

    def prepare(self, subject: Any) -> None:
        """Forks while that is safe: on the main thread, before the engine's threads are at work."""
        if not IS_POSIX:
            raise InputError(
                "checking an optimizer in Python needs POSIX processes, which Windows lacks; "
                "use WSL, or give `certify` --no-check"
            )
        if not self._servers and can_fork(subject.bare):
            self._servers.append(ForkServer(partial(serve, subject)))

    def share(self, subject: Any) -> None:
        """Threads would share one interpreter lock. Only forks are sure to give the same bits."""
        if can_fork(subject.bare):
            self.prepare(subject)
            self.are_shared = True

    def serve_this_thread(self) -> bool:
        return self.are_shared and threading.current_thread() is not threading.main_thread()

    def call(
        self,
        subject: Any,
        request: Sequence[object],
        watched: bool,
        key: object = None,
        is_slow: bool = False,
    ) -> tuple[Any, Any]:
        """Calls `subject.serve` in a worker. If `watched`, a hang or a crash is a `Breakdown`."""
        limit = TIME_LIMIT_AFTER_A_HANG if self._has_hung else TIME_LIMIT
        limit *= (_WHEN_SLOW if subject.bare.compiles or is_slow else 1) if watched else math.inf
        run = RemoteRun(self, self._borrow(subject, key), limit, watched)
        try:
            answer, findings = run.guarded(
                partial(run.worker.ask, "call", *request, limit=limit, watched=watched)
            )
            if isinstance(answer, Opened):
                run.number, answer = answer.number, run
            return answer, findings
        finally:
            if run.number is None:
                run.close()

    def _borrow(self, subject: Any, key: object) -> Worker:
        thread = threading.get_ident()
        with self._lock:
            worker = self._lent.get(thread)
            if worker is None or worker.is_lost:
                idle = [each for each in self._all if not each.users and not each.is_lost]
                worker = max(idle, key=lambda each: key in each.keys, default=None)
            if worker:
                worker.users += 1
        if worker is None:
            self.prepare(subject)
            worker = Worker(self._servers[0].start) if self._servers else interpreters.get(subject)
            worker.users = 1
            self._all.append(worker)
        if self._is_interrupted:
            worker.interrupt()
        worker.keys.add(key)
        self._lent[thread] = worker
        return worker

    def give_back(self, worker: Worker) -> None:
        with self._lock:
            worker.users -= 1
            if not worker.users:
                self._lent = {thread: w for thread, w in self._lent.items() if w is not worker}
                if worker.is_lost and worker in self._all:
                    self._all.remove(worker)

    def note_a_hang(self) -> None:
        self._has_hung = True

    def interrupt(self) -> None:
        self._is_interrupted = True
        for worker in list(self._all):
            worker.interrupt()

    def close(self) -> None:
        self.are_shared = self._is_interrupted = False
        self._lent.clear()
        _close(self._all, self._servers, os.getpid())

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Workers, ()


def _close(workers: list[Worker], servers: list[ForkServer], parent: int) -> None:
    while workers and os.getpid() == parent:
        if not servers:
            interpreters.keep(workers[-1])
        workers.pop()
    while servers and os.getpid() == parent:
        servers.pop().close()


class RemoteRun:
    """A run in a worker. The native module steps it over `connection`, and closes it."""

    number: int | None = None

    def __init__(self, workers: Workers, worker: Worker, limit: float, watched: bool) -> None:
        self._workers, self.worker, self._watched = workers, worker, watched
        self.connection, self.limit = worker.connection, limit

    def guarded(self, receive: Any) -> Any:
        try:
            return receive()
        except Breakdown as breakdown:
            if breakdown.kind == "hung":
                self._workers.note_a_hang()
            raise

    def fail(self, reply: bytes | None) -> None:
        self.guarded(partial(self.worker.unpack, reply, self.limit, self._watched))

    def close(self) -> None:
        if self.number is not None:
            self.worker.finished.append(self.number)
        self._workers.give_back(self.worker)
