"""Margins that are kept in a folder, so that a long measurement can be stopped and resumed."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import optgauntlet

FOLDER = Path(tempfile.gettempdir(), "optgauntlet-margins")
FIXED_STRESSES = ["rate", "cold_start", "spike", "outliers", "quiet"]

Result = dict[str, Any]


def margins_of(optimizer: object, key: str, **options: Any) -> Result:
    """One entry of `margins`' `optimizers`. It is measured only if `key` names no kept one."""
    file = FOLDER / f"{key.replace(':', ',')}.json"
    if not file.exists():
        print(f"Measuring {file}", file=sys.stderr, flush=True)
        # As its own yardstick, it needs no further runs.
        measured = optgauntlet.margins(optimizer, against=optimizer, no_repairs=True, **options)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(measured["optimizers"][0]))
    result: Result = json.loads(file.read_text())
    return result


def spelt(margin: Result) -> str:
    def number(dose: float) -> str:
        return "1e6" if dose == 1e6 else f"{float(f'{dose:.2g}'):,g}"

    bound = "at least " * margin["at_least"] + "at most " * margin["at_most"]
    interval = f" ({number(margin['low'])} to {number(margin['high'])})"
    return f"{bound}{number(margin['dose'])}{interval * (margin['low'] < margin['high'])}"


def is_clearly_above(first: Result, second: Result) -> bool:
    """The rule for a strength."""
    is_known = not (first["at_most"] or second["at_least"])
    return bool(is_known and first["dose"] > 3 * second["dose"] and first["low"] > second["high"])
