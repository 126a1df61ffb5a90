"""The life of a worker process, whether it was forked or is a fresh interpreter."""

import faulthandler
import gc
import logging
import os
import pickle
import sys
import traceback
import warnings
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from .._errors import Aborted, InputError, headline, reason_to_abort
from .._subject.setup import Setup
from .._workers.lifetime import become_worker
from .playback import Player
from .progress import Progress


def serve(end: int, file: int, parent: int, setup: Setup | None = None) -> NoReturn:
    """Answers until the socket is closed, and never returns into the caller's program."""
    status = 1
    try:
        if setup is None:
            become_worker(parent)
        _detach()
        server, connection = _Server(Progress(file), setup), Connection(end)
        while True:
            connection.send(server.answer(*connection.recv()))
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


class _Server:
    def __init__(self, progress: Progress, inherited: Setup | None) -> None:
        self._progress, self._inherited = progress, inherited
        self._session = ExitStack()

    def answer(self, method: str, *arguments: Any) -> object:
        self._progress.begin()
        try:
            if method == "load":
                self._load(*arguments)
                return None
            return getattr(self._player, method)(*arguments)
        except InputError as error:
            return InputError(str(error))
        except Aborted as error:
            return error
        except Exception as error:
            if reason := reason_to_abort(error):
                return Aborted(reason)
            if method == "load":
                return InputError(f"cannot load the optimizer in a worker: {headline(error)}")
            return InputError(f"cannot carry out a scenario:\n{traceback.format_exc().rstrip()}")

    def _load(self, packed: bytes, path: list[str], folder: str, variables: dict[str, str]) -> None:
        setup = self._inherited
        if setup is None:
            sys.path[:] = path
            sys.path_importer_cache.clear()
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(variables)
            setup = pickle.loads(packed)
        else:
            # Collections would visit, and so copy, the pages that it shares with its parent.
            gc.freeze()
        self._session.close()
        self._player = Player(setup, self._progress)
        self._session.enter_context(self._player.adapter.session())
