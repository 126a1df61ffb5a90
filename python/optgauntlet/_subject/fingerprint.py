"""Digests that change when an optimizer does.

One covers what the optimizer does on a few runs. The other covers the code and data that it can
reach, since an edit may only show on gradients or at steps that those runs do not visit.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from .._adapters import Adapter
from .definition import Definition
from .short_runs import Path, gradients, walk

_DIGITS = 16


class Fingerprint(NamedTuple):
    code: str
    behaviour: str
    # What the digest of the code does not cover.
    unread: list[str]

    @classmethod
    def of(cls, adapter: Adapter) -> "Fingerprint":
        definition = _definition(adapter)
        runs = repr([(path.points.tolist(), path.error) for path in behaviour(adapter)])
        runs_digest = hashlib.sha256(runs.encode()).hexdigest()
        return cls(definition.digest[:_DIGITS], runs_digest[:_DIGITS], sorted(definition.unread))


def behaviour(adapter: Adapter) -> list[Path]:
    sizes = [adapter.packing(1).size] if adapter.shapes else [1, 10]
    return [Path.of(walk(adapter, gradients(dims))) for dims in sizes]


def code_digest(adapter: Adapter) -> str:
    return _definition(adapter).digest[:_DIGITS]


def _definition(adapter: Adapter) -> Definition:
    settings = adapter.start(np.zeros((1, 1))).settings()
    described = [adapter.dtype, adapter.layout, adapter.keywords, adapter.source, settings]
    return Definition([adapter.versions(), described])
