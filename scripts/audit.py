"""Checks every optimizer of eight libraries, and writes the atlas's pages of their defects.

`make_atlas.py audit` runs it whole. `audit.py FOLDER [PATTERN...]` only checks those whose names
match, keeps each result in FOLDER, skips those that are there already, and lists the findings that
have no judgement. `audit.py FOLDER --publish` then writes the pages from FOLDER.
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
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from audit_drivings import DRIVINGS, OUT_OF_REACH

import optgauntlet

JUDGEMENTS = Path(__file__).with_name("audit_judgements.toml")
PAGES = Path(__file__).parents[1] / "reports" / "audit"
MODULES = {
    "torch": ["torch.optim"],
    "optax": ["optax", "optax.contrib"],
    "pytorch_optimizer": ["pytorch_optimizer"],
    "timm": ["timm.optim"],
    "heavyball": ["heavyball"],
    "schedulefree": ["schedulefree"],
    "prodigyopt": ["prodigyopt"],
    "torchao": ["torchao.optim"],
}
HABITS = ["tensor_rate", "copying", "loss_scaling", "sharding", "compiling", "wrapping"]


def is_optimizer(name: str, value: Any) -> bool:
    """For optax, that is a function that takes a rate."""
    if inspect.isfunction(value) and value.__module__.startswith("optax"):
        takes_rate = "learning_rate" in inspect.signature(value).parameters
        return takes_rate and not name.startswith("scale_")
    is_class = isinstance(value, type) and issubclass(value, torch.optim.Optimizer)
    return is_class and not name.endswith(("Base", "Optimizer"))


def optimizers_of(library: str) -> Iterator[str]:
    """Each that the library itself defines, under one name."""
    seen = []
    for module in MODULES[library]:
        for name, value in sorted(vars(import_module(module)).items()):
            path = f"{module}.{name}"
            is_own = str(getattr(value, "__module__", "")).partition(".")[0] == library
            is_new = is_own and not name.startswith("_") and value not in seen
            if is_new and (path in DRIVINGS | OUT_OF_REACH or is_optimizer(name, value)):
                seen.append(value)
                yield path


def driven(optimizer: str) -> Any:
    """What `check` is given. optax has no default rate."""
    way = DRIVINGS.get(optimizer, "")
    if not isinstance(way, str):
        return optgauntlet.Setup(way, name=optimizer)
    module, _, name = optimizer.rpartition(".")
    rate = inspect.signature(getattr(import_module(module), name)).parameters.get("learning_rate")
    values = "lr=0.001" if rate and not isinstance(rate.default, float) else way
    return f"{optimizer}:{values}".removesuffix(":")


@dataclass(frozen=True)
class Finding:
    optimizer: str
    defect: dict[str, Any]
    script: Path

    def cause(self, verdict: str) -> str | None:
        """If it was judged `real`, or `intended`, under any of its keys."""
        names = {f"{self.optimizer} {key}" for key in (self.defect["key"], *self.defect["also"])}
        entries = tomllib.loads(JUDGEMENTS.read_text()).get(verdict, [])
        return next((each["cause"] for each in entries if names & {*each["findings"]}), None)


def reproduces(script: Path) -> bool:
    """Whether the script, which knows nothing of optgauntlet, shows its defect."""
    printed = io.StringIO()
    quiet = warnings.catch_warnings(action="ignore")
    with redirect_stdout(printed), redirect_stderr(io.StringIO()), quiet:
        runpy.run_path(str(script), run_name="__main__")
    return printed.getvalue().endswith("The failure is reproduced.\n")


def result_of(optimizer: str, work: Path) -> dict[str, Any]:
    """The check's JSON, or `error` for an optimizer that cannot be driven."""
    file = work / optimizer / "check.json"
    if optimizer in OUT_OF_REACH:
        return {"error": OUT_OF_REACH[optimizer], "defects": []}
    if not file.exists():
        print(optimizer, file=sys.stderr, flush=True)
        try:
            optgauntlet.check(driven(optimizer), slow_habits=True, out=file.parent)
        except optgauntlet.InputError as error:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps({"error": str(error), "defects": []}))
    result: dict[str, Any] = json.loads(file.read_text())
    return result


def findings_of(optimizer: str, work: Path) -> list[Finding]:
    defects, folder = result_of(optimizer, work)["defects"], work / optimizer / "defects"
    files = {json.loads(file.read_text())["key"]: file for file in folder.glob("*.json")}
    return [Finding(optimizer, each, files[each["key"]].with_suffix(".py")) for each in defects]


