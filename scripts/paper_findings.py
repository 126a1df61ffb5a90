"""Prints the tables of docs/paper-findings.md from the database of a plain `optgauntlet bench`."""

import sqlite3
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from statistics import median


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(cells)} |")
    print()


def main(database: Path) -> None:
    connection = sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)
    passed: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    diverged: dict[str, int] = defaultdict(int)
    blue_cells: dict[str, int] = defaultdict(int)
    blue_tests: dict[str, set[int]] = defaultdict(set)
    rates: dict[int, float] = {}
    for optimizer, setup, test, colour, rate in connection.execute(
        "SELECT optimizer, setup_id, test_id, colour, reference_lr FROM experiments"
        " WHERE colour NOT NULL"
    ):
        rates[test] = rate
        passed[optimizer][setup] += colour in ("green", "blue")
        diverged[optimizer] += colour in ("red", "violet")
        if colour == "blue":
            blue_cells[optimizer] += 1
            blue_tests[optimizer].add(test)

    tests = len(rates)
    rows = []
    for optimizer, setups in passed.items():
        cells, best, middle = len(setups) * tests, max(setups.values()), median(setups.values())
        shares = [
            blue_cells[optimizer] / cells,
            len(blue_tests[optimizer]) / tests,
            best / tests,
            middle / tests,
            1 - middle / best,
            diverged[optimizer] / cells,
        ]
        rows.append([f"`{optimizer}`", str(len(setups)), *(f"{share:.1%}" for share in shares)])
    header = ["optimizer", "setups", "blue cells", "tests with a blue", "best passes"]
    print_table([*header, "median passes", "sensitivity", "cells that diverge"], rows)

    common = [name for name, blue in blue_tests.items() if len(blue) > tests / 50]
    overlap = {
        frozenset(pair): len(blue_tests[pair[0]] & blue_tests[pair[1]])
        / len(blue_tests[pair[0]] | blue_tests[pair[1]])
        for pair in combinations(common, 2)
    }
    print_table(
        ["", *(f"`{name}`" for name in common)],
        [
            [f"`{row}`", *(f"{overlap.get(frozenset((row, name)), 1):.2f}" for name in common)]
            for row in common
        ],
    )

    any_blue = set().union(*blue_tests.values())
    capped = {test for test, rate in rates.items() if rate == max(rates.values())}
    all_cells = tests * sum(map(len, passed.values()))
    print(f"Blue: {sum(blue_cells.values()) / all_cells:.1%} of cells.")
    print(f"Of {tests} scorable tests, {len(any_blue)} have a blue.")
    print(f"SGD does best at its top rate on {len(capped)}; {len(capped & any_blue)} have a blue.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
