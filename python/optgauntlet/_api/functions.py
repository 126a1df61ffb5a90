"""The commands as functions. A flag is a keyword: `--max-steps 5` is `max_steps=5`."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack, overload

from .. import _native
from .._commands import sweeps
from .._commands.call import Operand, call, distinct, operand, split
from .._commands.executors import Job, baseline_file, input_files, outcomes
from .._errors import InputError, aborts_as_input_errors
from .._subject.subject import Subject
from .options import (
    Common,
    FilePath,
    OfAttack,
    OfAttractors,
    OfBench,
    OfCertify,
    OfCheck,
    OfCompare,
    OfGatedAttack,
    OfHunt,
    OfMargins,
    OfProve,
    OfQuery,
    OfReplay,
    OfRun,
    OfTrain,
)
from .results import Attack, Certificate, Check, Counterexample, Defect, Result


@aborts_as_input_errors()
def check(optimizer: object, *, out: FilePath | None = None, **options: Unpack[OfCheck]) -> Check:
    """Searches for scenarios in which an optimizer's code breaks a law.

    `like` is any other optimizer, which this one must follow. `expect` has the keys of known
    defects, with `*` as a wildcard. `out` saves the result, and each defect with its script.
    """
    of_setup, flags = split(options)
    checked, flags = _with_like(flags, operand(optimizer, of_setup, supervised=True), of_setup)
    return Check(call("check", [checked], {**flags, "out": out}), checked)


@overload
def certify(  # type: ignore[overload-overlap]
    optimizer: list[Any],
    *,
    out: FilePath | None = None,
    executor: object = None,
    **options: Unpack[OfCertify],
) -> list[Certificate]: ...
@overload
def certify(
    optimizer: object,
    *,
    out: FilePath | None = None,
    executor: object = None,
    **options: Unpack[OfCertify],
) -> Certificate: ...
@aborts_as_input_errors()
def certify(
    optimizer: object,
    *,
    out: FilePath | None = None,
    executor: object = None,
    **options: Unpack[OfCertify],
) -> Certificate | list[Certificate]:
    """Scores an optimizer on the suite, attacks it, and finds where its state settles.

    `optimizer` is a `Setup`, anything that one takes, or a built-in rule's name. A list gives a
    list of certificates, made on `executor`: any `concurrent.futures` executor or a Dask client,
    and local processes by default. `out` saves the result, or a list's in a folder each with
    `index.html` to compare them. On Ctrl-C, what has been found so far is saved there.
    `against` is any other optimizer, which the report compares it with in place of AdamW.
    """
    of_setup, flags = split(options)
    many = isinstance(optimizer, list)
    operands, flags = _with_against(flags, optimizer, of_setup)
    inputs, baseline = input_files(flags), baseline_file(flags)
    jobs = [Job("certify", each, flags, inputs) for each in operands]
    side_by_side = list(map(str, operands)) if many else None
    folders = [] if out is None else _native.claim_reports(Path(out), side_by_side, baseline)
    made, reports = {}, {}
    for index, outcome in outcomes(jobs, executor, with_partial=bool(folders)):
        made[index] = Certificate(outcome, operands[index], baseline, flags.get("network"))
        if folders:
            reports[index] = made[index].save(folders[index])
        if made[index]["partial"]:
            print(f"Interrupted. Wrote a partial report: {reports[index]}", file=sys.stderr)
    if many and reports:
        call("tabulate", [reports[index].parent for index in sorted(reports)], {"out": out})
    return [made[index] for index in range(len(jobs))] if many else made[0]


@aborts_as_input_errors()
def train(optimizers: object, **options: Unpack[OfTrain]) -> Result:
    """Trains real networks at many rates, and compares the results with those of tuned AdamW.

    `optimizers` is one optimizer or a list. `network` is the name of a built-in network, a
    `Network`, or a list of either.
    """
    of_setup, flags = split(options)
    operands = distinct([operand(each, of_setup) for each in _listed(optimizers)])
    output = call("train", operands, flags)
    return Result(output.json, output.text, "optimizers" if len(operands) > 1 else "rates")


@aborts_as_input_errors()
def margins(optimizers: object, **options: Unpack[OfMargins]) -> Result:
    """Measures how hard training must be disturbed before an optimizer loses by it.

    `optimizers` is one optimizer or a list. `against` is any other optimizer, which strengths and
    weaknesses are judged against in place of AdamW. `network` is a name or a `Network`.
    """
    of_setup, flags = split(options)
    output = call("margins", *_with_against(flags, optimizers, of_setup))
    return Result(output.json, output.text)


@aborts_as_input_errors()
def bench(
    optimizers: object = None, *, executor: object = None, **options: Unpack[OfBench]
) -> Result:
    """Scores many setups on many tests, computing only what the database lacks.

    `optimizers` is one optimizer or a list; by default, the paper's grid. A list among `values`
    is swept, as is a range in a name. Python optimizers run on `executor`, as in `certify`.
    """
    of_setup, flags = split(options)
    given = [] if optimizers is None else _listed(optimizers)
    operands = distinct([each for one in given for each in sweeps.setups(one, of_setup)])
    added = 0 if "shard" in flags else sweeps.fill(operands, flags, executor)
    output = call("bench", operands, {**flags, "already_computed": added})
    return Result(output.json, output.text, "optimizers")


def query(db: FilePath | None = None, **options: Unpack[OfQuery]) -> Result:
    """Reads experiments from a benchmark's database."""
    output = call("query", [], {**options, "db": db})
    return Result(output.json, output.text, "trajectory" if "rerun" in options else "rows")


