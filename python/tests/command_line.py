"""Reads the flags and the JSON fields of the native commands."""

import re

import pytest

from optgauntlet import InputError, _native


def execute(*arguments):
    return _native.execute(arguments, lambda name: None, _native.Stop())


def help_of(*arguments):
    """The help, or the usage error if the arguments before `--help` are refused."""
    with pytest.raises(InputError) as raised:
        execute(*arguments, "--help")
    return str(raised.value)


def flags_of(command):
    return set(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", help_of(command), re.MULTILINE))


def fields_of(value, path=""):
    """The path of every field, as in `findings[].counterexample.links`."""
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            field = f"{path}.{key}".removeprefix(".")
            yield field
            yield from fields_of(item, field)
