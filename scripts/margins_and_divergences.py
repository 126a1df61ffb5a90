"""Prints how well `rate` margins tell which runs of real language models diverged.

Usage: margins_and_divergences.py RUNS.csv

The runs are those of Wen, Hall, Ma and Liang, "Fantastic Pretraining Optimizers and Where to Find
Them" (2025). The file has the columns optimizer, size, chinchilla, changed, lr, warmup, beta1,
beta2, momentum and diverged (0 or 1). Each optimizer, size and length has a tuned run, whose
`changed` is empty, and runs that change one value.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from kept_margins import margins_of
from paper_findings import print_table
from study_optimizers import OPTIMIZERS

from optgauntlet import Setup

BETAS = ("beta1", "beta2", "momentum")
RESAMPLINGS = 2000

Row = dict[str, str]


@dataclass(frozen=True)
class Change:
    run: Row
    tuned: Row

    def ratio(self, key: str) -> float:
        return float(self.run[key]) / float(self.tuned[key]) if self.run["changed"] == key else 1.0

    @property
    def setting(self) -> tuple[object, ...]:
        """Runs of one setting differ only in size and length, and so tend to end alike."""
        own = (self.run[key] for key in ("optimizer", "changed", *BETAS))
        return *own, self.ratio("lr"), self.ratio("warmup")


def top_rate(run: Row, warmup: float = 1.0) -> float:
    values = {key: float(run[key]) for key in BETAS if run[key]}
    values |= {"warmup": warmup} if warmup != 1 else {}
    name = run["optimizer"]
    key = f"divergences/{name}" + "".join(f",{key}={value}" for key, value in values.items())
    result = margins_of(Setup(OPTIMIZERS[name], values=values, name=name), key, stress="rate")
    return float(result["best_lr"] * result["margins"]["rate"]["dose"])


def by_margins(change: Change) -> float:
    """Its rate over its top rate, relative to the tuned run's."""
    own = top_rate(change.run, change.ratio("warmup"))
    return change.ratio("lr") * top_rate(change.tuned) / own


def by_plain_rule(change: Change) -> float:
    """A higher rate or a shorter warm-up is worse."""
    return change.ratio("lr") / change.ratio("warmup")


def read(path: str) -> list[Change]:
    def group(run: Row) -> tuple[str, ...]:
        return run["optimizer"], run["size"], run["chinchilla"]

    with open(path, newline="") as file:
        runs = list(csv.DictReader(file))
    tuned = {group(run): run for run in runs if not run["changed"]}
    return [Change(r, tuned[group(r)]) for r in runs if r["changed"] and group(r) in tuned]


def auc(runs: np.ndarray) -> float:
    """The chance that a run that diverged scores above one that did not. Ties count half."""
    scores, diverged = runs[:, 0], runs[:, 1] == 1
    signs = np.sign(scores[diverged, None] - scores[~diverged])
    return float(signs.mean() + 1) / 2 if signs.size else np.nan


def with_interval(changes: Sequence[Change], score: Callable[[Change], float]) -> str:
    """95%, from drawing whole settings with replacement."""
    by_setting = defaultdict(list)
    for change in changes:
        by_setting[change.setting].append((round(score(change), 9), int(change.run["diverged"])))
    settings = [np.array(runs) for runs in by_setting.values()]
    draws = np.random.default_rng(0).integers(len(settings), size=(RESAMPLINGS, len(settings)))
    resampled = [auc(np.concatenate([settings[at] for at in draw])) for draw in draws]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return f"{auc(np.concatenate(settings)):.2f} ({low:.2f} to {high:.2f})"


def main(path: str) -> None:
    everything = read(path)
    of_betas = [change for change in everything if change.run["changed"] in BETAS]
    kinds = {"the betas": of_betas}
    for name in OPTIMIZERS:
        kinds[f"the betas of {name}"] = [c for c in of_betas if c.run["optimizer"] == name]
    kinds["the warm-up"] = [change for change in everything if change.run["changed"] == "warmup"]
    rows = []
    for title, changes in {**kinds, "anything": everything}.items():
        diverged = sum(int(change.run["diverged"]) for change in changes)
        counts = len(changes), diverged, len({change.setting for change in changes})
        scores = by_margins, by_plain_rule
        figures = (with_interval(changes, score) if diverged else "" for score in scores)
        rows.append([title, *map(str, counts), *figures])
    print_table(["changes of", "runs", "diverged", "settings", "margins", "plain rule"], rows)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
