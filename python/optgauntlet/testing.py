"""Gates for test suites."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ._api.cases import Expected, cases
from ._api.functions import certify
from ._api.options import FilePath, OfCertify, OfLaws, OfSearch, OfSetup
from ._api.results import Attack
from ._commands.call import call, operand, split
from ._errors import InputError, aborts_as_input_errors

if TYPE_CHECKING:
    import pytest

__all__ = ["assert_certified", "assert_robust", "assert_unchanged", "parametrize_with_checks"]

_UPDATE = "OPTGAUNTLET_UPDATE_SNAPSHOTS"


def parametrize_with_checks(
    optimizers: Iterable[object],
    *,
    expect: Expected | Callable[[Any], Expected] = (),
    **options: Unpack[OfLaws],
) -> "pytest.MarkDecorator":
    """Makes a pytest case of each optimizer and law.

    >>> @parametrize_with_checks([MyAdam, MyLion], expect={"resumes/*": "planned for 2.0"})
    ... def test_optimizer(optimizer, check):
    ...     check(optimizer)

    `expect` has the keys of known defects: a list, a dict from key to reason, or a function of
    the optimizer that returns either. A law with only such defects is an xfail, and fails once
    one of them has gone. A law that was not tried is skipped.
    """
    import pytest

    return pytest.mark.parametrize(("optimizer", "check"), cases(optimizers, expect, options))


@aborts_as_input_errors()
def assert_unchanged(
    optimizer: object, snapshot: FilePath, update: bool = False, **options: Unpack[OfSetup]
) -> None:
    """Raises `AssertionError` if the optimizer no longer moves as the file `snapshot` records.

    `update=True`, or OPTGAUNTLET_UPDATE_SNAPSHOTS=1 in the environment, writes the file instead.
    """
    __tracebackhide__ = True
    of_setup, flags = split(options)
    update = update or os.environ.get(_UPDATE, "").lower() in ("1", "true", "yes")
    advice = f"give update=True or set {_UPDATE}=1"
    if not (update or Path(snapshot).exists()):
        raise InputError(f"there is no snapshot {snapshot}; to write it, {advice}")
    flags |= {"snapshot": snapshot, "update": update, "snapshot_only": True}
    output = call("check", [operand(optimizer, of_setup, supervised=True)], flags)
    if output.gate_failed:
        raise AssertionError(f"{output.text.rstrip()}\nIf the change is meant, {advice}.")


def assert_certified(
    optimizer: object,
    *,
    out: FilePath | None = None,
    executor: object = None,
    **options: Unpack[OfCertify],
) -> None:
    """Raises `AssertionError` where `certify` exits 1. It needs a gate, such as `at_least`."""
    __tracebackhide__ = True
    if not any(options.get(gate) for gate in ("require", "at_least", "baseline")):
        raise InputError("nothing could fail without a gate; give at_least, require or a baseline")
    certificates = certify(optimizer, out=out, executor=executor, **options)
    listed = certificates if isinstance(certificates, list) else [certificates]
    if failed := [each for each in listed if each.gate_failed]:
        raise AssertionError("\n\n".join(map(repr, failed)))


@aborts_as_input_errors()
def assert_robust(
    optimizer: object,
    *,
    corpus: FilePath | None = None,
    min_score: float | None = None,
    **options: Unpack[OfSearch],
) -> None:
    """Raises `AssertionError` where `attack --require` exits 1.

    That is if a test fails alone, a chain fails, no chain can be tried, or the median score is
    under `min_score`.

    The counterexamples in the folder `corpus` are replayed first, and a new one is saved there.
    """
    __tracebackhide__ = True
    of_setup, flags = split(options)
    tested, network = operand(optimizer, of_setup), flags.get("network")
    if corpus is not None and any(Path(corpus).glob("*.json")):
        replayed = call("replay", [corpus], {"optimizer": tested, "network": network})
        if json.loads(replayed.json)["failed"]:
            raise AssertionError(replayed.text)

    output = call("attack", [tested], {**flags, "require": True, "min_score": min_score})
    attack = Attack(output.json, output.text, tested, network)
    if attack.counterexample and corpus is not None:
        chain = attack.counterexample.to_dict()
        digest = hashlib.sha256(json.dumps(chain["links"]).encode()).hexdigest()[:8]
        attack.counterexample.save(Path(corpus, f"{chain['failure']}-{digest}.json"))
    if output.gate_failed:
        raise AssertionError(output.text)
