"""The `optgauntlet` command, which also knows optimizers by their dotted Python names."""

import argparse
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from . import _native
from ._commands.call import call, operand, runner_operand
from ._commands.resolver import Resolver
from ._commands.saved_results import SavedResults
from ._errors import InputError, aborts_as_input_errors, headline
from ._formats import FORMATS, LAYOUTS
from ._scripts.defect import DefectScripts, read_defect
from ._scripts.findings import FindingScripts
from ._scripts.script import script
from ._subject import names

_ONLY_FOR_PYTHON = (
    "--dtype and --layout are for Python optimizers, such as torch.optim.Adam; "
    "built-in rules compute in float64"
)
_HELP = f"""
Optimizers in Python:
  Name one by its import path, as in torch.optim.AdamW:lr=1e-3 or my_module.make_optimizer.
  --dtype FORMAT   {", ".join(FORMATS)} [default: float32]
  --layout SHAPE   {", ".join(LAYOUTS)} [default: the first that it accepts]
  --network NAME   also takes the import path of an optgauntlet.Network
  optgauntlet script FILE --optimizer OPT   Print a counterexample or a defect as a script"""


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
    # Last, so that a file in this folder cannot stand in for an installed package.
    sys.path.append(os.getcwd())
    parser = argparse.ArgumentParser(prog="optgauntlet", add_help=False, allow_abbrev=False)
    parser.add_argument("--dtype", choices=FORMATS)
    parser.add_argument("--layout", choices=LAYOUTS)
    options, arguments = parser.parse_known_args()
    if arguments[:1] == ["script"]:
        return _print_script(arguments[1:], options)
    optimizers = (argument.removeprefix("--optimizer=") for argument in arguments)
    if (options.dtype or options.layout) and not any(map(names.is_importable, optimizers)):
        raise InputError(_ONLY_FOR_PYTHON)
    saved = SavedResults(_out(arguments)) if {"check", "certify"} & set(arguments) else None
    with _running_user_code():
        with Resolver((), options.dtype, options.layout) as resolve:
            status = _native.main(arguments, resolve)
        if saved and status in (0, 1):
            _save_scripts(saved, resolve)
    if arguments in (["-h"], ["--help"], ["help"]):
        print(_HELP)
    return status


@contextmanager
def _running_user_code() -> Iterator[None]:
    # What an optimizer prints must not land inside the JSON.
    with aborts_as_input_errors(), redirect_stdout(sys.stderr):
        yield


def _out(arguments: list[str]) -> Path | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    # A missing value is for the command to refuse.
    parser.add_argument("--out", type=Path, nargs="?")
    out: Path | None = parser.parse_known_args(arguments)[0].out
    return out


def _save_scripts(saved: SavedResults, resolve: Resolver) -> None:
    networks = resolve.network_names or None
    try:
        for name, findings in saved.new():
            FindingScripts(resolve.resolved(name) or name, networks).save_beside(findings)
    except (InputError, OSError) as error:
        raise InputError(f"cannot write the scripts: {error}") from error


def _print_script(arguments: list[str], options: argparse.Namespace) -> int:
    parser = argparse.ArgumentParser(
        prog="optgauntlet script", description="Print a counterexample or a defect as a script"
    )
    parser.add_argument("file", type=Path, help="a counterexample or a defect")
    parser.add_argument("--optimizer", required=True, help="its dotted Python name")
    parser.add_argument("--network", help="the import path of the Network that it was found on")
    given = parser.parse_args(arguments)
    with _running_user_code():
        if defect := read_defect(given.file):
            runner = runner_operand(given.optimizer, vars(options))
            # The replay refuses a bad file. Its verdict is not used, so any `like` will do.
            like = runner if defect.get("like") else None
            call("replay", [given.file], {"optimizer": runner, "like": like})
            text = DefectScripts(runner).script(defect)
        else:
            text = script(given.file, operand(given.optimizer, vars(options)), None, given.network)
    print(text, end="")
    return 0


if __name__ == "__main__":
    sys.exit(main())
