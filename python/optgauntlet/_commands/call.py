"""Turns the arguments of an API function into a command, and runs it."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from .. import _native
from .._errors import InputError
from .._networks.network import Network, listed
from .._runners.runner import Runner
from .._subject import names
from .._subject.setup import Setup
from .._subject.subject import Subject
from .bridge import arguments, execute
from .database_guard import guarded

Operand = Subject | str
"""An optimizer that lives in Python, or the name of a built-in one."""

_Operand = TypeVar("_Operand", bound=Subject | Runner | str)

_SETUP_OPTIONS = ("values", "dtype", "layout", "name", "batched")
# The commands that open a database, and whether they write to it. `merge` is given only sources
# that this package has just made, which no other connection can have open.
_WRITES_DATABASE = {"bench": True, "merge": True, "query": False}


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that describe the optimizer, and those of the command."""
    of_setup = {key: options[key] for key in _SETUP_OPTIONS if options.get(key) is not None}
    return of_setup, {key: value for key, value in options.items() if key not in _SETUP_OPTIONS}


def operand(optimizer: object, of_setup: Mapping[str, Any]) -> Operand:
    setup = _setup_or_built_in(optimizer, of_setup)
    return setup if isinstance(setup, str) else Subject(setup)


def runner_operand(optimizer: object, of_setup: Mapping[str, Any]) -> Runner | str:
    """For commands that only run scenarios, which must survive an optimizer that cannot step."""
    setup = _setup_or_built_in(optimizer, of_setup)
    return setup if isinstance(setup, str) else Runner(setup)


def _setup_or_built_in(optimizer: object, of_setup: Mapping[str, Any]) -> Setup | str:
    setup = optimizer if isinstance(optimizer, Setup) else Setup(optimizer)
    values = {**setup.values, **of_setup.get("values", {})}
    setup = replace(setup, **{**of_setup, "values": values})
    text = setup.optimizer
    if not isinstance(text, str) or names.is_importable(text):
        return setup
    if setup.dtype not in (None, "float64") or setup.layout or setup.name:
        raise InputError(
            f"`{text}` is not a Python optimizer, so it takes no dtype, layout or name; "
            "built-in rules compute in float64, and torch's are named like torch.optim.Adam"
        )
    added = names.spell("", values)
    return text + (added.replace(":", ",", 1) if ":" in text else added)


def distinct(operands: Sequence[_Operand]) -> list[_Operand]:
    """Numbers the Python optimizers that would otherwise share a name, as two lambdas do."""
    identities: dict[str, str] = {}

    def unique(subject: Subject | Runner) -> Subject | Runner:
        named, copies = subject, 1
        while identities.setdefault(named.name, named.identity) != named.identity:
            copies += 1
            named = subject.renamed(f"{subject.base_name}_{copies}")
        return named

    return [
        cast(_Operand, unique(each)) if isinstance(each, Subject | Runner) else each
        for each in operands
    ]


def database_of(options: Mapping[str, Any]) -> Path:
    if options.get("db") is not None:
        return Path(str(options["db"]))
    out = options.get("out")
    return Path("optgauntlet-bench" if out is None else str(out), "experiments.db")


def call(command: str, operands: Sequence[object], options: Mapping[str, Any]) -> _native.Output:
    given = (*operands, *options.values(), *listed(options.get("network")))
    in_python = [each for each in given if isinstance(each, Subject | Runner | Network)]
    writes = _WRITES_DATABASE.get(command)
    with nullcontext() if writes is None else guarded(database_of(options), writes):
        return execute(arguments(command, operands, options), in_python)
