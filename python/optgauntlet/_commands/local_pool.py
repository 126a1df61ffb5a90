"""The default executor: processes on this machine, which end with the call that made them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import loky

from .._workers.lifetime import become_worker

T = TypeVar("T")

# In a worker.
_is_interrupted = threading.Event()


class LocalPool(Executor):
    """Unlike the standard pool, loky neither forks torch's threads nor reruns the user's script."""

    def __init__(self, workers: int) -> None:
        self._listening, self._interrupting = multiprocessing.Pipe(duplex=False)
        self._pool = loky.ProcessPoolExecutor(
            workers, initializer=_begin, initargs=(os.getpid(), self._listening)
        )

    def submit(self, work: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = self._pool.submit(_interruptibly, work, *arguments, **keywords)
        return future

    def interrupt(self) -> None:
        """Raises `KeyboardInterrupt` in all work, since a notebook signals this process only."""
        self._interrupting.send(None)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(kill_workers=True)
        self._listening.close()
        self._interrupting.close()


def _begin(parent: int, listening: Connection) -> None:
    def listen() -> None:
        # The message stays in the pipe for the other workers.
        with suppress(OSError):
            listening.poll(None)
        _is_interrupted.set()
        signal.raise_signal(signal.SIGINT)

    become_worker(parent)
    threading.Thread(target=listen, daemon=True).start()


def _interruptibly(work: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    def interrupt_once(*_: object) -> None:
        # A terminal's signal and the parent's both arrive, and the second must not stop the saving.
        signal.signal(signal.SIGINT, lambda *_: None)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt_once)
    try:
        if _is_interrupted.is_set():
            raise KeyboardInterrupt
        return work(*arguments, **keywords)
    finally:
        signal.signal(signal.SIGINT, lambda *_: None)
