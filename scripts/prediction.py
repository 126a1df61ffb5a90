"""The setups on which predictions are compared, and what the `optgauntlet` command says of them.

Results are arrays whose last axis runs over `SETUPS`.
"""

import json
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata  # type: ignore[import-untyped]

Array = NDArray[np.float64]

RULES = (
    "sgd",
    "momentum",
    "nesterov",
    "adagrad",
    "rmsprop",
    "adadelta",
    "adam",
    "adamw",
    "adamax",
    "nadam",
    "radam",
    "lion",
)
RATES = tuple(10 ** (k / 2) for k in range(-10, 3))
SETUPS = tuple(product(RULES, RATES))


def optgauntlet(*arguments: str) -> Any:
    command = ["optgauntlet", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def train() -> list[dict[str, Any]]:
    """`train`'s result for each of `RULES`."""
    optimizers = optgauntlet("train", *RULES, "--rates", ",".join(map(repr, RATES)))["optimizers"]
    return list(optimizers)


def network_scores(trainings: list[dict[str, Any]]) -> dict[str, Array]:
    """Each built-in network's held-out losses, negated so that higher is better."""
    scores: dict[str, list[float]] = defaultdict(list)
    for training in trainings:
        for network in training["networks"]:
            for rate in network["rates"]:
                loss = rate["loss"]
                scores[network["name"]].append(-loss if isinstance(loss, float) else -np.inf)
    return {name: np.array(values) for name, values in scores.items()}


def unit_test_scores(suite: str, database: Path) -> dict[str, Array]:
    """Each scorable test's median score over its runs. Results in `database` are reused."""
    sweeps = [f"{rule}:lr={'/'.join(map(repr, RATES))}" for rule in RULES]
    optgauntlet("bench", *sweeps, "--suite", suite, "--db", str(database), "--shard", "1/1")
    scores: dict[str, dict[tuple[str, float], float]] = defaultdict(dict)
    with closing(sqlite3.connect(database)) as connection:
        for test, rule, rate, score in connection.execute(
            "SELECT tests.name, optimizer, value, median_score FROM results"
            " JOIN tests ON tests.id = test JOIN setups ON setups.id = results.setup"
            " JOIN setup_values USING (setup) WHERE key = 'lr' AND colour NOT NULL"
        ):
            scores[test][rule, rate] = score
    return {
        test: np.array([scores[test][setup] for setup in SETUPS])
        for test in optgauntlet("list", "tests", "--suite", suite)["tests"]
        if test in scores
    }


def ranks(scores: Array) -> Array:
    """Ranks along the last axis, scaled so that a dot product is Spearman's correlation."""
    centred = rankdata(scores, axis=-1) - (scores.shape[-1] + 1) / 2
    norms = np.linalg.norm(centred, axis=-1, keepdims=True)
    return np.asarray(centred / np.where(norms > 0, norms, 1))


def correlation(first: Array, second: Array) -> float:
    return float(ranks(first) @ ranks(second))
