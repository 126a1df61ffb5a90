"""The released commands' flags and JSON fields, which must keep working.

`released_commands.toml` was recorded from commit 8818261. An example may be changed so that it
still reaches its fields, but no flag or field may be removed.
"""

import json
import shlex
import tomllib
from pathlib import Path

import pytest
from command_line import execute, fields_of, help_of

from optgauntlet import _native

RELEASED = tomllib.loads(Path(__file__).with_name("released_commands.toml").read_text())
COMMANDS = RELEASED["commands"]


def is_accepted(command, flag):
    return not help_of(*command.split(), flag).startswith("error:")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_released_flag_is_accepted(command):
    flags = [*RELEASED["common_flags"], *COMMANDS[command]["flags"]]
    assert [flag for flag in flags if not is_accepted(command, flag)] == []
    assert not is_accepted(command, "--no-such-flag")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_released_field_is_printed(command):
    released, printed = COMMANDS[command], set()
    for example in released.get("first", []):
        _native.save(execute(*shlex.split(example)).files)
    for example in released["examples"]:
        printed.update(fields_of(json.loads(execute(*shlex.split(f"{command} {example}")).json)))
    assert [field for field in released["fields"] if field not in printed] == []
