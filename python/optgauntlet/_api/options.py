"""The keywords of each analysis. `optgauntlet COMMAND --help` says what the flags mean."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypedDict

from .._formats import Dtype, Layout
from .._networks.network import Networks

FilePath = str | os.PathLike[str]
Patterns = str | list[str]
Pool = Literal["mild", "noisy", "full", "extreme", "networks"]
Failure = Literal["divergence", "blowup", "nonfinite", "stall", "spike", "resonance", "wrong-way"]
Stress = Literal["rate", "cold_start", "spike", "outliers", "quiet", "adversary"]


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
    pool: Pool
    tests: Patterns
    max_scale: float


class OfSize(TypedDict, total=False):
    links: int
    max_steps: int
    budget: int


class OfHunt(OfPool, OfSize, total=False):
    find: Failure
    strategy: Literal["guided", "random"]


class OfNetworks(TypedDict, total=False):
    network: Networks


class OfSearch(OfHunt, OfNetworks, total=False):
    pass


class OfAttack(OfSearch, total=False):
    out: FilePath


class OfGatedAttack(OfAttack, total=False):
    require: bool
    min_score: float


class OfTrain(OfSetup, OfNetworks, total=False):
    rates: Iterable[float]
    seeds: int
    out: FilePath


class OfMargins(OfSetup, OfNetworks, total=False):
    stress: Stress | list[Stress]
    against: object
    seeds: int
    no_repairs: bool
    out: FilePath


class OfCertify(OfSetup, OfSize, OfNetworks, total=False):
    pool: Pool | list[Pool]
    tests: Patterns
    max_scale: float
    against: object
    no_repairs: bool
    prove: bool
    proof_budget: int
    no_attractors: bool
    require: Pool | list[Pool]
    min_score: float
    at_least: Mapping[Stress, float] | Patterns
    baseline: FilePath
    no_check: bool
    no_training: bool
    expect: Patterns


class OfLaws(OfSetup, total=False):
    budget: int
    like: object
    claims: Patterns
    slow_habits: bool


class OfCheck(OfLaws, total=False):
    expect: Patterns
    snapshot: FilePath
    update: bool


class OfReplay(OfSetup, OfNetworks, total=False):
    like: object


class OfProve(OfPool, total=False):
    find: Failure
    max_steps: int
    curvatures: Sequence[float]
    budget: int
    out: FilePath


class OfAttractors(OfPool, total=False):
    runs: int
    links: int
    dims: int
    on: str
    starts: int
    region: tuple[float, float]
    steps: int
    vary: str
    between: tuple[float, float]
    out: FilePath


class OfRun(OfSetup, total=False):
    steps: int
    run: int
    worst: bool
    runs: int
    out: FilePath


class OfCompare(OfSetup, total=False):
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
