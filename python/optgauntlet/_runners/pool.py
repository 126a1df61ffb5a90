"""Spreads requests over workers, and replaces those that hang or die."""

import pickle
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, NamedTuple

from .._errors import Aborted, InputError
from .._subject.loading import bare_adapter, short_name
from .._subject.setup import Setup
from .._workers.forking import can_fork
from . import modules, progress
from .executor import executor_class
from .playback import Outcome
from .worker import Worker

# In seconds. Once an optimizer has hung, it is likely to do so in many scenarios.
TIME_LIMIT = 10.0
TIME_LIMIT_AFTER_A_HANG = 2.0
_TIME_TO_LOAD = 300.0
_POLL = 0.1


class Request(NamedTuple):
    # The name of one of `Player`'s methods, and its arguments.
    call: tuple[object, ...]
    # The most bytes that the parameters' rows can take.
    size: int = 0
    # Requests with the same key go to the same worker, which has compiled what they need.
    key: Hashable = None


class Answer(NamedTuple):
    value: Any
    rows: bytes


@dataclass
class _Watch:
    """A request that a worker is busy with, and for how long it has made no progress."""

    index: int | None
    mark: progress.Mark | None = None
    waited: float = 0.0


class Pool:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._adapter = setup, bare_adapter(setup)
        self._workers: list[Worker] = []
        self._busy: dict[Worker, _Watch] = {}
        self._keys: dict[Hashable, Worker] = {}
        self._has_hung = False

    def answers(self, requests: Sequence[Request], workers: int) -> list[Answer]:
        """A request during which the optimizer hung or died is answered by such an `Outcome`."""
        waiting = dict(enumerate(requests))
        answers: dict[int, Answer] = {}
        retried: set[int] = set()
        try:
            while len(answers) < len(requests):
                self._assign(waiting, max(workers, 1))
                for index, answer in self._collect():
                    if answer is not None:
                        answers[index] = answer
                    elif index in retried:
                        raise InputError("a worker was lost twice before it reached the optimizer")
                    else:
                        retried.add(index)
                        waiting[index] = requests[index]
        except BaseException:
            for worker in list(self._workers):
                self._discard(worker)
            raise
        return [answers[index] for index in range(len(requests))]

    def close(self) -> None:
        self._busy.clear()
        self._keys.clear()
        while self._workers:
            self._workers.pop().release()

    def _assign(self, waiting: dict[int, Request], most: int) -> None:
        usable = self._workers[:most]
        for worker in usable:
            if worker in self._busy:
                continue
            for index, request in waiting.items():
                if (holder := self._keys.get(request.key)) is worker or holder not in usable:
                    if request.key is not None:
                        self._keys[request.key] = worker
                    self._busy[worker] = _Watch(index)
                    worker.ask(waiting.pop(index).call, request.size)
                    break
        if len(usable) < most:
            unclaimed = sum(self._keys.get(each.key) not in usable for each in waiting.values())
            unclaimed -= sum(worker.is_loading for worker in usable)
            for _ in range(min(unclaimed, most - len(usable))):
                self._workers.append(self._start())
                self._busy[self._workers[-1]] = _Watch(None)

    def _start(self) -> Worker:
        if can_fork(self._adapter):
            executor_class(self._adapter).preload()
            return Worker.forked(self._setup)
        try:
            packed = modules.pickled(self._setup)
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            name = short_name(self._setup)
            raise InputError(f"cannot send {name} to another process: {error}") from error
        return Worker.fresh(packed)

    def _collect(self) -> list[tuple[int, Answer | None]]:
        """The requests that have ended. `None` if the worker was lost before one began."""
        began = time.monotonic()
        ready = wait([worker.connection for worker in self._busy], _POLL)
        # Time for which this process was suspended does not count.
        elapsed = min(time.monotonic() - began, 2 * _POLL)
        ended = []
        for worker, watch in list(self._busy.items()):
            if worker.connection in ready:
                answer = self._receive(worker)
            elif limit := self._limit_exceeded(worker, watch, elapsed):
                self._has_hung = True
                answer = self._lost(worker, "hung", f"no step ended within {limit:g} s")
            else:
                continue
            if watch.index is not None:
                ended.append((watch.index, answer))
        return ended

    def _receive(self, worker: Worker) -> Answer | None:
        try:
            value = worker.connection.recv()
        except (EOFError, OSError):
            return self._lost(worker, "died", worker.end())
        if isinstance(value, InputError | Aborted):
            raise value
        del self._busy[worker]
        worker.is_loading = False
        return Answer(value, progress.read_rows(worker.file))

    def _limit_exceeded(self, worker: Worker, watch: _Watch, elapsed: float) -> float | None:
        mark = progress.read_mark(worker.file)
        watch.waited = watch.waited + elapsed if mark == watch.mark else 0.0
        watch.mark = mark
        limit = mark.allowance * (TIME_LIMIT_AFTER_A_HANG if self._has_hung else TIME_LIMIT)
        if worker.is_loading:
            limit = _TIME_TO_LOAD
        return limit if watch.waited > limit else None

    def _lost(self, worker: Worker, kind: str, message: str) -> Answer | None:
        worker.end()
        mark, rows = progress.read_mark(worker.file), progress.read_rows(worker.file)
        self._discard(worker)
        if worker.is_loading:
            if kind == "died" and worker.give_up_xla_flags():
                return None
            cause = message if kind == "died" else f"it took over {_TIME_TO_LOAD:g} s"
            raise InputError(f"a worker could not load {short_name(self._setup)}: {cause}")
        if not mark.calls:
            return None
        if kind == "died" and worker.was_killed:
            raise Aborted(f"the optimizer's process ended with {message}; memory may have run out")
        stop = {"kind": kind, "step": mark.step, "during": mark.during, "message": message}
        return Answer(Outcome(stop | {"place": None, "deliberate": False}), rows)

    def _discard(self, worker: Worker) -> None:
        worker.close()
        self._workers.remove(worker)
        self._busy.pop(worker, None)
