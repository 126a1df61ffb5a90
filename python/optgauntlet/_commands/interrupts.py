"""Passes Ctrl-C on to a native command."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .. import _native


@contextmanager
def stop_on_interrupt(also: Callable[[], None]) -> Iterator[_native.Stop]:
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
