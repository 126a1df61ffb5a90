"""Two optimizers share an identity only if their whole definitions were read and are equal."""

import os
import subprocess
import sys
import types
from typing import NamedTuple

import jax
import numpy as np
import optax
import pytest
import pytorch_optimizer
import torch

from optgauntlet import Setup, bench
from optgauntlet._subject.definition import Definition
from optgauntlet._subject.subject import Subject


def dropping_at(step):
    return optax.piecewise_constant_schedule(0.1, {step: 0.1})


def clipped(limit):
    return optax.chain(optax.clip(limit), optax.sgd(0.1))


class Slotted:
    __slots__ = ("limit",)

    def __init__(self, limit):
        self.limit = limit


def with_a_method(limit):
    class Config(NamedTuple):
        def scaled(self):
            return limit

    return Config()


def with_an_attribute(limit):
    def schedule(step):
        return step > schedule.limit

    schedule.limit = limit
    return schedule


def in_a_module(limit):
    module = types.ModuleType("settings")
    module.limit = limit
    return lambda name: getattr(module, name)


def repeating_one_of_two(limit):
    first, second = [1], [2]
    return [first, second, first if limit == 5000 else second]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: optax.inject_hyperparams(optax.sgd)(learning_rate=dropping_at(n)),
        lambda n: optax.MultiSteps(clipped(n), 2),
        lambda n: optax.MultiSteps(clipped(n), 2).gradient_transformation(),
        lambda n: optax.apply_if_finite(clipped(n), 3),
        lambda n: optax.partition({"all": clipped(n)}, lambda _: "all"),
        lambda n: optax.sgd(jax.jit(dropping_at(n))),
        lambda n: jax.random.key(n),
        lambda n: np.array([n * 1j]),
        lambda n: torch.tensor(n, dtype=torch.bfloat16),
        lambda n: range(n),
        lambda n: {"limit": n}.get,
        Slotted,
        with_a_method,
        with_an_attribute,
        in_a_module,
        repeating_one_of_two,
    ],
)
def test_a_number_is_seen_wherever_it_is_held(make):
    first, same, edited = (Definition(make(n)) for n in (5000, 5000, 6000))
    assert not first.unread
    assert first.digest == same.digest != edited.digest


def test_a_module_imported_within_a_function_is_read(monkeypatch):
    def limit():
        from my_settings import LIMIT

        return LIMIT

    module = types.ModuleType("my_settings")
    monkeypatch.setitem(sys.modules, "my_settings", module)
    module.LIMIT = 1
    before = Definition(limit).digest
    module.LIMIT = 2
    assert Definition(limit).digest != before


def computed(optimizer):
    brief = {"suite": "tiny", "runs": 1, "steps": 2, "threads": 1, "out": "rows"}
    return bench(Setup(optimizer, name="mine"), **brief)["computed"]


def test_bench_recomputes_after_a_late_edit_and_only_then():
    counts = [computed(optax.MultiSteps(clipped(limit), 2)) for limit in (1e8, 1e8, 1e9)]
    assert counts[0] == counts[2] > counts[1] == 0


def reads_the_environment(x, gradient, state):
    return x - 0.1 * np.minimum(gradient, float(os.environ.get("LIMIT", "1e9")))


def holding(held):
    return lambda x, gradient, state: x - 0.1 * gradient * (held is not None)


@pytest.mark.parametrize(
    "step", [reads_the_environment, holding(n for n in [1]), holding(np.random.default_rng(0))]
)
def test_what_cannot_be_read_is_never_reused(step):
    assert computed(step) == computed(step) > 0
    assert "never reused" in dict(Subject(Setup(step)).profile.facts)["stored rows"]


def test_installed_optimizers_are_read_whole():
    kinds = [
        pytorch_optimizer.Lamb,
        pytorch_optimizer.load_optimizer,
        torch.optim.AdamW,
        optax.adamw,
    ]
    assert [Definition(kind).unread for kind in kinds] == [set()] * len(kinds)


SCRIPT = """
import dataclasses, enum, logging, sys
import cloudpickle, optax, torch
from optgauntlet import Setup
from optgauntlet._subject.subject import Subject

state = param_groups = ["a global that has an attribute's name"]
LOG = logging.getLogger("mine")

class Mode(enum.Enum):
    PLAIN = 1

@dataclasses.dataclass(frozen=True)
class Config:
    words: frozenset = frozenset({"a", "b", "c"})
    mode: Mode = Mode.PLAIN

class Mine(torch.optim.Optimizer):
    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr})
        self.config = Config()

    @torch.no_grad()
    def step(self, closure=None):
        LOG.debug("a step")
        for p in self.param_groups[0]["params"]:
            self.move(p)

    def move(self, p):
        p -= self.defaults["lr"] * p.grad

class Derived(Mine):
    pass

injected = optax.inject_hyperparams(optax.sgd)(optax.linear_schedule(0.1, 0, 500))
subjects = [Subject(Setup(each, name="mine")) for each in (Derived, optax.MultiSteps(injected, 2))]
print([each.identity for each in subjects])
with open("sent", "wb") as file:
    cloudpickle.dump(subjects, file)
"""

WORKER = """
import pickle

with open("sent", "rb") as file:
    print([each.has_same_code() for each in pickle.load(file)])
"""


def test_an_unchanged_script_has_one_identity_in_every_process(tmp_path):
    def printed(text):
        (tmp_path / "mine.py").write_text(text)
        return subprocess.check_output([sys.executable, "mine.py"], text=True).strip()

    identities = printed(SCRIPT)
    assert printed(f"{WORKER}\n{SCRIPT}") == f"[True, True]\n{identities}"
