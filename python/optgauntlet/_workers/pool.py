"""Gives each of the engine's threads a forked process, since threads would share one core.

A worker has its own copy of the optimizer, so nothing of the user's is pickled or imported again.
"""

import os
import pickle
import threading
import weakref
from collections.abc import Iterable
from functools import partial
from itertools import count
from typing import Any

from .. import _native
from .._errors import Aborted
from .._formats import Packing, Shapes
from .._runners.runner import Runner
from .._subject.subject import Change, Subject
from .fork_server import ForkServer
from .host import Host, VariantKey
from .lifetime import ending, was_killed
from .server import serve


class Workers:
    """Answers for a subject and its variants: here on the main thread, else in a worker."""

    def __init__(self, subject: Subject) -> None:
        self._host = Host(subject)
        self._workers: dict[int, _Worker] = {}
        self.subject = SharedSubject(self, subject, ())
        # Last, so that the workers inherit what examining the subject has imported.
        self._server = ForkServer(partial(serve, self._host))

    def host(self) -> "Host | _Worker":
        thread = threading.get_ident()
        if thread == threading.main_thread().ident:
            return self._host
        if thread not in self._workers:
            self._workers[thread] = _Worker(self._server)
        return self._workers[thread]

    def kill(self) -> None:
        self._server.stop()

    def close(self) -> None:
        self._server.close()
        self._workers.clear()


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

    def __init__(self, server: ForkServer) -> None:
        self.connection = _native.Connection()
        # Batches that the worker may drop, which it is told with the next request.
        self._finished: list[weakref.ref[_RemoteBatch]] = []
        self._batches: dict[weakref.ref[_RemoteBatch], int] = {}
        self._numbers, self._server = count(), server
        self._death: str | None = None
        try:
            self._process = server.start(self.connection.worker_fd)
        finally:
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
        batch = _RemoteBatch(self, number)
        # Not `__del__`, since Python discards a Ctrl-C that arrives while that runs.
        self._batches[weakref.ref(batch, self._finished.append)] = number
        return batch

    def _ask(self, method: str, *arguments: object) -> object:
        finished = [self._batches.pop(self._finished.pop()) for _ in range(len(self._finished))]
        return self.unpack(self.connection.request(pickle.dumps((method, finished, *arguments))))

    def unpack(self, reply: bytes) -> object:
        if not reply:
            self._death = self._death or _cause_of_death(self._server.end(self._process))
            raise Aborted(self._death)
        answer = pickle.loads(reply)
        if isinstance(answer, BaseException):
            raise answer
        return answer


def _cause_of_death(code: int) -> str:
    advice = "memory may have run out" if was_killed(code) else "with threads=1 it runs in this one"
    return f"the optimizer's process ended with {ending(code)}; {advice}"


class _RemoteBatch:
    """Identifies a batch in a worker, so that the native module can step it over the socket."""

    def __init__(self, worker: _Worker, number: int) -> None:
        self.connection, self.number = worker.connection, number
        self.fail = worker.unpack
