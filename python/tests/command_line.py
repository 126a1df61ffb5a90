"""Runs the `optgauntlet` program, and reads its flags."""

import re
import subprocess
import sys
from functools import cache


def command(line):
    """`line` is split at spaces."""
    program = [sys.executable, "-m", "optgauntlet", *line.split()]
    return subprocess.run(program, capture_output=True, text=True, timeout=300)


@cache
def help_of(name):
    shown = command(f"{name} --help")
    assert shown.returncode == 0, shown.stderr
    return shown.stdout


def flags_of(name):
    return set(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", help_of(name), re.MULTILINE))
