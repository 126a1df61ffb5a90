"""The `optgauntlet` command, which also knows optimizers by their dotted Python names."""

import gc
import os
import signal
import sys
import traceback
from contextlib import redirect_stdout

from . import _native
from ._commands.host import Host
from ._errors import InputError, aborts_as_input_errors, headline


def main() -> int:
    """Python's status for an uncaught exception is 1, which here means that a gate failed."""
    try:
        return _run()
    except (SystemExit, KeyboardInterrupt):
        raise
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except BaseException as error:
        traceback.print_exc()
        print(f"error: the analysis did not finish: {headline(error)}", file=sys.stderr)
    return 2


def _run() -> int:
    # Files are replaced in one step, so ending at once loses nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # At the usual threshold, importing torch sets off many slow collections of garbage.
    gc.set_threshold(10_000)
    # Last, so that a file in this folder cannot stand in for an installed package.
    sys.path.append(os.getcwd())
    # What an optimizer prints must not land inside the JSON.
    with aborts_as_input_errors(), redirect_stdout(sys.stderr), Host() as host:
        return _native.main(sys.argv[1:], host)


if __name__ == "__main__":
    sys.exit(main())
