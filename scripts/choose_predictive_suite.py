"""Chooses the unit tests of the suite `predictive`, and writes its file.

Their median score should rank setups as the built-in networks do. The table that this prints
judges the method: tests chosen on all networks but one are compared with that one.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from paper_findings import print_table
from prediction import Array, correlation, network_scores, ranks, train, unit_test_scores

DESTINATION = Path(__file__).parent.parent / "src" / "landscape" / "suites" / "predictive.toml"
HEADER = """\
# Tests of the paper whose median score ranks setups as the built-in networks do.
# Written by scripts/choose_predictive_suite.py.
format = 1
"""
SIZE = 40
# Thousands of tests could fit a few networks by luck. So each pick sees only a sample of the
# tests, and no shape may fill the suite.
SAMPLE = 400
MOST_OF_A_SHAPE = 4


def shape(test: str) -> str:
    return test.partition(":")[0]


def median_score(tests: dict[str, Array], names: list[str]) -> Array:
    return np.asarray(np.median([tests[name] for name in names], axis=0))


def choose(tests: dict[str, Array], networks: list[Array]) -> list[str]:
    """Adds, one at a time, the test that most raises the mean correlation with the networks."""
    random = np.random.default_rng(0)
    target = ranks(np.array(networks)).mean(axis=0)
    chosen: list[str] = []
    while len(chosen) < SIZE:
        uses = Counter(map(shape, chosen))
        left = [n for n in tests if n not in chosen and uses[shape(n)] < MOST_OF_A_SHAPE]
        sample = [left[index] for index in random.permutation(len(left))[:SAMPLE]]
        medians = np.array([median_score(tests, [*chosen, name]) for name in sample])
        chosen.append(sample[np.argmax(ranks(medians) @ target)])
    return [name for name in tests if name in chosen]


def family(test: str) -> str:
    shapes, _, options = test.partition(":")
    lines = ["", "[[family]]", f"shapes = {json.dumps(shapes)}"]
    for option in filter(None, options.split(",")):
        key, _, value = option.partition("=")
        lines.append(f"{key} = {json.dumps(value or True)}")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, help="a database that keeps the unit tests' results")
    options = parser.parse_args()

    networks = network_scores(train())
    with tempfile.TemporaryDirectory() as scratch:
        tests = unit_test_scores("paper", options.db or Path(scratch, "experiments.db"))
    suite = choose(tests, list(networks.values()))
    DESTINATION.write_text(HEADER + "".join(map(family, suite)))

    figures = {}
    for name, scores in networks.items():
        others = [networks[other] for other in networks if other != name]
        suites = (choose(tests, others), suite, list(tests))
        figures[name] = [correlation(median_score(tests, names), scores) for names in suites]
    figures["mean"] = list(np.mean(list(figures.values()), axis=0))
    print_table(
        ["network", "chosen without it", "chosen on all", "`paper`"],
        [[name, *(f"{rho:.2f}" for rho in row)] for name, row in figures.items()],
    )


if __name__ == "__main__":
    main()
