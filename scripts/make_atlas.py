"""Remakes reports/, or the parts of it that are named: built-in, torch, maps, audit, margins.

Needs the package with its extra `atlas`.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import atlas_margins
import audit
import torch

import optgauntlet

ATLAS = Path(__file__).parents[1] / "reports"
# A whole report is too large to keep for every optimizer.
WITH_A_REPORT = "adam"
# The rest of a certificate would repeat the built-in twin's or the table of margins, at great cost.
OF_TORCH = {"pool": ["mild", "extreme"]} | dict.fromkeys(
    ["no_training", "no_repairs", "no_attractors"], True
)
LEFT_OUT = ["Optimizer", "SparseAdam"]


def command(*arguments: str | Path) -> str:
    line = [sys.executable, "-m", "optgauntlet", *arguments]
    return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout


def certify_each(optimizers: dict[str, str], scratch: Path, **options: Any) -> None:
    certificates = optgauntlet.certify(list(optimizers.values()), **options)
    for name, certificate in zip(optimizers, certificates, strict=True):
        certificate.save(scratch / name)


def without_dead_links(summary: str, folder: Path) -> str:
    """A link goes if the report is not kept, and a script's command since no script is."""
    links = "" if (folder / "report.html").exists() else r"| \[[A-Za-z ]+\]\(report[^)]+\)"
    return re.sub(f" `python [^`]+`{links}", "", summary)


def publish(names: list[str], scratch: Path, part: Path) -> None:
    unshrunk_or_scripts = shutil.ignore_patterns("*-worst.json", "*.py")
    for name in names:
        made, kept = scratch / name, part / name
        for folder in filter(Path.exists, (made / "counterexamples", made / "defects")):
            shutil.copytree(folder, kept / folder.name, ignore=unshrunk_or_scripts)
        if name == WITH_A_REPORT:
            page = (made / "report.html").read_text()
            (kept / "report.html").write_text(re.sub('<span id="files">.*?</span>', "", page))
        summary = without_dead_links((made / "summary.md").read_text(), kept)
        (kept / "README.md").write_text(summary)
    command("tabulate", *(scratch / name for name in names), "--out", part)
    (part / "comparison.md").rename(part / "README.md")


def built_in(part: Path, scratch: Path) -> None:
    names = json.loads(command("list", "optimizers", "--json"))["optimizers"]
    certify_each({name: name for name in names}, scratch)
    publish(names, scratch, part)


def of_torch(part: Path, scratch: Path) -> None:
    dense = {
        name: f"torch.optim.{name}"
        for name, value in sorted(vars(torch.optim).items())
        if isinstance(value, type) and name not in LEFT_OUT
    }
    certify_each(dense, scratch, **OF_TORCH)
    publish(list(dense), scratch, part)
    with (part / "README.md").open("a") as page:
        page.write(
            f"\nMade with torch {torch.__version__}. Adafactor, Muon and LBFGS need an instance "
            "for each run, so they get [smaller searches](../../docs/certify.md#slow-optimizers).\n"
        )


def maps(part: Path, scratch: Path) -> None:
    optgauntlet.bench(out=scratch)
    part.mkdir()
    for picture in scratch.glob("*.png"):
        shutil.copy(picture, part)


PARTS: dict[str, Callable[[Path, Path], None]] = {
    "built-in": built_in,
    "torch": of_torch,
    "maps": maps,
    "audit": audit.publish,
    "margins": atlas_margins.publish,
}


def main(names: list[str]) -> None:
    if not set(names) <= set(PARTS):
        sys.exit(__doc__)
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            made = Path(scratch, name)
            PARTS[name](made, Path(scratch, "work"))
            shutil.rmtree(ATLAS / name, ignore_errors=True)
            shutil.copytree(made, ATLAS / name)


if __name__ == "__main__":
    main(sys.argv[1:])
