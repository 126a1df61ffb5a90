"""A gate for test suites."""

import hashlib
import json
from pathlib import Path
from typing import Unpack

from ._api.options import FilePath, OfHunt
from ._api.results import Attack
from ._commands.call import call, operand, split

__all__ = ["assert_robust"]


def assert_robust(
    optimizer: object,
    *,
    corpus: FilePath | None = None,
    min_score: float | None = None,
    **options: Unpack[OfHunt],
) -> None:
    """Raises `AssertionError` where `attack --require` exits 1.

    That is if a test fails alone, a chain fails, no chain can be tried, or the median score is
    under `min_score`.

    The counterexamples in the folder `corpus` are replayed first, and a new one is saved there.
    """
    __tracebackhide__ = True
    of_setup, flags = split(options)
    tested = operand(optimizer, of_setup)
    if corpus is not None and any(Path(corpus).glob("*.json")):
        replayed = call("replay", [corpus], {"optimizer": tested})
        if json.loads(replayed.json)["failed"]:
            raise AssertionError(replayed.text)

    output = call("attack", [tested], {**flags, "require": True, "min_score": min_score})
    attack = Attack(output.json, output.text, tested)
    if attack.counterexample and corpus is not None:
        chain = attack.counterexample.to_dict()
        digest = hashlib.sha256(json.dumps(chain["links"]).encode()).hexdigest()[:8]
        attack.counterexample.save(Path(corpus, f"{chain['failure']}-{digest}.json"))
    if output.gate_failed:
        raise AssertionError(output.text)
