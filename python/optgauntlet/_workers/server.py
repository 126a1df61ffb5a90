"""The request loop of a forked worker. `connection.rs` is the other end of its socket."""

import os
import pickle
import socket
import struct
from typing import Any, NoReturn

import numpy as np

from .._adapters.batch import Batch
from .._errors import Aborted, InputError, Relayed, describe, reason_to_abort
from .._formats import Array
from .forking import flush
from .host import Host

_HEADER = struct.Struct("<Qc")
_PICKLE, _NUMBERS, _EVALUATE = b"p", b"n", b"e"
_STEP, _EVAL_POINTS, _FINITE_LANES, _STATE, _WRITE, _CHECKPOINT, _SET_RATE_FACTOR = range(7)


def serve(host: Host, end: int) -> NoReturn:
    """Answers until the socket is closed, and never returns into the caller's program."""
    try:
        server = _Server(host, socket.socket(fileno=end))
        with host.given.adapter.session():
            while True:
                server.answer()
    finally:
        os._exit(1)


def _for_parent(error: BaseException) -> BaseException:
    if reason := reason_to_abort(error):
        return Aborted(reason)
    if isinstance(error, InputError):
        return InputError(str(error))
    return Relayed(describe(error)) if isinstance(error, Exception) else error


class _Server:
    def __init__(self, host: Host, end: socket.socket) -> None:
        self._host, self._socket, self._reader = host, end, end.makefile("rb", 1 << 16)
        self._batches: dict[int, Batch] = {}
        self._stepping: Batch | None = None

    def answer(self) -> None:
        tag, body = self._receive()
        try:
            if tag == _NUMBERS:
                numbers = self._call_batch(np.frombuffer(body))
                reply = b"" if numbers is None else numbers.tobytes()
            else:
                reply = pickle.dumps(self._call_host(*pickle.loads(body)))
        except BaseException as error:
            tag, reply = _PICKLE, pickle.dumps(_for_parent(error))
        self._send(tag, reply)

    def _call_host(self, method: str, finished: list[int], *arguments: Any) -> object:
        flush()
        for number in finished:
            del self._batches[number]
        if method not in ("batch", "batch_for"):
            return getattr(self._host, method)(*arguments)
        self._batches[arguments[0]] = getattr(self._host, method)(*arguments[1:])
        return None

    def _call_batch(self, request: Array) -> Array | None:
        method, batch, numbers = request[0], self._batches[int(request[1])], request[2:]
        if method == _STEP:
            points, self._stepping = numbers.reshape(2, *batch.shape), batch
            try:
                return batch.step(points[0], points[1], self._oracle)
            finally:
                self._stepping = None
        if method == _EVAL_POINTS:
            return batch.eval_points(numbers.reshape(batch.shape))
        if method == _FINITE_LANES:
            return batch.finite_lanes()
        if method == _STATE:
            return batch.state()
        if method == _SET_RATE_FACTOR:
            return batch.set_rate_factor(float(numbers[0]))
        if method == _WRITE:
            batch.write(numbers.tolist())
        elif method == _CHECKPOINT:
            batch.checkpoint(int(numbers[0]))
        return None

    def _oracle(self, points: Array) -> tuple[Array, Array]:
        if self._stepping is None:
            raise RuntimeError("a closure can only be called during its own step")
        self._send(_EVALUATE, points.tobytes())
        answers = np.frombuffer(self._receive()[1]).reshape(-1, self._stepping.shape[1])
        return answers[0], answers[1:]

    def _send(self, tag: bytes, body: bytes) -> None:
        self._socket.sendall(_HEADER.pack(len(body), tag) + body)

    def _receive(self) -> tuple[bytes, bytearray]:
        size, tag = _HEADER.unpack(self._reader.read(_HEADER.size))
        return tag, bytearray(self._reader.read(size))
