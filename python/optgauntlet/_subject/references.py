"""Finds what a function refers to outside itself."""

import dis
import importlib
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any


def closure_of(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            values[name] = cell.cell_contents
    return values


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and all that is defined in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def globals_read(function: FunctionType) -> list[list[str]]:
    """Each global that it reads, with the attributes taken from it: `["config", "limit"]`."""
    paths: list[list[str]] = []
    for code in codes_in(function.__code__):
        path: list[str] = []
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                paths.append(path := [instruction.argval])
            elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                path.append(instruction.argval)
            elif instruction.opname != "EXTENDED_ARG":
                path = []
    return paths


def modules_imported(function: FunctionType) -> Iterator[ModuleType | None]:
    """What the `import` statements in its body give, or `None` for one that fails."""
    for code in codes_in(function.__code__):
        arguments: list[Any] = []
        for instruction in dis.get_instructions(code):
            if instruction.opname == "IMPORT_NAME":
                level, members = arguments[-2:]
                name, scope = instruction.argval, function.__globals__
                try:
                    yield importlib.__import__(name, scope, None, members or (), level)
                except ImportError:
                    yield None
            elif instruction.opname != "EXTENDED_ARG":
                arguments.append(instruction.argval)
