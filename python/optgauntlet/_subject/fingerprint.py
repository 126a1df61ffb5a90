"""Digests that change when an optimizer does.

One covers what the optimizer does on a few runs. The other covers the code and data that it can
reach, since an edit may only show on gradients or at steps that those runs do not visit.
"""

import hashlib
from typing import NamedTuple

from .._recipes import Recipe
from .definition import Definition
from .short_runs import Path, gradients, walk

_DIGITS = 16


class Fingerprint(NamedTuple):
    code: str
    behaviour: str
    # What the digest of the code does not cover.
    unread: list[str]

    @classmethod
    def of(cls, recipe: Recipe, code: Definition) -> "Fingerprint":
        runs_digest = hashlib.sha256(repr(behaviour(recipe)).encode()).hexdigest()
        return cls(code.digest[:_DIGITS], runs_digest[:_DIGITS], sorted(code.unread))


def behaviour(recipe: Recipe) -> list[tuple[bytes, str | None]]:
    paths = (Path.of(walk(recipe, gradients(dims))) for dims in (1, 10))
    return [(path.points.tobytes(), path.error) for path in paths]
