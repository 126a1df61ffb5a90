"""Decides which of a result's files get a script beside them."""

import json
import tempfile
import warnings
from pathlib import Path

from .._commands.call import Operand
from .._commands.host import Files
from .._errors import headline
from .._networks.network import Networks
from .._subject.subject import Subject
from .defect import DefectScripts
from .script import script


def counterexample_script(
    document: bytes, optimizer: Operand, expression: str | None, network: Networks | None
) -> str:
    """For the optimizer that it was found on, at the rate that a search on networks chose."""
    rate = json.loads(document).get("facts", {}).get("lr")
    if isinstance(optimizer, Subject) and rate and "lr" in optimizer.values:
        optimizer = optimizer.with_value("lr", float(rate))
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "chain.json")
        file.write_bytes(document)
        return script(file, optimizer, expression, network)


class FindingScripts:
    """The scripts of one optimizer's defects and counterexamples."""

    def __init__(self, optimizer: Operand, network: Networks | None = None) -> None:
        self._optimizer, self._network = optimizer, network
        self.defects = DefectScripts(optimizer)

    def of(self, files: Files) -> Files:
        """NAME.py for each finding's NAME.json, unless the optimizer is built in."""
        if isinstance(self._optimizer, str):
            return {}
        return {
            name.removesuffix(".json") + ".py": self._script(name, document).encode()
            for name, document in files.items()
            if name.startswith(("defects/", "counterexamples/"))
        }

    def _script(self, name: str, document: bytes) -> str:
        try:
            if name.startswith("defects/"):
                return self.defects.script(json.loads(document))
            return counterexample_script(document, self._optimizer, None, self._network)
        except Exception as error:
            # One script is not worth the whole result, which is saved with it or not at all.
            reason = f"There is no script for {name}: {headline(error)}"
            warnings.warn(reason, stacklevel=2)
            return f"raise SystemExit({reason!r})\n"
