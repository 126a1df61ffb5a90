"""Ties a worker of any kind to its parent, and says how one ended."""

import ctypes
import os
import signal
import sys
import threading
import time
from typing import NoReturn

_PR_SET_PDEATHSIG = 1


def become_worker(parent: int) -> None:
    """Linux takes for the parent the thread that started this process, so that must outlive it."""
    # Ctrl-C reaches every process of a terminal. The parent handles it and kills the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    if sys.platform != "win32":
        _die_with(parent)


def _die_with(parent: int) -> None:
    def watch() -> NoReturn:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if sys.platform == "linux":
        # Unlike a thread, the kernel can end a worker that hangs while it holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    else:
        threading.Thread(target=watch, daemon=True).start()
    if os.getppid() != parent:
        os._exit(1)


def end(child: int) -> int:
    """Kills a forked process if it lives, and returns its exit code."""
    os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def ending(code: int) -> str:
    if code >= 0:
        return f"exit status {code}"
    return f"signal {next((each.name for each in signal.Signals if each == -code), -code)}"


def was_killed(code: int) -> bool:
    """Whether a user or the system ended it, which says nothing about the optimizer's code."""
    return -code in (signal.SIGKILL, signal.SIGTERM)
