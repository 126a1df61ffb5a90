"""A control keeps its place in the schedule, in every framework and in scripts."""

import optax
import pytest
import torch
from test_scripts import executed, exported, relay

import optgauntlet
from optgauntlet import Setup

WARMUP = 1000
BUILT_IN = f"momentum:lr=0.01,momentum=0.9,warmup={WARMUP}"
# The primer falls by 1e10 and ends early, so the probe's place is not that of its steps.
CUT_SHORT = (("line:scale=1e7", 100), ("line:scale=0", 300), ("quad_bowl:scale=flat", 100))


def rate(step):
    return 0.01 * (step + 1.0) / WARMUP


def in_torch(params):
    optimizer = torch.optim.SGD(params, lr=0.01, momentum=0.9)
    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: (t + 1) / WARMUP)


def in_optax():
    return optax.sgd(lambda step: rate(step.astype(float)), momentum=0.9)


def injected():
    return optax.inject_hyperparams(optax.sgd)(lambda step: rate(step.astype(float)), momentum=0.9)


def replayed(chain, optimizer):
    return optgauntlet.replay(optgauntlet.Counterexample(chain, None), optimizer)


@pytest.mark.parametrize("source", [in_torch, in_optax, injected])
@pytest.mark.parametrize("failure", ["divergence", "spike"])
def test_a_schedule_has_the_control_of_the_built_in_warm_up(source, failure):
    chain = relay(*CUT_SHORT, failure=failure, extreme=False)
    script, replay = exported(chain, Setup(source, dtype="float64"))
    expected, scope = replayed(chain, BUILT_IN), executed(script)
    assert replay["score"] == pytest.approx(expected["score"], rel=1e-6)
    assert scope["failed"] == replay["failed"]
    if failure == "spike":
        shown = scope["largest_step"](scope["paths"][-1]) / scope["usual"]
        assert shown == pytest.approx(replay["score"], rel=1e-6)
    else:
        assert replay["control_score"] == pytest.approx(expected["control_score"], rel=1e-6)
        shown = scope["fresh"] / scope["loss"]
        assert shown == pytest.approx(replay["control_score"] / replay["score"], rel=1e-6)


@pytest.mark.parametrize("source", [in_torch, in_optax])
def test_the_same_holds_on_a_network(source):
    chain = relay(("network/least_squares", 150), ("network/least_squares", 100), failure="spike")
    script, replay = exported(chain, Setup(source, dtype="float64"))
    expected = replayed(chain, BUILT_IN)["losses"]["control"]
    assert replay["losses"]["control"] == pytest.approx(expected, rel=1e-6)
    assert executed(script)["fresh"].loss == pytest.approx(expected, rel=1e-6)


def test_an_accumulators_schedule_moves_once_in_so_many_steps():
    accumulating = optax.MultiSteps(optax.sgd(rate), 4).gradient_transformation()
    replay = replayed(relay(("line", 40), ("line", 100)), accumulating)
    assert replay["control_score"] == pytest.approx(replay["score"], rel=1e-5)


def test_a_rate_that_has_decayed_is_no_stall():
    def decaying(params):
        optimizer = torch.optim.SGD(params, lr=0.1)
        return optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 100, 1e-4)

    script, replay = exported(relay(("line", 100), ("quad_bowl", 100), failure="stall"), decaying)
    assert replay["control_score"] == replay["score"] < 0.1
    assert not replay["failed"]
    assert not executed(script)["failed"]


def test_lanes_at_different_places_each_get_their_own_control():
    plain = optax.sgd(rate)
    attack = optgauntlet.attack(plain, find="spike", tests="line", links=3, budget=40)
    assert attack["standing"] == "passed"
    assert attack["worst_score"] == pytest.approx(1, rel=1e-3)
