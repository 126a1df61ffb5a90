"""Decides which of a result's files get a script beside them."""

import json
from collections.abc import Iterable
from pathlib import Path

from .. import _native
from .._commands.call import Operand
from .._networks.network import Networks
from .._runners.runner import Runner
from .._subject.subject import Subject
from .defect import DefectScripts, read_defect
from .script import script


def counterexample_script(
    file: Path, optimizer: Operand, expression: str | None, network: Networks | None
) -> str:
    """For the optimizer that it was found on, at the rate that a search on networks chose."""
    rate = json.loads(file.read_bytes()).get("facts", {}).get("lr")
    if isinstance(optimizer, Subject) and rate and "lr" in optimizer.loaded.values:
        optimizer = optimizer.with_value("lr", float(rate))
    return script(file, optimizer, expression, network)


class FindingScripts:
    """The scripts of one optimizer's defects and counterexamples."""

    def __init__(self, optimizer: Operand | Runner, network: Networks | None = None) -> None:
        self._optimizer, self._network = optimizer, network
        self.defects = DefectScripts(optimizer)

    def save_beside(self, files: Iterable[Path]) -> None:
        """Writes NAME.py for each finding's NAME.json, unless the optimizer is built in."""
        if isinstance(self._optimizer, str):
            return
        for file in files:
            if file.match("defects/*.json") and (fields := read_defect(file)):
                text = self.defects.script(fields)
            elif file.match("counterexamples/*.json") and isinstance(self._optimizer, Subject):
                text = counterexample_script(file, self._optimizer, None, self._network)
            else:
                continue
            _native.save([(file.with_suffix(".py"), text.encode())])
