"""Schedulers, and optimizers in several groups, behave on tests as they do in training."""

import numpy as np
import optax
import pytest
import test_defect_scripts as defects
import torch
from test_scripts import executed, exported, relay
from torch.optim import SGD, lr_scheduler

import optgauntlet
from optgauntlet import InputError, Setup
from optgauntlet._subject.subject import Subject

RATE = torch.tensor(0.125)


def stepped(optimizer, losses):
    batch, x = Subject(Setup(optimizer)).batch(1, 1), np.zeros((1, 1))
    for loss in losses:
        x = batch.step(x, np.ones((1, 1)), lambda at, loss=loss: (np.array([loss]), at * 0 + 1))
    return {name: value.ravel().tolist() for name, value in batch.named_state().items()}


def halving(params, lr=0.125):
    optimizer = SGD(params, lr=lr)
    return optimizer, lr_scheduler.ChainedScheduler(
        [lr_scheduler.ConstantLR(optimizer, 0.5, 1000), lr_scheduler.StepLR(optimizer, 10, 0.5)]
    )


def halving_a_global(params):
    return halving(params, RATE)


@pytest.mark.parametrize("optimizer", [Setup(halving, values={"lr": RATE}), halving_a_global])
def test_a_tensor_rate_acts_as_its_number_and_is_left_as_it_was(optimizer):
    chain = relay(("abs", 15), ("quad_bowl", 100, True))
    script, replay = exported(chain, optimizer)
    assert RATE.item() == 0.125
    assert replay["score"] == pytest.approx(exported(chain, halving)[1]["score"], rel=1e-6)
    scope = executed(script)
    assert scope["run"](scope["LINKS"], 0.0)[3] == scope["loss"]


def on_plateau(**options):
    def make(params):
        optimizer = SGD(params, lr=0.1)
        return optimizer, lr_scheduler.ReduceLROnPlateau(optimizer, **options)

    return make


def optax_on_plateau():
    return optax.chain(optax.sgd(0.1), optax.contrib.reduce_on_plateau(patience=10))


@pytest.mark.parametrize(
    ("optimizer", "part", "first"),
    [
        (on_plateau(), "group.lr", 0.1),
        (on_plateau(mode="max"), "group.lr", 0.1),
        (on_plateau(threshold_mode="abs"), "group.lr", 0.1),
        (optax_on_plateau, "scale", 1.0),
    ],
)
def test_a_plateau_lowers_the_rate_and_progress_does_not(optimizer, part, first):
    assert stepped(optimizer, [-0.25] * 15)[part] == pytest.approx([first / 10])
    assert stepped(optimizer, np.linspace(1, -500, 15))[part] == pytest.approx([first])


def one_cycle(params):
    optimizer = SGD(params, lr=0.1)
    return optimizer, lr_scheduler.OneCycleLR(optimizer, 0.1, 20, anneal_strategy="linear")


def warm_then_one_cycle(params):
    optimizer, cycle = one_cycle(params)
    warm = lr_scheduler.ConstantLR(optimizer, total_iters=3)
    return optimizer, lr_scheduler.SequentialLR(optimizer, [warm, cycle], [3])


@pytest.mark.parametrize("optimizer", [one_cycle, warm_then_one_cycle])
def test_a_one_cycle_schedule_stays_at_its_last_rate(optimizer):
    assert stepped(optimizer, [0.0] * 50)["group.lr"] == pytest.approx([0.1 / 25 / 1e4])


def test_a_defects_script_outlasts_a_one_cycle_schedule():
    fields = defects.defect(defects.scenario(defects.link(30, "noise")), "runs")
    assert executed(defects.script(fields, one_cycle))["failed"] is False


class Decay:
    """It has no `state_dict`."""

    def __init__(self, optimizer):
        self.optimizer = optimizer

    def step(self):
        self.optimizer.param_groups[0]["lr"] *= 0.9


def decaying(params):
    optimizer = SGD(params, lr=0.1)
    return optimizer, Decay(optimizer)


def test_what_cannot_be_saved_gets_no_checkpoint():
    assert not Subject(Setup(decaying)).traits.checkpoint_loses_state
    chains = [relay(("abs", 5), ("quad_bowl", 100, flag)) for flag in (True, False)]
    assert len({exported(chain, decaying)[1]["score"] for chain in chains}) == 1


def decay_and_no_decay(params):
    matrices = {"params": [p for p in params if p.ndim > 1], "weight_decay": 0.1}
    others = {"params": [p for p in params if p.ndim < 2], "lr": 0.5}
    optimizer = SGD([matrices, others], lr=0.1, momentum=0.5)
    return optimizer, lr_scheduler.ExponentialLR(optimizer, 0.5)


def two_optimizers(params):
    first, second = (SGD([{"params": held}], lr=0.5, momentum=0.5) for held in ([], params))
    return first, second, lr_scheduler.ExponentialLR(second, 0.5)


@pytest.mark.parametrize("optimizer", [decay_and_no_decay, two_optimizers])
def test_the_state_is_that_of_the_group_which_holds_the_parameter(optimizer):
    state = stepped(optimizer, [0.0] * 2)
    assert (state["group.lr"], state["momentum_buffer"]) == ([0.125], [1.5])


@pytest.mark.parametrize(
    "optimizer",
    [
        on_plateau(patience=2, factor=0.5),
        optax_on_plateau,
        one_cycle,
        decaying,
        two_optimizers,
    ],
)
def test_a_script_schedules_as_the_engine_did(optimizer):
    script, replay = exported(relay(("quad_bowl", 30), ("quad_bowl", 100, True)), optimizer)
    assert -executed(script)["loss"] / 0.25 == pytest.approx(replay["score"], rel=1e-4)


def test_a_state_that_we_cannot_read_is_no_finding():
    def step(x, gradient, state):
        state["count"] = state.get("count", 0) + 1
        state["big"] = 10**400 if state["count"] > 150 else state["count"]
        return x - 0.01 * gradient

    with pytest.raises(InputError, match="cannot handle the optimizer's state: OverflowError"):
        optgauntlet.replay(
            optgauntlet.Counterexample(relay(("abs", 200), ("abs", 100)), None), step
        )
