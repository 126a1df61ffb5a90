"""Turns the arguments of an API function into a command, and runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .. import _native
from .._errors import InputError
from .._subject import names
from .._subject.setup import Setup
from .._subject.subject import Subject
from .bridge import arguments, execute

Operand = Subject | str
"""An optimizer that lives in Python, or the name of a built-in one."""

_SETUP_OPTIONS = ("values", "dtype", "layout", "name", "batched")


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that describe the optimizer, and those of the command."""
    of_setup = {key: options[key] for key in _SETUP_OPTIONS if options.get(key) is not None}
    return of_setup, {key: value for key, value in options.items() if key not in _SETUP_OPTIONS}


def operand(optimizer: object, of_setup: Mapping[str, Any]) -> Operand:
    setup = optimizer if isinstance(optimizer, Setup) else Setup(optimizer)
    values = {**setup.values, **of_setup.get("values", {})}
    setup = replace(setup, **{**of_setup, "values": values})
    text = setup.optimizer
    if not isinstance(text, str) or names.is_importable(text):
        return Subject(setup)
    if setup.dtype not in (None, "float64") or setup.layout or setup.name:
        raise InputError(
            f"`{text}` is not a Python optimizer, so it takes no dtype, layout or name; "
            "built-in rules compute in float64, and torch's are named like torch.optim.Adam"
        )
    added = names.spell("", values)
    return text + (added.replace(":", ",", 1) if ":" in text else added)


def distinct(operands: Sequence[Operand]) -> list[Operand]:
    """Numbers the Python optimizers that would otherwise share a name, as two lambdas do."""
    identities: dict[str, str] = {}

    def unique(subject: Subject) -> Subject:
        named, copies = subject, 1
        while identities.setdefault(named.name, named.identity) != named.identity:
            copies += 1
            named = subject.renamed(f"{subject.base_name}_{copies}")
        return named

    return [unique(each) if isinstance(each, Subject) else each for each in operands]


def call(command: str, operands: Sequence[object], options: Mapping[str, Any]) -> _native.Output:
    subjects = [each for each in (*operands, *options.values()) if isinstance(each, Subject)]
    return execute(arguments(command, operands, options), subjects)
