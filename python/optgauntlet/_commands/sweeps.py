"""Fills a benchmark's database from many processes."""

import itertools
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import _native
from .._subject import names
from .._subject.subject import Subject
from .call import Operand, call, operand
from .executors import Job, input_files, outcomes, runs_in_this_process

# An optimizer with an instance per run is worth sharing out even when it is the only one.
_SHARDS_OF_A_SLOW_SETUP = 8
_SENT_TO_WORKERS = (
    "tests",
    "runs",
    "steps",
    "seed",
    "diverged_below",
    "origin",
    "suite",
    "threads",
)


def setups(optimizer: object, of_setup: Mapping[str, Any]) -> Iterator[Operand]:
    """Every combination of the values that are given as lists, or as ranges in a name."""
    values = of_setup.get("values", {})
    axes = [list(v) if isinstance(v, list | np.ndarray) else [v] for v in values.values()]
    for combination in itertools.product(*axes):
        chosen = {**of_setup, "values": dict(zip(values, combination, strict=True))}
        if isinstance(optimizer, str) and names.is_importable(optimizer):
            yield from _expanded(optimizer, chosen)
        else:
            yield operand(optimizer, chosen)


def _expanded(text: str, of_setup: Mapping[str, Any]) -> list[Subject]:
    known: dict[str, Subject] = {}

    def resolve(first: str, supervised: bool) -> Operand:
        subject = operand(first, of_setup)
        if isinstance(subject, Subject):
            subject.variants = known
            known[subject.name] = subject
        return subject

    return [known[name] for name in _native.sweep(text, resolve)]


def fill(operands: Sequence[Operand], options: Mapping[str, Any], executor: object) -> int:
    """Runs the Python optimizers' missing experiments on the executor, and returns their number.

    Each part is stored as soon as it comes back, so an interrupted call loses only those under way.
    """
    subjects = [each for each in operands if isinstance(each, Subject)]
    if not subjects:
        return 0
    shared = {key: options[key] for key in _SENT_TO_WORKERS if options.get(key) is not None}

    def dry_run(some: Sequence[Subject], chosen: Mapping[str, Any]) -> Any:
        place = {"db": options.get("db"), "out": options.get("out")}
        return json.loads(
            call("bench", some, {**chosen, **place, "dry_run": True, "threads": 1}).json
        )

    whole = dry_run(subjects, shared)
    shared.setdefault("suite", whole["suite"])
    files, jobs = input_files(shared), []
    for subject in subjects if whole["lacks"] else []:
        count = _SHARDS_OF_A_SLOW_SETUP if subject.max_lanes == 1 else 1
        for shard in ({**shared, "shard": f"{part}/{count}"} for part in range(1, count + 1)):
            if dry_run([subject], shard)["lacks"]:
                jobs.append(Job("bench", subject, shard, files, outputs=["db"]))
    if runs_in_this_process(jobs, executor):
        return 0

    added = 0
    with tempfile.TemporaryDirectory() as scratch:
        part_file = Path(scratch, "part.db")
        for _, outcome in outcomes(jobs, executor):
            part_file.write_bytes(outcome.files["db"])
            added += json.loads(call("merge", [part_file], {"db": whole["database"]}).json)["added"]
    return added
