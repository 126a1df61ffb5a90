"""A torch optimizer gets a built-in network's tensors as one only where no number changes."""

from functools import partial

import pytest
import torch

import optgauntlet
from optgauntlet import Setup
from optgauntlet._drivers.driver import Tensor
from optgauntlet._recipes.parameters import Parameters
from optgauntlet._subject.subject import Subject

SHAPES = {"embed.weight": (16, 8), "norm.weight": (64,), "head.weight": (8, 16)}
MODEL = Parameters(tuple(Tensor(*each, "float32") for each in SHAPES.items()), "training")


def is_merged(optimizer, **options):
    return len(Subject(Setup(optimizer, **options)).training(MODEL)._parameters.tensors) == 1


class Filtered(torch.optim.Optimizer):
    """SGD on what `change(parameter, step)` makes of each gradient."""

    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr})
        self.steps = 0

    @torch.no_grad()
    def step(self):
        self.steps += 1
        for group in self.param_groups:
            for p in group["params"]:
                p.sub_(group["lr"] * self.change(p, self.steps))


class DecaysMatrices(Filtered):
    def change(self, p, step):
        return p.grad + 0.01 * p * (p.ndim > 1)


class ClampsSpikesOfMatrices(Filtered):
    def change(self, p, step):
        return p.grad.clamp(-1e4, 1e4) if p.ndim > 1 else p.grad


class FreezesMatricesLate(Filtered):
    def change(self, p, step):
        return p.grad * (p.ndim < 2 or step < 390)


class SkipsAMatrixOfAHugeNorm(Filtered):
    def change(self, p, step):
        return p.grad * (p.ndim < 2 or bool(p.grad.norm() < 1e15))


def routes_by_name(named_parameters, lr=0.01):
    groups = [{"params": [p], "eps": 1 if "head" in name else 1e-8} for name, p in named_parameters]
    return torch.optim.Adam(groups, lr)


@pytest.mark.parametrize("optimizer", [torch.optim.AdamW, partial(torch.optim.Adam, foreach=True)])
def test_a_pointwise_optimizer_is_merged_unless_it_may_not_be_batched(optimizer):
    assert is_merged(optimizer)
    assert not is_merged(optimizer, batched=False)


@pytest.mark.parametrize(
    "optimizer",
    [
        DecaysMatrices,
        ClampsSpikesOfMatrices,
        FreezesMatricesLate,
        SkipsAMatrixOfAHugeNorm,
        routes_by_name,
    ],
)
def test_one_that_tells_tensors_apart_is_not(optimizer):
    assert Subject(Setup(optimizer)).max_lanes > 1, "the trial of unit tests cannot see it"
    assert not is_merged(optimizer)


def test_merging_changes_no_bit_of_a_run():
    options = {"network": "transformer", "rates": [0.01], "seeds": 1}
    merged, apart = (
        optgauntlet.train(torch.optim.AdamW, batched=batched, **options)["networks"]
        for batched in (True, False)
    )
    assert merged == apart
