"""A defect as a script that needs only the optimizer's own packages."""

import json
import textwrap
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from .._errors import InputError
from .._subject.subject import Subject
from .assembly import assembled
from .driving import helpers_of
from .evidence import Evidence
from .formulas import plain
from .loops import Loop, indented
from .maker import Maker
from .numpy_loop import NumpyLoop
from .optax_loop import OptaxLoop
from .scenario import NOISE, Scenario
from .script import ENDING, built_in_error
from .torch_loop import TorchLoop

_TITLE = '"""A defect found by optgauntlet."""\n'

_LOOPS: dict[str, type[Loop]] = {"torch": TorchLoop, "optax": OptaxLoop, "numpy": NumpyLoop}
_STANDARD = {"random": "import random", "traceback": "import traceback"}
_WARNINGS = {
    "hung": "If the failure is reproduced, this script now hangs.",
    "died": "If the failure is reproduced, this process now ends without another word.",
}
_WIDTH = 98


def read_defect(path: Path) -> dict[str, Any] | None:
    """`None` if it is not a defect's file."""
    try:
        fields = json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) and fields.get("kind") == "scenario" else None


class DefectScripts:
    """Writes the scripts of one optimizer's defects, each only once."""

    def __init__(self, optimizer: Subject | str) -> None:
        self._optimizer = optimizer
        self._written: dict[str, str] = {}

    def script(self, fields: Mapping[str, Any]) -> str:
        optimizer, document = self._optimizer, json.dumps(fields, sort_keys=True)
        if isinstance(optimizer, str):
            raise built_in_error(optimizer)
        if document not in self._written:
            with closing(optimizer.supervised()) as subject:
                self._written[document] = _script(fields, subject)
        return self._written[document]


def _script(fields: Mapping[str, Any], subject: Subject) -> str:
    try:
        given = {name: fields[name] for name in ("scenario", "twin") if fields.get(name)}
        scenarios = {name: Scenario.read(each) for name, each in given.items()}
        evidence = Evidence.read(fields["evidence"], scenarios)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"cannot read the defect: {type(error).__name__}: {error}") from error
    tried = [
        _before_its_last_step(each) if evidence.stop == "hung" else each for each in given.values()
    ]
    maker = Maker(subject, tried)
    kind = _LOOPS[maker.framework]

    blocks = []
    for name, scenario in scenarios.items():
        loop = kind(maker, scenario, evidence.watched(scenario))
        lines = indented([*loop.lines(), *evidence.result(loop)])
        blocks.append("\n".join([*loop.decorators, f"def {name}():", *map(str.rstrip, lines)]))
    ending = ["try:", *indented(evidence.verdict(kind.arrays)), "except Exception:"]
    ending += indented(["traceback.print_exc()", "failed = True"])
    if evidence.stop in _WARNINGS:
        ending.insert(0, f'print("{_WARNINGS[evidence.stop]}", flush=True)')
    blocks.append("\n".join([*ending, ENDING]))

    helpers = {**_STANDARD, "noise": NOISE.format(arrays=kind.arrays), **kind.helpers}
    if maker.framework != "numpy":
        helpers = helpers_of(maker.framework) | helpers
    code = assembled("\n\n\n".join(blocks), helpers, maker.source, maker.verbatim)
    versions = maker.recipe.versions()
    notes = [
        f"{fields.get('key', 'defect')}: {fields.get('summary', '')}",
        f"Seen with {versions}.",
    ]
    wrapped = (line for note in notes for line in textwrap.wrap(plain(note), _WIDTH))
    comments = "".join(f"# {line}\n" for line in wrapped)
    return f"{_TITLE}\n{comments}\n{code}"


def _before_its_last_step(scenario: Mapping[str, Any]) -> Mapping[str, Any]:
    """A shrunk scenario hangs at its very end, and waiting for that again would show nothing."""
    *links, last = scenario["links"] or [None]
    if last and last["steps"] > 1:
        links.append({**last, "steps": last["steps"] - 1})
    return {**scenario, "links": links}
