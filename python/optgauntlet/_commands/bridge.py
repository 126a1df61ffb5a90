"""Calls the native command line, with Python's optimizers among those that it can name."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from .. import _native
from .._networks.network import Network
from .._runners.runner import Runner
from .._subject.subject import Subject
from .resolver import Resolver


def arguments(command: str, operands: Sequence[object], options: Mapping[str, object]) -> list[str]:
    """`budget=5, find="stall"` as `--budget=5 --find=stall`. A list repeats its flag."""
    flags = []
    for key, given in options.items():
        flag = "--" + key.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                flags.append(flag if value is True else f"{flag}={value}")
    return [*command.split(), *flags, "--", *map(str, operands)]


def execute(
    command_line: Sequence[str], given: Sequence[Subject | Runner | Network] = ()
) -> _native.Output:
    forks = "--threads=1" not in command_line
    with Resolver(given, forks=forks) as resolve, _stop_on_interrupt(resolve.interrupt) as stop:
        return _native.execute(command_line, resolve, stop)


@contextmanager
def _stop_on_interrupt(also: Callable[[], None]) -> Iterator[_native.Stop]:
    """No signal handler runs while the main thread is in native code, so a thread listens."""
    stop = _native.Stop()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def listen() -> None:
        while signals := receiver.recv(64):
            if signal.SIGINT in signals:
                stop.set()
                also()

    receiver, sender = socket.socketpair()
    with receiver, sender:
        sender.setblocking(False)
        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        previous = signal.set_wakeup_fd(sender.fileno())
        try:
            yield stop
        finally:
            signal.set_wakeup_fd(previous)
            sender.shutdown(socket.SHUT_WR)
            listener.join()
