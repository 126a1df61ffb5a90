"""A process that is forked once, on the main thread, and forks a worker whenever it is asked.

The engine's threads need workers while others of them run, and a fork of a process that is busy
on several threads may inherit a lock that is never released. The server has only one thread.
"""

import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import NoReturn

from .._errors import Aborted, InputError
from . import lifetime
from .forking import fork


class ForkServer:
    """Each worker calls `serve` with its end of a socket. Any thread may call the methods."""

    def __init__(self, serve: Callable[[int], NoReturn]) -> None:
        self._socket, theirs = socket.socketpair()
        # Sockets take over any default timeout, which makes them non-blocking.
        self._socket.setblocking(True)
        theirs.setblocking(True)
        self._lock = threading.Lock()
        with theirs:
            self._process = fork()
            if not self._process:
                self._socket.close()
                _answer(Connection(theirs.detach()), serve)
        self._connection = Connection(os.dup(self._socket.fileno()))

    def start(self, end: int) -> Callable[[], int]:
        """Starts a worker on a copy of this descriptor. What it returns kills that worker."""
        return partial(self._ask, self._ask(None, end))

    def close(self) -> None:
        # Unlike closing, this works even if another fork holds a copy of the socket.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with suppress(ChildProcessError):
            os.waitpid(self._process, 0)
        self._connection.close()
        self._socket.close()

    def _ask(self, worker: int | None, end: int | None = None) -> int:
        try:
            with self._lock:
                self._connection.send(worker)
                if end is not None:
                    send_handle(self._connection, end, self._process)
                answer: int | InputError = self._connection.recv()
        except (EOFError, OSError, RuntimeError):
            raise Aborted("the process that starts the workers was killed") from None
        if isinstance(answer, InputError):
            raise Aborted(str(answer))
        return answer


def _answer(connection: Connection, serve: Callable[[int], NoReturn]) -> NoReturn:
    """Never returns into the caller's program, and leaves no worker behind."""
    workers: set[int] = set()
    try:
        # The caller's own handler might reap the workers.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        while True:
            if (worker := connection.recv()) is not None:
                workers.discard(worker)
                connection.send(lifetime.end(worker))
                continue
            end = recv_handle(connection)
            try:
                worker = fork()
            except InputError as error:
                connection.send(error)
            else:
                if not worker:
                    workers.clear()
                    connection.close()
                    serve(end)
                workers.add(worker)
                connection.send(worker)
            os.close(end)
    finally:
        with suppress(OSError):
            for worker in workers:
                lifetime.end(worker)
        os._exit(0)
