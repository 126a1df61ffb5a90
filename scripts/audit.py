"""Checks every optimizer of four libraries, and writes the atlas's page of their defects.

`make_atlas.py audit` runs it whole. `audit.py FOLDER [LIBRARY...]` only checks, keeps each result
in FOLDER, skips those that are there already, and lists the findings that have no judgement.
"""

import inspect
import io
import json
import runpy
import shutil
import sys
import tomllib
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

import optax
import pytorch_optimizer
import timm.optim
import torch

import optgauntlet

JUDGEMENTS = Path(__file__).with_name("audit_judgements.toml")
# optax has no default rate.
RATE = 1e-3


def torch_classes(module: ModuleType) -> Iterator[str]:
    """Each class that the module's own package defines, under its shortest name."""
    package, seen = module.__name__.partition(".")[0], {torch.optim.Optimizer}
    for name, value in sorted(vars(module).items()):
        is_optimizer = isinstance(value, type) and issubclass(value, torch.optim.Optimizer)
        if is_optimizer and value not in seen and value.__module__.partition(".")[0] == package:
            seen.add(value)
            yield f"{module.__name__}.{name}"


def optax_functions(module: ModuleType) -> Iterator[str]:
    """Each function that makes a whole optimizer, which is to say one that takes a rate."""
    for name, value in sorted(vars(module).items()):
        if not inspect.isfunction(value) or name.startswith(("_", "scale_")):
            continue
        rate = inspect.signature(value).parameters.get("learning_rate")
        if rate is not None:
            has_default = isinstance(rate.default, float)
            yield f"{module.__name__}.{name}" + ("" if has_default else f":lr={RATE}")


def libraries() -> dict[str, list[str]]:
    return {
        "torch": list(torch_classes(torch.optim)),
        "optax": [*optax_functions(optax), *optax_functions(optax.contrib)],
        "pytorch_optimizer": list(torch_classes(pytorch_optimizer)),
        "timm": list(torch_classes(timm.optim)),
    }


@dataclass(frozen=True)
class Finding:
    optimizer: str
    defect: dict[str, Any]
    script: Path

    @property
    def name(self) -> str:
        return f"{self.optimizer} {self.defect['key']}"


def reproduces(script: Path) -> bool:
    """Whether the script, which knows nothing of optgauntlet, shows its defect."""
    printed = io.StringIO()
    quiet = warnings.catch_warnings(action="ignore")
    with redirect_stdout(printed), redirect_stderr(io.StringIO()), quiet:
        runpy.run_path(str(script), run_name="__main__")
    return printed.getvalue().endswith("The failure is reproduced.\n")


def result_of(optimizer: str, work: Path) -> dict[str, Any]:
    """The check's JSON, or `error` for an optimizer that cannot be driven."""
    file = work / optimizer.partition(":")[0] / "check.json"
    if not file.exists():
        print(optimizer, file=sys.stderr, flush=True)
        try:
            optgauntlet.check(optimizer, out=file.parent)
        except optgauntlet.InputError as error:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps({"error": str(error), "defects": []}))
    result: dict[str, Any] = json.loads(file.read_text())
    return result


def findings_of(optimizer: str, work: Path) -> list[Finding]:
    defects, name = result_of(optimizer, work)["defects"], optimizer.partition(":")[0]
    files = {json.loads(f.read_text())["key"]: f for f in (work / name).glob("defects/*.json")}
    return [Finding(name, each, files[each["key"]].with_suffix(".py")) for each in defects]


def judgements(verdict: str) -> dict[str, str]:
    """The cause of each finding that was judged `real`, or `intended`."""
    entries = tomllib.loads(JUDGEMENTS.read_text()).get(verdict, [])
    return {finding: entry["cause"] for entry in entries for finding in entry["findings"]}


def cell(text: str) -> str:
    return text.replace("|", "\\|").replace("<", "&lt;")


def library_page(library: str, optimizers: list[str], work: Path, folder: Path) -> list[int]:
    """Writes a library's page and scripts, and returns its row of the overview."""
    real, intended = judgements("real"), judgements("intended")
    found = [finding for optimizer in optimizers for finding in findings_of(optimizer, work)]
    confirmed = [each for each in found if each.name in real and reproduces(each.script)]
    undriven = [each.partition(":")[0] for each in optimizers if "error" in result_of(each, work)]
    framework = "jax" if library == "optax" else "torch"
    versions = " with ".join(
        f"{each} {version(each)}" for each in dict.fromkeys([library, framework])
    )
    lines = [f"# Defects in {library}", "", f"Found in {versions}, in float32.", ""]
    if confirmed:
        lines += ["| optimizer | script | at its defaults | what goes wrong |", "| --- " * 4 + "|"]
    folder.mkdir(parents=True)
    for finding in confirmed:
        short = finding.optimizer.rpartition(".")[2]
        shutil.copy(finding.script, folder / (file := f"{short}-{finding.script.name}"))
        at_defaults = "yes" if finding.defect["at_own_values"] else "no"
        link = f"[{finding.defect['key']}]({file})"
        lines.append(f"| {short} | {link} | {at_defaults} | {cell(real[finding.name])} |")
    if others := [each for each in found if each not in confirmed]:
        lines += [
            "",
            "## Found, and not counted as defects",
            "",
            "| finding | why |",
            "| --- | --- |",
        ]
    for finding in others:
        unconfirmed = "Its script does not show it." if finding.name in real else "Not yet read."
        lines.append(f"| {finding.name} | {cell(intended.get(finding.name, unconfirmed))} |")
    if undriven:
        names = ", ".join(name.rpartition(".")[2] for name in undriven)
        lines += [
            "",
            f"Not checked, since they need more than parameters and dense gradients: {names}.",
        ]
    (folder / "README.md").write_text("\n".join(lines) + "\n")
    with_defects = len({finding.optimizer for finding in confirmed})
    return [
        len(optimizers) - len(undriven),
        len(undriven),
        with_defects,
        len(found),
        len(confirmed),
    ]


def publish(part: Path, work: Path) -> None:
    rows = {
        f"[{library}]({library}/README.md)": library_page(library, optimizers, work, part / library)
        for library, optimizers in libraries().items()
    }
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    lines = [
        "# Audit",
        "",
        "What [`check`](../../docs/check.md) finds in four libraries, starting from each",
        "optimizer's default values. A finding counts as a defect if it was judged real on reading",
        "the library's source, and its script shows it in a plain loop. The judgements are",
        "model-labelled, and no maintainer has seen them.",
        "",
        "| library | optimizers checked | not checked | with a defect | findings | defects |",
        "| --- " * 6 + "|",
        *(f"| {name} | {' | '.join(map(str, row))} |" for name, row in rows.items()),
    ]
    (part / "README.md").write_text("\n".join(lines) + "\n")


def main(work: Path, chosen: list[str]) -> None:
    judged, known = judgements("real") | judgements("intended"), libraries()
    for library in chosen or known:
        for optimizer in known[library]:
            for finding in findings_of(optimizer, work):
                if finding.name not in judged:
                    print(f"{finding.name}: {finding.defect['summary']}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(libraries()):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
