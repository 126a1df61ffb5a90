"""Gives each of the engine's threads a forked process, since threads would share one core.

A worker has its own copy of the optimizer, so nothing of the user's is pickled or imported again.
"""

import os
import pickle
import signal
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any

from .. import _native
from .._errors import InputError
from .._formats import Packing, Shapes
from .._runners.runner import Runner
from .._subject.subject import Change, Subject
from .forking import fork
from .host import Host, VariantKey
from .server import serve


class Workers:
    """Answers for a subject and its variants: here on the main thread, else in a worker."""

    def __init__(self, subject: Subject) -> None:
        self._host = Host(subject)
        self._workers: dict[int, _Worker] = {}
        self._forking = threading.Lock()
        self.subject = SharedSubject(self, subject, ())

    def host(self) -> "Host | _Worker":
        thread = threading.get_ident()
        if thread == threading.main_thread().ident:
            return self._host
        if thread not in self._workers:
            with self._forking:
                self._workers[thread] = _Worker(self._host, list(self._workers.values()))
        return self._workers[thread]

    def kill(self) -> None:
        for worker in list(self._workers.values()):
            worker.kill()

    def close(self) -> None:
        self.kill()
        while self._workers:
            self._workers.popitem()[1].reap()


class SharedSubject:
    """A subject as the native module uses it, from any thread."""

    def __init__(self, workers: Workers, subject: Subject, changes: tuple[Change, ...]) -> None:
        self._workers, self._subject, self._changes = workers, subject, changes
        self.description = subject.description._replace(concurrent=True)

    @property
    def _key(self) -> VariantKey:
        return self._changes, self._subject.examined

    def parts(self, dims: int) -> object:
        known = self._subject.examined.parts
        if dims not in known:
            known[dims] = self._workers.host().parts(self._key, dims)
        return known[dims]

    def batch(self, dims: int, lanes: int) -> object:
        self.parts(dims)
        return self._workers.host().batch(self._key, dims, lanes)

    def parts_for(self, shapes: Iterable[Iterable[int]]) -> object:
        known, shapes = self._subject.examined.fits, Packing(shapes).shapes
        if shapes not in known:
            known[shapes] = self._workers.host().fit(self._key, shapes)
        return known[shapes].parts

    def batch_for(self, shapes: Iterable[Iterable[int]]) -> object:
        self.parts_for(shapes)
        return self._workers.host().batch_for(self._key, Packing(shapes).shapes)

    def runner(self) -> Runner:
        return self._subject.runner()

    def with_value(self, key: str, value: float) -> "SharedSubject":
        return self._changed((key, value))

    def in_float64(self) -> "SharedSubject | None":
        return None if self._subject.is_float64 else self._changed(None)

    def _changed(self, change: Change) -> "SharedSubject":
        variant = self._subject.variant(change)
        if variant.examined.description is None:
            variant.learn(self._workers.host().examine(self._key, change))
        return SharedSubject(self._workers, variant, (*self._changes, change))


class _Worker:
    """A `Host` in another process."""

    def __init__(self, host: Host, others: list["_Worker"]) -> None:
        self.connection = _native.Connection()
        # Batches that the worker may drop, which it is told with the next request.
        self.finished: list[int] = []
        self._numbers, self._is_killed = count(), False
        try:
            self._process = fork()
        except InputError:
            os.close(self.connection.worker_fd)
            raise
        if self._process == 0:
            serve(
                host,
                self.connection.worker_fd,
                [worker.connection.parent_fd for worker in (self, *others)],
            )
        os.close(self.connection.worker_fd)

    def examine(self, key: VariantKey, change: Change) -> Any:
        return self._ask("examine", key, change)

    def parts(self, key: VariantKey, dims: int) -> Any:
        return self._ask("parts", key, dims)

    def batch(self, key: VariantKey, dims: int, lanes: int) -> "_RemoteBatch":
        return self._new_batch("batch", key, dims, lanes)

    def fit(self, key: VariantKey, shapes: Shapes) -> Any:
        return self._ask("fit", key, shapes)

    def batch_for(self, key: VariantKey, shapes: Shapes) -> "_RemoteBatch":
        return self._new_batch("batch_for", key, shapes)

    def _new_batch(self, method: str, *arguments: object) -> "_RemoteBatch":
        number = next(self._numbers)
        self._ask(method, number, *arguments)
        return _RemoteBatch(self, number)

    def _ask(self, method: str, *arguments: object) -> object:
        finished = [self.finished.pop() for _ in range(len(self.finished))]
        return self.unpack(self.connection.request(pickle.dumps((method, finished, *arguments))))

    def unpack(self, reply: bytes) -> object:
        if not reply and self._is_killed:
            raise KeyboardInterrupt
        if not reply:
            raise InputError("the optimizer's process died; with threads=1 it runs in this one")
        answer = pickle.loads(reply)
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def kill(self) -> None:
        if not self._is_killed:
            self._is_killed = True
            with suppress(ProcessLookupError):
                os.kill(self._process, signal.SIGKILL)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            os.waitpid(self._process, 0)


class _RemoteBatch:
    """Identifies a batch in a worker, so that the native module can step it over the socket."""

    def __init__(self, worker: _Worker, number: int) -> None:
        self._worker, self.connection, self.number = worker, worker.connection, number
        self.fail = worker.unpack

    def __del__(self) -> None:
        self._worker.finished.append(self.number)
