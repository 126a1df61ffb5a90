"""A smoke test, which `.ci/versions` also runs on the oldest and newest versions that we support.

Each test imports its own framework, since not every environment there has both.
"""

import runpy
import subprocess
import sys

import pytest

import optgauntlet

BRIEF = {"suite": "tiny", "runs": 2, "steps": 5}

ANNOTATED = """
from dataclasses import dataclass
from typing import TYPE_CHECKING

import optgauntlet

if TYPE_CHECKING:
    from numpy import ndarray as Array


@dataclass
class Mean:
    last: "Array"

    def including(self, gradient: "Array") -> "Array":
        return (self.last + gradient) / 2


def averaged(x: "Array", gradient: "Array", state: dict, lr: float = 0.01) -> "Array":
    previous, state["previous"] = state.get("previous", gradient), gradient
    return x - lr * Mean(previous).including(gradient)


if __name__ == "__main__":
    rates = {"lr": [0.1, 0.2]}
    swept = optgauntlet.bench(averaged, values=rates, suite="tiny", runs=1, steps=2, threads=2)
    assert swept["computed"] > 0
    defects = optgauntlet.check(averaged, threads=1).defects
    next(each for each in defects if each.law == "memory").save("defect.py")
"""


def test_numpy_step_with_annotations_for_type_checkers_only(tmp_path):
    is_lazy = sys.version_info >= (3, 14)
    text = ANNOTATED.replace('"Array"', "Array") if is_lazy else ANNOTATED
    (tmp_path / "mine.py").write_text(text)
    subprocess.run([sys.executable, "-W", "error::UserWarning", "mine.py"], check=True)
    assert "def averaged(" in (tmp_path / "defect.py").read_text()
    assert runpy.run_path("defect.py")["failed"]


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_numpy_step_in_each_format(dtype):
    def step(x, gradient, state, lr=0.01):
        state["velocity"] = 0.9 * state.get("velocity", 0) + gradient
        return x - lr * state["velocity"]

    assert optgauntlet.bench(step, dtype=dtype, threads=1, **BRIEF)["computed"] > 0


def test_torch_float16_example_of_the_readme():
    import torch

    attack = optgauntlet.attack(torch.optim.Adam, dtype="float16", pool="extreme", budget=200)
    attack.counterexample.save("bug.py")
    assert runpy.run_path("bug.py")["failed"]


def test_torch_scheduler_leaves_a_tensor_rate_alone():
    import torch

    rate = torch.tensor(0.125)

    def make(params):
        optimizer = torch.optim.Adam(params, lr=rate)
        return optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=4)

    assert optgauntlet.bench(make, threads=1, **BRIEF)["computed"] > 0
    assert rate.item() == 0.125


def test_optax_is_reused_until_it_is_edited():
    import optax

    def computed(limit):
        inner = optax.chain(optax.clip(limit), optax.adam(0.01))
        return optgauntlet.bench(optax.MultiSteps(inner, 2), threads=1, **BRIEF)["computed"]

    assert [computed(limit) > 0 for limit in (1e8, 1e8, 1e9)] == [True, False, True]
