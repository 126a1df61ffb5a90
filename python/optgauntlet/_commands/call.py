"""Turns the arguments of an API function into a request, and sends it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._errors import InputError
from .._networks.network import Network, listed
from .._subject import names
from .._subject.setup import Setup
from .._subject.subject import Subject
from .host import Files, Host
from .interrupts import stop_on_interrupt

Operand = Subject | str
"""An optimizer that lives in Python, or the name of a built-in one."""

_SETUP_OPTIONS = ("values", "dtype", "layout", "name", "batched")


class Outcome(NamedTuple):
    """What came of a command. `files` are those of a check or a report, without scripts."""

    json: str
    text: str
    files: Files
    gate_failed: bool


class Interrupted(KeyboardInterrupt):
    """Carries what a command had found, from whichever process ran it."""

    def __init__(self, partial: Outcome) -> None:
        super().__init__(partial)
        self.partial = partial


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that describe the optimizer, and those of the command."""
    of_setup = {key: options[key] for key in _SETUP_OPTIONS if options.get(key) is not None}
    return of_setup, {key: value for key, value in options.items() if key not in _SETUP_OPTIONS}


def operand(optimizer: object, of_setup: Mapping[str, Any], supervised: bool = False) -> Operand:
    """A command that only runs scenarios takes it `supervised`, and so survives a hang."""
    setup = _setup_or_built_in(optimizer, of_setup)
    return setup if isinstance(setup, str) else Subject(setup, supervised)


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


def call(command: str, operands: Sequence[object], options: Mapping[str, Any]) -> Outcome:
    """Runs a command, which saves whatever its options ask for."""
    given = (*operands, *options.values(), *listed(options.get("network")))
    in_python = [each for each in given if isinstance(each, Subject | Network)]
    named = [_name(each) for each in operands]
    typed = {key: _typed(value) for key, value in options.items() if value is not None}
    host = Host(in_python, forks=options.get("threads") != 1)
    try:
        with host, stop_on_interrupt(host.interrupt) as stop:
            return Outcome(*_native.execute(command, named, typed, host, stop))
    except KeyboardInterrupt:
        if host.partial:
            raise Interrupted(Outcome(*host.partial)) from None
        raise


def _name(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _typed(value: Any) -> "_native.Given":
    """An optimizer or a network goes by its name, which the host knows."""
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return [f"{key}={_typed(each)}" for key, each in value.items()]
    if getattr(value, "shape", None) == ():
        item: _native.Given = value.item()
        # As it prints, so that a float32 0.001 is 0.001.
        return float(str(value)) if isinstance(value, np.floating) else item
    return [_typed(each) for each in value] if isinstance(value, Iterable) else _name(value)