@aborts_as_input_errors()
def attack(optimizer: object, **options: Unpack[OfGatedAttack]) -> Attack:
    """Searches for a chain of tests that breaks an optimizer."""
    of_setup, flags = split(options)
    attacked = operand(optimizer, of_setup)
    output = call("attack", [attacked], flags)
    return Attack(output.json, output.text, attacked, flags.get("network"))


@aborts_as_input_errors()
def replay(
    counterexample: Counterexample | Defect | FilePath,
    optimizer: object = None,
    **options: Unpack[OfReplay],
) -> Result:
    """Runs a counterexample or a defect again, or all those in a folder.

    A Python optimizer must be given, and so must a file's `Network`: what a file names is never
    imported.
    """
    of_setup, flags = split(options)
    if optimizer is None and of_setup:
        raise InputError(f"{', '.join(of_setup)} can be given only with an optimizer")
    if isinstance(counterexample, Counterexample) and flags.get("network") is None:
        flags["network"] = counterexample._network
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(counterexample, Counterexample | Defect):
            counterexample = counterexample.save(Path(scratch, "counterexample.json"))
        if optimizer is not None:
            # A defect may be a hang or an abort, which examining the optimizer would run into.
            optimizer = operand(optimizer, of_setup, supervised=True)
        optimizer, flags = _with_like(flags, optimizer, of_setup)
        output = call("replay", [counterexample], {**flags, "optimizer": optimizer})
    return Result(output.json, output.text, "replays")


@aborts_as_input_errors()
def frontier(
    optimizer: object,
    vary: str = "lr",
    among: Sequence[float] = (),
    **options: Unpack[OfAttack],
) -> Result:
    """Finds the largest value of `vary` that passes alone, and that survives the adversary.

    `among` is the command's `--values`, since `values` are the optimizer's other ones here.
    """
    _check_values(options)
    return _analyse("frontier", optimizer, options, "points", vary=vary, values=among)


@aborts_as_input_errors()
def prove(optimizer: object, **options: Unpack[OfProve]) -> Result:
    """Tries to prove that no chain of any length breaks a built-in rule."""
    return _analyse("prove", optimizer, options, None)


def verify(proof: FilePath, **options: Unpack[Common]) -> Result:
    """Checks a proof's file. `result["valid"]` says whether it holds."""
    output = call("verify", [proof], options)
    return Result(output.json, output.text)


@aborts_as_input_errors()
def attractors(
    optimizer: object,
    *,
    at: Sequence[float | Sequence[float]] = (),
    among: Sequence[float] = (),
    **options: Unpack[OfAttractors],
) -> Result:
    """Finds the long-run behaviour under chaining, or `on` one test.

    `at` lists starts, each a number or a point. `among` is the command's `--values`.
    """
    _check_values(options)
    return _analyse("attractors", optimizer, options, "attractors", at=at, values=among)


@aborts_as_input_errors()
def rarity(optimizer: object, **options: Unpack[OfHunt]) -> Result:
    """Estimates how often a random relay fails, down to about 1e-7."""
    return _analyse("rarity", optimizer, options, None)


@aborts_as_input_errors()
def run(optimizer: object, test: str, **options: Unpack[OfRun]) -> Result:
    """Records one run of an optimizer on a test."""
    return _analyse("run", optimizer, options, "trajectory", test)


@aborts_as_input_errors()
def compare(first: object, second: object, **options: Unpack[OfCompare]) -> Result:
    """Finds the first step at which two implementations of one rule part ways."""
    of_setup, flags = split(options)
    one, other = (operand(each, of_setup, supervised=True) for each in (first, second))
    output = call("compare", distinct([one, other]), flags)
    return Result(output.json, output.text)


def _analyse(
    command: str,
    optimizer: object,
    options: Mapping[str, Any],
    table: str | None,
    *more: str,
    **own: Any,
) -> Result:
    of_setup, flags = split(options)
    output = call(command, [operand(optimizer, of_setup), *more], {**flags, **own})
    return Result(output.json, output.text, table)


def _check_values(options: Mapping[str, Any]) -> None:
    if not isinstance(options.get("values", {}), Mapping):
        raise InputError("`values` are the optimizer's own, by name; give those to try as `among`")


def _with_like(
    flags: Mapping[str, Any], optimizer: object, of_setup: Mapping[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The optimizer's operand and the flags, with a name for `like` that differs from its own."""
    if (given := flags.get("like")) is None:
        return optimizer, dict(flags)
    like = operand(given, _shared_with(given, of_setup), supervised=True)
    if isinstance(optimizer, Subject):
        optimizer, like = distinct([optimizer, like])
    return optimizer, {**flags, "like": like}


def _with_against(
    flags: Mapping[str, Any], optimizers: object, of_setup: Mapping[str, Any]
) -> tuple[list[Operand], dict[str, Any]]:
    """The optimizers' operands and the flags, with names that differ from that of `against`."""
    operands = [operand(each, of_setup) for each in _listed(optimizers)]
    if (given := flags.get("against")) is None:
        return distinct(operands), dict(flags)
    *operands, against = distinct([*operands, operand(given, _shared_with(given, of_setup))])
    return operands, {**flags, "against": against}


def _shared_with(other: object, of_setup: Mapping[str, Any]) -> dict[str, Any]:
    """As `--dtype` does, `dtype` applies to every Python optimizer that names no format itself."""
    subject = operand(other, {}, supervised=True)
    inherits = isinstance(subject, Subject) and subject.setup.dtype is None and "dtype" in of_setup
    return {"dtype": of_setup["dtype"]} if inherits else {}


def _listed(optimizers: object) -> list[object]:
    if optimizers == []:
        raise InputError("the list of optimizers is empty")
    return optimizers if isinstance(optimizers, list) else [optimizers]
