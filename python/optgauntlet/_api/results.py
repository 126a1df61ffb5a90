"""What the analyses return."""

import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _native
from .._commands.call import Operand, Outcome
from .._display import html_page, html_table, html_text
from .._errors import InputError, aborts_as_input_errors
from .._networks.network import Networks
from .._scripts.defect import DefectScripts
from .._scripts.findings import FindingScripts, counterexample_script

if TYPE_CHECKING:
    from pandas import DataFrame

_NON_FINITE = {"inf": math.inf, "-inf": -math.inf, "nan": math.nan}


class Result:
    """The outcome of a command. `result["field"]` reads a field of its JSON."""

    def __init__(self, document: str, text: str, table: str | None = None) -> None:
        self._document, self._text, self._table = document, text, table
        self._fields = self.to_dict()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, with non-finite numbers as `"inf"`, `"-inf"` and `"nan"`."""
        fields: dict[str, Any] = json.loads(self._document)
        return fields

    def to_frame(self, field: str | None = None) -> "DataFrame":
        """The result's table, or another list among its fields, as a pandas DataFrame."""
        import pandas

        rows = self._fields.get(field or self._table or "")
        if not isinstance(rows, list):
            lists = [name for name, value in self._fields.items() if isinstance(value, list)]
            raise InputError(f"no such table in this result; its lists are {lists}")
        return pandas.json_normalize(_with_floats(rows))

    def __getitem__(self, field: str) -> Any:
        return self._fields[field]

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        rows = self._fields.get(self._table or "")
        return html_table(rows) if rows else html_text(self._text)


class _Finding(ABC):
    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._document = json.dumps(fields, indent=2) + "\n"

    def to_dict(self) -> dict[str, Any]:
        """The contents of its file."""
        fields: dict[str, Any] = json.loads(self._document)
        return fields

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes its file, which `replay` reads, or its script if the name ends in `.py`."""
        file = Path(path)
        _native.save([(file, (self.script() if file.suffix == ".py" else self._document).encode())])
        return file

    @abstractmethod
    def script(self) -> str: ...


class Counterexample(_Finding):
    """A chain on which an optimizer fails."""

    def __init__(
        self, fields: Mapping[str, Any], optimizer: Operand, network: Networks | None = None
    ) -> None:
        super().__init__(fields)
        self._optimizer, self._network = optimizer, network

    @aborts_as_input_errors()
    def script(self, optimizer: str | None = None) -> str:
        """A standalone Python script that shows the failure.

        `optimizer` is an expression that builds the optimizer, from `params` for torch. It is
        needed only where the optimizer's own source cannot be recovered.
        """
        document = self._document.encode()
        return counterexample_script(document, self._optimizer, optimizer, self._network)

    def __repr__(self) -> str:
        fields = self.to_dict()
        chain = " > ".join(f"{link['test']} x{link['steps']}" for link in fields["links"])
        return f"{fields['failure']}: {chain}\n{fields.get('explanation', '')}".rstrip()


class Defect(_Finding):
    """A scenario in which an optimizer breaks `law`. `expect` takes its `key`."""

    def __init__(self, fields: Mapping[str, Any], scripts: DefectScripts) -> None:
        super().__init__(fields["counterexample"])
        self.key: str = fields["key"]
        self.law: str = fields["law"]
        self.summary: str = fields["summary"]
        self.also: list[str] = fields["also"]
        self.expected: bool = fields["expected"]
        self.in_framework: bool = fields["in_framework"]
        self._scripts = scripts

    @aborts_as_input_errors()
    def script(self) -> str:
        """A standalone Python script that shows the defect."""
        return self._scripts.script(self.to_dict())

    def __repr__(self) -> str:
        return f"{self.key}: {self.summary}"


class Check(Result):
    """The outcome of `check`. It has `passed` unless a defect is unexpected or a move changed."""

    def __init__(self, outcome: Outcome, optimizer: Operand) -> None:
        super().__init__(outcome.json, outcome.text, "defects")
        self._files, self._scripts = outcome.files, FindingScripts(optimizer)
        self.passed: bool = self["passed"]
        self.defects = [Defect(fields, self._scripts.defects) for fields in self["defects"]]

    @aborts_as_input_errors()
    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes `check.json`, and each defect with its script. Returns the path of the first.

        The defects that an earlier check left in `folder` are removed.
        """
        _native.save_folder("check", Path(folder), self._files | self._scripts.of(self._files))
        return Path(folder, "check.json")

    def _repr_html_(self) -> str:
        return html_text(self._text)


class Attack(Result):
    """The outcome of `attack`. `counterexample` is the shrunk one, if any was found."""

    def __init__(
        self, document: str, text: str, optimizer: Operand, network: Networks | None = None
    ) -> None:
        super().__init__(document, text, "findings")
        found = self["counterexample"]
        self.counterexample = Counterexample(found, optimizer, network) if found else None

    def _repr_html_(self) -> str:
        return html_text(self._text)


class Certificate(Result):
    """The outcome of `certify`. `counterexamples` are by file name."""

    def __init__(
        self,
        outcome: Outcome,
        optimizer: Operand,
        baseline: Path | None = None,
        network: Networks | None = None,
    ) -> None:
        super().__init__(outcome.json, outcome.text, "scores")
        self._files, self._scripts = outcome.files, FindingScripts(optimizer, network)
        self.gate_failed, self._baseline = outcome.gate_failed, baseline
        self.counterexamples = {
            Path(name).stem: Counterexample(json.loads(contents), optimizer, network)
            for name, contents in outcome.files.items()
            if Path(name).match("counterexamples/*.json")
        }

    @aborts_as_input_errors()
    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the report, the certificate, and each counterexample and defect with its script.

        Returns the report's path. If the gate failed against the certificate in `folder`, they go
        in its subfolder `failed`.
        """
        failed_against = self._baseline if self.gate_failed else None
        place = _native.place_of_report(Path(folder), self["partial"], failed_against)
        _native.save_folder("report", place, self._files | self._scripts.of(self._files))
        return place / "report.html"

    def _repr_html_(self) -> str:
        return html_page(self._files["report.html"].decode())


def _with_floats(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    return _NON_FINITE.get(value, value) if isinstance(value, str) else value
