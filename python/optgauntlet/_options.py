"""The keywords of each analysis. `optgauntlet COMMAND --help` says what the flags mean."""

import os
from collections.abc import Mapping
from typing import Literal, TypedDict

from ._formats import Dtype, Layout

FilePath = str | os.PathLike[str]
Patterns = str | list[str]
Failure = Literal["divergence", "blowup", "nonfinite", "stall", "spike", "resonance", "wrong-way"]


class Common(TypedDict, total=False):
    seed: int
    threads: int
    suite: FilePath
    diverged_below: float
    origin: float


class OfSetup(Common, total=False):
    """With the fields of `Setup`."""

    values: Mapping[str, object]
    dtype: Dtype
    layout: Layout
    name: str
    batched: bool


class OfPool(OfSetup, total=False):
    pool: Literal["mild", "noisy", "full", "extreme"]
    tests: Patterns


class OfSearch(OfPool, total=False):
    links: int
    max_steps: int
    budget: int


class OfHunt(OfSearch, total=False):
    find: Failure
    strategy: Literal["guided", "random"]


class OfAttack(OfHunt, total=False):
    out: FilePath


class OfCertify(OfSearch, total=False):
    pass


class OfAttractors(OfPool, total=False):
    on: str


class OfRun(OfSetup, total=False):
    steps: int
    run: int
    out: FilePath


class OfCompare(OfSetup, total=False):
    on: Patterns
    steps: int
    tolerance: float


class OfBench(OfSetup, total=False):
    sweep: FilePath | list[FilePath]
    paper: bool
    tests: Patterns
    runs: int
    steps: int
    db: FilePath
    out: FilePath
    shard: str
    palette: str


class OfQuery(Common, total=False):
    optimizer: Patterns
    value: Patterns
    tests: Patterns
    shape: Patterns
    noise: Patterns
    scale: Patterns
    dimension: int | Patterns
    drift: Patterns
    colour: Patterns
    runs: int
    steps: int
    limit: int
    rerun: int
    run: int
