"""The life of a worker, whether it was forked or is a new interpreter.

`connection.rs` is the other end of its socket, and describes the messages.
"""

import faulthandler
import logging
import os
import pickle
import socket
import struct
import sys
import warnings
from contextlib import ExitStack
from typing import Any, NamedTuple, NoReturn

from .._errors import Aborted, Breakdown, InputError, Relayed, describe, reason_to_abort
from . import heartbeat
from .failures import breakdown
from .lifetime import become_worker
from .messages import Run, answer

_HEADER = struct.Struct("<cqQQ")
_PICKLE, _NUMBERS, _EVALUATE, _BEAT = b"p", b"n", b"e", b"b"


class Opened(NamedTuple):
    """Stands for a run that stays in the worker."""

    number: int


def serve(subject: object, end: int, parent: int | None = None) -> NoReturn:
    """Answers until the socket is closed, and never returns into the caller's program."""
    status = 1
    try:
        if parent:
            become_worker(parent)
        _detach()
        server = _Server(socket.socket(fileno=end))
        if subject:
            server.adopt(subject)
        while True:
            server.answer()
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    finally:
        os._exit(status & 0xFF)


def _detach() -> None:
    """Keeps what the optimizer prints, warns or dumps from the user's terminal and folder."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", errors="replace")
    logging.disable()
    warnings.simplefilter("ignore")


def _for_parent(error: BaseException, is_watched: bool) -> BaseException:
    """Where the optimizer is watched, whatever it does is a result, and an exit is carried out."""
    if is_watched and isinstance(error, SystemExit):
        raise error
    if reason := reason_to_abort(error):
        return Aborted(reason)
    if isinstance(error, InputError):
        return Aborted(str(error)) if is_watched else InputError(str(error))
    if not isinstance(error, Exception):
        return Breakdown("raised", type(error).__name__) if is_watched else error
    return breakdown(error) if is_watched else Relayed(describe(error))


class _Server:
    def __init__(self, end: socket.socket) -> None:
        self._socket, self._reader = end, end.makefile("rb", 1 << 16)
        self._session = ExitStack()
        # Each with whether it is watched.
        self._runs: dict[int, tuple[Run, bool]] = {}
        self._is_answering = False
        heartbeat.beat = lambda: self._send(_BEAT, "", b"")

    def adopt(self, subject: Any) -> None:
        self._session.close()
        self._subject = subject
        self._session.enter_context(subject.bare.session())

    def answer(self) -> None:
        tag, number, text, body = self._receive()
        is_watched = False
        try:
            if tag == _NUMBERS:
                (run, is_watched), self._is_answering = self._runs[number], True
                text, reply = answer(run, text, body, self._evaluate)
            else:
                method, is_watched, finished, arguments = pickle.loads(body)
                for each in finished:
                    del self._runs[each]
                reply = pickle.dumps(getattr(self, method)(is_watched, *arguments))
        except BaseException as error:
            tag, reply = _PICKLE, pickle.dumps(_for_parent(error, is_watched))
        self._is_answering = False
        self._send(tag, text, reply)

    def call(self, is_watched: bool, *request: object) -> object:
        result, findings = self._subject.serve(*request)
        if isinstance(result, Run):
            self._runs[id(result)], result = (result, is_watched), Opened(id(result))
        return result, findings

    def load(
        self, _: bool, packed: bytes, path: list[str], folder: str, variables: dict[str, str]
    ) -> str:
        """Returns the digest of the code that it has loaded."""
        sys.path[:] = path
        sys.path_importer_cache.clear()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        self.adopt(pickle.loads(packed)())
        self._subject.bare.suit_worker()
        return str(self._subject.definition().digest)

    def _evaluate(self, points: bytes) -> bytearray:
        if not self._is_answering:
            raise RuntimeError("a closure can only be called during its own step")
        self._send(_EVALUATE, "", points)
        return self._receive()[3]

    def _send(self, tag: bytes, text: str, body: bytes) -> None:
        words = text.encode()
        self._socket.sendall(_HEADER.pack(tag, 0, len(words), len(body)) + words + body)

    def _receive(self) -> tuple[bytes, int, str, bytearray]:
        tag, number, words, size = _HEADER.unpack(self._reader.read(_HEADER.size))
        text, body = self._reader.read(words).decode(), bytearray(size)
        if self._reader.readinto(body) < size:
            raise EOFError
        return tag, number, text, body