def short(optimizer: str) -> str:
    return optimizer.rpartition(".")[2]


def table(header: list[str], rows: list[list[Any]]) -> str:
    def line(cells: list[Any]) -> str:
        texts = (str(cell).replace("|", "\\|").replace("<", "&lt;") for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def section(title: str, header: list[str], rows: list[list[Any]]) -> list[str]:
    return [f"## {title}", table(header, rows)] if rows else []


def habit_rows(results: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    words = {"works": "works", "not_supported": "raises", "differs": "**differs**", "not_tried": ""}
    rows = {name: [words[own["habits"][h]] for h in HABITS] for name, own in results.items()}
    shown = [index for index, _ in enumerate(HABITS) if any(row[index] for row in rows.values())]
    header = ["optimizer", *(f"`{HABITS[index]}`" for index in shown)]
    return header, [[short(name), *(row[index] for index in shown)] for name, row in rows.items()]


def library_page(library: str, work: Path, folder: Path, runs: bool) -> list[int]:
    """Writes a library's page and scripts, and returns its row of the overview."""
    results = {
        name: result_of(name, work)
        if runs or name in OUT_OF_REACH or (work / name).exists()
        else {"error": "it was not run"}
        for name in optimizers_of(library)
    }
    checked = {name: result for name, result in results.items() if "error" not in result}
    found = [finding for name in checked for finding in findings_of(name, work)]
    confirmed = [each for each in found if each.cause("real") and reproduces(each.script)]
    folder.mkdir(parents=True)
    defects, others = [], []
    for finding in found:
        name, key, real = short(finding.optimizer), finding.defect["key"], finding.cause("real")
        if finding in confirmed:
            shutil.copy(finding.script, folder / (file := f"{name}-{finding.script.name}"))
            at_defaults = "yes" if finding.defect["at_own_values"] else "no"
            defects.append([name, f"[{key}]({file})", at_defaults, real])
        else:
            unjudged = "Its script does not show it." if real else "Not yet read."
            others.append([name, key, finding.cause("intended") or unjudged])
    unchecked = [[short(name), own["error"]] for name, own in results.items() if "error" in own]
    packages = dict.fromkeys([library, "jax" if library == "optax" else "torch"])
    blocks = [
        f"# {library}",
        f"Checked in {' with '.join(f'{each} {version(each)}' for each in packages)}, in float32.",
        *section("Defects", ["optimizer", "script", "at its defaults", "what goes wrong"], defects),
        *section("Found, and not counted as defects", ["optimizer", "key", "why"], others),
        *section("Not checked", ["optimizer", "why"], unchecked),
        *section("Habits", *habit_rows(checked)),
    ]
    (folder / "README.md").write_text("\n\n".join(blocks) + "\n")
    with_defects = len({finding.optimizer for finding in confirmed})
    false_alarms = sum(bool(each.cause("intended")) for each in found)
    unsure = len(others) - false_alarms
    return [len(checked), len(unchecked), with_defects, len(confirmed), false_alarms, unsure]


def publish(part: Path, work: Path, runs: bool = True) -> None:
    """Unless it `runs` those that `work` lacks, they are listed as not checked."""
    rows = {
        f"[{each}]({each}/README.md)": library_page(each, work, part / each, runs)
        for each in MODULES
    }
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    header = ["library", "checked", "not checked", "with a defect", "defects", "false alarms"]
    blocks = [
        "# Audit",
        "What [`check --slow-habits`](../../docs/check.md) finds in eight libraries, starting from "
        "each optimizer's default values. Wrappers and the like are "
        "[driven as their docs show](../../scripts/audit_drivings.py). Each cause counts once for "
        "an optimizer. It is a defect if it was judged real on reading the library's source, and "
        "its script shows it in a plain loop. It is a false alarm if it follows from the design. "
        "The judgements are model-labelled, and no maintainer has seen them.",
        table([*header, "unconfirmed"], [[name, *row] for name, row in rows.items()]),
    ]
    (part / "README.md").write_text("\n\n".join(blocks) + "\n")


def main(work: Path, patterns: list[str]) -> None:
    if patterns == ["--publish"]:
        publish(work / "pages", work, runs=False)
        shutil.rmtree(PAGES)
        shutil.move(work / "pages", PAGES)
        return
    known = [name for library in MODULES for name in optimizers_of(library)]
    for name in (name for each in patterns or ["*"] for name in known if fnmatchcase(name, each)):
        for finding in findings_of(name, work):
            if not (finding.cause("real") or finding.cause("intended")):
                print(f"{name} {finding.defect['key']}: {finding.defect['summary']}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
