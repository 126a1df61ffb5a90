import numpy as np
import optax
import prodigyopt
import pytest
import pytorch_optimizer
import schedulefree
import torch
from examples_of_optimizers import Clipped, ForgetfulWarmup, heavy_ball

from optgauntlet import Setup, attack, bench
from optgauntlet._subject.subject import Subject


def subject(optimizer, **options):
    return Subject(Setup(optimizer, **options))


def scheduled(kind, **values):
    def factory(params):
        optimizer = torch.optim.SGD(params, lr=0.1)
        return optimizer, kind(optimizer, **values)

    return factory


def skips_nonfinite_steps(x, gradient, state):
    return x - 0.1 * gradient if np.isfinite(gradient).all() else x


def rate_depends_on_size(x, gradient, state):
    return x - (0.1 if x.size < 5000 else 0.2) * gradient


def couples_faintly_and_late(x, gradient, state):
    state["step"] = state.get("step", 0) + 1
    leak = 1e-10 * np.tanh(gradient).mean() if state["step"] > 100 else 0
    return x - 0.1 * gradient - leak


def adds_noise(x, gradient, state):
    return x - 0.1 * gradient + np.random.normal(0, 0.01, x.shape)


@pytest.mark.parametrize(
    "optimizer",
    [
        torch.optim.Adam,
        torch.optim.Rprop,
        schedulefree.AdamWScheduleFree,
        scheduled(torch.optim.lr_scheduler.StepLR, step_size=10),
        heavy_ball,
        optax.lamb(0.1),
    ],
)
def test_runs_that_do_not_interact_share_an_instance(optimizer):
    assert subject(optimizer).max_lanes > 1


@pytest.mark.parametrize(
    "optimizer",
    [
        Clipped,
        lambda params: Clipped(params, limit=1e9),
        prodigyopt.Prodigy,
        pytorch_optimizer.Lamb,
        "torch.optim.LBFGS:max_iter=2,history_size=2",
        torch.optim.Muon,
        scheduled(torch.optim.lr_scheduler.ReduceLROnPlateau),
        skips_nonfinite_steps,
        rate_depends_on_size,
        couples_faintly_and_late,
        adds_noise,
    ],
)
def test_any_coupling_gets_an_instance_per_run(optimizer):
    found = subject(optimizer)
    assert found.max_lanes == 1
    assert "instance per run" in dict(found.profile.facts)["batching"]


@pytest.mark.parametrize(
    ("optimizer", "values", "suite"),
    [
        (torch.optim.Adam, {}, "paper"),
        (prodigyopt.Prodigy, {}, "quick"),
        (torch.optim.LBFGS, {"max_iter": 1, "history_size": 2}, "quick"),
        (torch.optim.LBFGS, {}, "tiny"),
    ],
)
def test_the_default_suite_shrinks_with_the_work_in_a_step(optimizer, values, suite, tmp_path):
    brief = {"runs": 1, "steps": 1, "threads": 1, "out": tmp_path}
    setup = Setup(optimizer, values=values)
    assert bench(setup, **brief).to_dict()["computed"] > 0
    assert bench(setup, suite=suite, **brief).to_dict()["computed"] == 0


@pytest.mark.parametrize(
    ("optimizer", "dtype", "free"),
    [
        (torch.optim.Adam, "float32", True),
        (torch.optim.Adam, "bfloat16", True),
        ("torch.optim.LBFGS:max_iter=2,history_size=2", "float32", True),
        (optax.adam(1e-3), "float32", True),
        (torch.optim.AdamW, "float32", False),
        (torch.optim.AdamW, "bfloat16", False),
        ("torch.optim.SGD:weight_decay=1e-8", "float32", False),
        (prodigyopt.Prodigy, "float32", False),
        (schedulefree.AdamWScheduleFree, "float32", False),
        (optax.adamw(1e-3), "float32", False),
    ],
)
def test_position_freedom_is_found(optimizer, dtype, free):
    assert subject(optimizer, dtype=dtype).traits.position_free == free


def test_state_includes_param_groups_and_tells_counters_from_memory():
    parts = {part.name: part.counter for part in subject(prodigyopt.Prodigy).parts(1)}
    assert (parts["exp_avg"], parts["group.d"], parts["group.k"]) == (False, False, True)
    assert "group.eps" not in parts


def test_only_a_lossy_checkpoint_is_offered_to_the_search():
    assert subject(ForgetfulWarmup).traits.checkpoint_loses_state
    assert not subject(torch.optim.Adam).traits.checkpoint_loses_state
    stepped = scheduled(torch.optim.lr_scheduler.StepLR, step_size=7)
    assert not subject(stepped).traits.checkpoint_loses_state


def test_a_checkpoint_in_one_lane_leaves_the_others_alone():
    forgetful = subject(ForgetfulWarmup, dtype="float64")

    def ends(checkpoints):
        batch, x = forgetful.batch(1, len(checkpoints)), np.zeros((1, len(checkpoints)))
        for step in range(40):
            for lane in np.flatnonzero(np.array(checkpoints) == step):
                batch.checkpoint(lane)
            x = batch.step(x, np.ones_like(x), None)
        return x[0].tolist()

    together = ends([-1, 10, 25, 10])
    assert together == [ends([step])[0] for step in (-1, 10, 25, 10)]
    assert len(set(together)) == 3


def capped(x, gradient, state, lr=1e-6):
    move = lr * np.sign(gradient)
    return x - move / max(1, np.linalg.norm(np.nan_to_num(move)))


def lopsided(x, gradient, state):
    return x - np.where(gradient > 0, -0.01, 0.01) * gradient


def test_coupling_that_only_a_higher_rate_wakes_is_found_there():
    gentle = subject(capped)
    with gentle.recipe.session():
        assert gentle.with_value("lr", 1e-7).max_lanes > 1
        assert gentle.with_value("lr", 0.5).max_lanes == 1


def test_an_optimizer_that_fails_only_on_mirrored_tests_is_run_on_them():
    failing = attack(lopsided, tests=["quad_bowl"], budget=1).to_dict()["fails_alone"]
    assert failing == ["quad_bowl:mirror"]


@pytest.mark.parametrize(
    ("optimizer", "name", "counter"),
    [(pytorch_optimizer.MADGRAD, "x0", False), (torch.optim.ASGD, "mu", True)],
)
def test_an_unchanged_scalar_may_be_a_counter_but_not_an_unchanged_tensor(optimizer, name, counter):
    assert {part.name: part.counter for part in subject(optimizer).parts(1)}[name] == counter
