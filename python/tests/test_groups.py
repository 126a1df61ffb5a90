"""A run steps one tensor, so some of an optimizer's groups and values are never reached."""

from collections import deque

import pytest
import pytorch_optimizer
import torch
from examples_of_optimizers import Clipped, ForgetfulWarmup
from torch.optim.lr_scheduler import LambdaLR, LinearLR, SequentialLR, StepLR

import optgauntlet
from optgauntlet import InputError, Setup
from optgauntlet._subject.subject import Subject


def by_shape(params, **of_vectors):
    return [
        {"params": [p for p in params if p.ndim > 1]},
        {"params": [p for p in params if p.ndim < 2], **of_vectors},
    ]


def two_groups(params, lr=0.02, vector_lr=0.003, momentum=0.5):
    return torch.optim.SGD(by_shape(params, lr=vector_lr), lr=lr, momentum=momentum)


def scheduled(params, lr=0.02, vector_lr=0.003, late=5000):
    optimizer = two_groups(params, lr, vector_lr)
    stages = [LinearLR(optimizer), StepLR(optimizer, 10)]
    return optimizer, SequentialLR(optimizer, stages, [late])


def drops_empty_groups(params, lr=0.02, vector_lr=0.003):
    groups = [group for group in by_shape(params, lr=vector_lr) if group["params"]]
    return torch.optim.SGD(groups, lr=lr)


def two_optimizers(params, lr=0.02, vector_lr=0.003):
    matrices, vectors = by_shape(params)
    return torch.optim.SGD([matrices], lr=lr), torch.optim.SGD([vectors], lr=vector_lr)


def passes_on(params, **values):
    return torch.optim.SGD(by_shape(params, lr=0.003), **values)


def reads_its_defaults(params, lr=0.01):
    return ForgetfulWarmup([{"params": params, "lr": 0.5}], lr=lr)


def late_effects(params, limit=1e9, decay_at=5000, window=1000, ceiling=1e12):
    optimizer = Clipped(params, limit=limit)
    optimizer._history = deque(maxlen=window)
    optimizer.register_step_pre_hook(lambda *_: torch.nn.utils.clip_grad_value_(params, ceiling))
    return optimizer, LambdaLR(optimizer, lambda step: 1 if step < decay_at else 0.1)


def described(optimizer, **options):
    profile = Subject(Setup(optimizer, **options)).profile
    return dict(profile.values), dict(profile.facts)


@pytest.mark.parametrize(
    ("factory", "layout", "offered"),
    [
        (two_groups, "vector", {"vector_lr", "momentum"}),
        (two_groups, "matrix", {"lr", "momentum"}),
        (scheduled, "vector", {"vector_lr", "late"}),
        (drops_empty_groups, "vector", {"vector_lr"}),
        (two_optimizers, "vector", {"vector_lr"}),
        (passes_on, "vector", {"momentum", "dampening", "weight_decay"}),
        (passes_on, "matrix", {"lr", "momentum", "dampening", "weight_decay"}),
        (reads_its_defaults, "vector", {"lr"}),
        (late_effects, "vector", {"limit", "decay_at", "window", "ceiling"}),
    ],
)
def test_only_values_that_reach_the_stepped_group_are_offered(factory, layout, offered):
    assert set(described(factory, layout=layout)[0]) == offered


def test_an_ignored_rate_is_named_and_has_no_frontier():
    assert described(two_groups)[1]["no effect"] == "lr"
    with pytest.raises(InputError, match="vector_lr"):
        optgauntlet.frontier(two_groups, "lr", tests="line")


@pytest.mark.parametrize("factory", [two_groups, scheduled, two_optimizers])
@pytest.mark.parametrize(
    ("layout", "groups", "rate"),
    [
        ("vector", "group 2 of 2 stepped, group 1 never stepped", 0.003),
        ("matrix", "group 1 of 2 stepped, group 2 never stepped", 0.02),
    ],
)
def test_the_facts_name_the_stepped_group_and_its_rate(factory, layout, groups, rate):
    facts = described(factory, layout=layout)[1]
    assert facts["groups"] == groups
    assert facts["settings"].startswith(f"lr={rate},")
    assert facts["shapes"].startswith(f"one {layout}")


def test_muon_is_said_to_get_a_matrix_of_one_number_on_the_mild_pool():
    facts = described(torch.optim.Muon)[1]
    assert "1\N{MULTIPLICATION SIGN}1 on the mild pool" in facts["shapes"]
    assert not facts.keys() & {"groups", "no effect"}


def test_the_adamw_values_of_a_muon_are_not_offered_for_its_matrix():
    offered = described(pytorch_optimizer.Muon)[0]
    assert "lr" in offered
    assert "adamw_lr" not in offered


def test_state_is_read_from_and_written_to_the_stepped_group():
    def decaying(params):
        optimizer = two_groups(params, momentum=0)
        return optimizer, StepLR(optimizer, 1, gamma=0.5)

    driver = Subject(Setup(decaying)).recipe.start(torch.zeros(1, 1).double().numpy())
    assert driver.state()["group.lr"] == 0.003
    driver.replace("group.lr", 1.0)
    assert [group["lr"] for group in driver.groups()] == [0.02, 1.0]
