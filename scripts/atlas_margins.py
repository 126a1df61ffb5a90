"""The atlas's table of margins. `make_atlas.py margins` writes it, and can be resumed."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from kept_margins import FIXED_STRESSES, Result, is_clearly_above, margins_of, spelt

YARDSTICK = "adamw"
REAL = [
    "torch.optim.AdamW",
    "torch.optim.NAdam",
    "torch.optim.RAdam",
    "torch.optim.Adafactor",
    "schedulefree.AdamWScheduleFree",
    *(
        f"pytorch_optimizer.{name}"
        for name in [
            "AdaBelief",
            "AdaBound",
            "Adan",
            "AdEMAMix",
            "ADOPT",
            "Lamb",
            "LaProp",
            "Lion",
            "MARS",
            "Muon",
            "Prodigy",
            "SOAP",
            "SPAM",
            "StableAdamW",
            "Yogi",
        ]
    ),
]
PAGE = """# Margins

How much each optimizer can take on `language_model`, at its default values and its best rate. \
[Margins](../../docs/margins.md) defines the stresses. A cell has the median of three seeds, and \
the worst and the best. Against `adamw`, ▲ marks a strength and ▼ a weakness. Read them beside \
the final loss, since an optimizer that learns less has less to lose. The optimizers in \
Python, whose steps cost more, were measured under `spike` alone.

{table}

Made with {versions}.
"""


def row(optimizer: str, result: Result, yardstick: Result) -> list[str]:
    def cell(stress: str) -> str:
        own, other = result["margins"].get(stress), yardstick["margins"][stress]
        if own is None:
            return "" if result["trains"] else "does not train"
        return (
            spelt(own) + " ▲" * is_clearly_above(own, other) + " ▼" * is_clearly_above(other, own)
        )

    rate = "" if result["best_lr"] is None else f"{result['best_lr']:.2g}"
    return [f"`{optimizer}`", rate, f"{float(result['loss']):.2f}", *map(cell, FIXED_STRESSES)]


def measured(name: str) -> Result:
    return margins_of(name, f"atlas/{name}", stress=["spike"] if name in REAL else FIXED_STRESSES)


def publish(part: Path, _: Path) -> None:
    listing = [sys.executable, "-m", "optgauntlet", "list", "optimizers", "--json"]
    names = [*json.loads(subprocess.check_output(listing))["optimizers"], *REAL]
    results = {name: measured(name) for name in names}
    header = ["optimizer", "best rate", "final loss", *(f"`{each}`" for each in FIXED_STRESSES)]
    rows = [row(name, result, results[YARDSTICK]) for name, result in results.items()]
    table = "\n".join(
        f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows]
    )
    libraries = dict.fromkeys(name.partition(".")[0] for name in REAL)
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    part.mkdir()
    (part / "README.md").write_text(PAGE.format(table=table, versions=versions))
