"""Each driver moves as a plain loop of its framework does."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import jax
import numpy as np
import optax
import pytest
import torch
from scenarios import CHECKPOINT, numbers, play, play_all, six_steps

from optgauntlet import InputError, Setup
from optgauntlet._commands.call import distinct, operand
from optgauntlet._subject.subject import Subject


def describe(source, **setup):
    with closing(Subject(Setup(source, **setup), supervised=True)) as subject:
        return json.loads(subject.interface())


def split(row):
    return [row[:12].reshape(4, 3), row[12:]]


def nested(row):
    weight, bias = split(row)
    return {"blocks": {"0": {"mlp": {"weight": weight}}, "1": {"norm": {"bias": bias}}}}


def torch_loop(make, before_fourth=None, dtype=torch.float32):
    start, *gradients = torch.tensor(numbers()).to(dtype)
    params = [torch.nn.Parameter(each.clone()) for each in split(start)]
    made = make(params)
    parts, rows = made if isinstance(made, tuple) else (made,), [start]
    for step, row in enumerate(gradients, 1):
        if step == 4 and before_fourth:
            before_fourth(parts[0], params)
        for p, gradient in zip(params, split(row), strict=True):
            p.grad = gradient
        for part in parts:
            part.step()
        rows.append(torch.cat([p.detach().flatten() for p in params]))
    return torch.cat(rows).double().numpy(), parts[0]


def scheduled(params, **values):
    optimizer = torch.optim.AdamW(params, **values)
    return optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)


def routed(params, lr=0.01):
    matrices, vectors = ([p for p in params if p.ndim == ndim] for ndim in (2, 1))
    return torch.optim.Muon(matrices, lr=lr), torch.optim.Adam(vectors, lr=lr)


class Counting(torch.optim.SGD):
    def __init__(self, params, spoilt_at=0):
        super().__init__(params, lr=0.1)
        self.spoilt_at, self.steps, self.best = spoilt_at, 0, math.inf

    def step(self):
        self.steps += 1
        if self.steps == self.spoilt_at:
            self.param_groups[0]["lr"] = math.nan
        super().step()


@pytest.mark.parametrize("source", [torch.optim.AdamW, scheduled, routed])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch_follows_a_plain_loop_also_through_a_checkpoint(source, dtype):
    expected, _ = torch_loop(source, dtype=getattr(torch, dtype))
    scenarios = [
        six_steps(dtype=dtype),
        six_steps(dtype=dtype, events=[CHECKPOINT], reuse_grad=True),
    ]
    for stop, _, rows in play_all(source, scenarios):
        assert stop is None
        np.testing.assert_array_equal(rows, expected)


def test_state_is_summed_over_tensors():
    _, optimizer = torch_loop(torch.optim.Adam)
    state = play(torch.optim.Adam, six_steps()).state
    expected = sum(each["exp_avg"].double().abs().sum() for each in optimizer.state.values())
    assert state["exp_avg"] == pytest.approx(expected.item())
    assert (state["step"], state["group.lr"]) == (12, 1e-3)


def test_a_checkpoint_makes_a_new_optimizer():
    assert play(Counting, six_steps(events=[CHECKPOINT, CHECKPOINT])).state["self.steps"] == 3


def test_values_reach_the_constructor_and_groups_and_can_be_set():
    def make(params):
        groups = [{"params": params[:1]}, {"params": params[1:], "betas": (0.5, 0.7), "lr": 0.1}]
        return torch.optim.Adam(groups, betas=(0.8, 0.7), amsgrad=True)

    def change(optimizer, _):
        for group in optimizer.param_groups:
            group["betas"] = (group["betas"][0], 0.6)

    one = six_steps(
        values={"amsgrad": True, "beta2": 0.7},
        groups=[{}, {"beta1": 0.5, "lr": 0.1}],
        events=[{"event": "set", "name": "beta2", "value": 0.6}],
    )
    *_, rows = play(torch.optim.Adam, one, values={"betas": (0.8, 0.9)})
    np.testing.assert_array_equal(rows, torch_loop(make, change)[0])


def test_an_added_group_moves_from_then_on_and_is_in_checkpoints():
    expected, _ = torch_loop(
        lambda params: torch.optim.Adam(params[:1]),
        lambda optimizer, params: optimizer.add_param_group({"params": params[1:], "lr": 0.1}),
    )
    one = six_steps(groups=[{}, {"lr": 0.1}], events=[{"event": "add_group"}, CHECKPOINT])
    for link in one["links"][:1]:
        link["gradients"] = [link["gradients"][0], {"pattern": "absent"}]
    rows = play(torch.optim.Adam, one).rows
    np.testing.assert_array_equal(rows, expected)


class Observer(torch.optim.SGD):
    def step(self):
        (p,) = self.param_groups[0]["params"]
        self.first = getattr(self, "first", p.grad)
        self.reused = int(self.first is p.grad)
        self.strides = [p.stride()[-1], p.grad.stride()[-1]]
        super().step()


@pytest.mark.parametrize(("shape", "stride"), [((4, 3), 4), ((2, 3, 4), 6), ((2, 3, 4, 5), 3)])
def test_strides_and_reuse_reach_the_optimizer(shape, stride):
    scenarios = [
        six_steps([shape]),
        six_steps([shape], [CHECKPOINT], strided=True, reuse_grad=True),
    ]
    (_, plain, rows), (_, other, other_rows) = play_all(lambda params: Observer(params), scenarios)
    assert (plain["self.strides"], plain["self.reused"]) == (2, 0)
    assert (other["self.strides"], other["self.reused"]) == (2 * stride, 1)
    np.testing.assert_allclose(rows, other_rows, rtol=1e-6)


def numpy_sgd(x, gradient, state, lr=0.1):
    state["steps"] = state.get("steps", 0) + 1
    return x - lr * gradient


@pytest.mark.parametrize("source", [torch.optim.SGD, optax.sgd, numpy_sgd])
def test_descent_on_a_bowl_has_its_closed_form_for_every_shape(source):
    shapes = [(), (0,), (3, 0), (2, 3)]
    start, slope = numbers(shapes)[:2]
    stop, _, rows = play(
        source, six_steps(shapes, [CHECKPOINT], "bowl"), values={"lr": 0.1}, dtype="float64"
    )
    assert stop is None
    expected = [start - slope / 2 * (1 - 0.8**step) for step in range(7)]
    np.testing.assert_allclose(rows, np.ravel(expected), rtol=1e-12)


def test_numpy_has_a_state_for_each_tensor_and_takes_a_new_rate():
    one = six_steps(
        events=[{"event": "set", "name": "lr", "value": 0.0}], strided=True, reuse_grad=True
    )
    _, state, rows = play(numpy_sgd, one, dtype="float64")
    assert state == {"steps": 12}
    np.testing.assert_allclose(rows[-15:], numbers()[0] - 0.1 * numbers()[1:4].sum(axis=0))


def test_without_a_gradient_nothing_moves():
    _, state, rows = play(torch.optim.AdamW, six_steps(pattern="absent"), dtype="float64")
    np.testing.assert_array_equal(rows, np.tile(rows[:15], 7))
    assert "exp_avg" not in state


@pytest.mark.parametrize("source", [torch.optim.LBFGS, optax.lbfgs])
def test_lbfgs_reaches_the_bottom_of_the_loss_that_it_is_shown(source):
    start, slope = numbers()[:2]
    rows = play(source, six_steps(pattern="bowl"), dtype="float64").rows
    np.testing.assert_allclose(rows[-15:], start - slope / 2, atol=1e-6)


def test_a_closure_is_given_only_if_it_changes_the_moves():
    class Indifferent(torch.optim.SGD):
        factor = 1

        def step(self, closure=None):
            self.closures = int(closure is not None)
            self.param_groups[0]["lr"] = 0.1 * (self.factor if closure else 1)
            super().step()

    class Affected(Indifferent):
        factor = 2

    counts = [play(each, six_steps()).state["self.closures"] for each in (Indifferent, Affected)]
    assert counts == [0, 1]


def test_random_draws_depend_on_the_seed_and_not_on_a_checkpoint():
    class Noisy(torch.optim.SGD):
        def step(self):
            for p in self.param_groups[0]["params"]:
                p.data += torch.randn_like(p) + np.random.rand()

    scenarios = [six_steps(), six_steps(events=[CHECKPOINT]), six_steps(seed=1)]
    plain, resumed, other = (rows.tolist() for *_, rows in play_all(Noisy, scenarios))
    assert plain == resumed != other


@pytest.mark.parametrize(
    "make",
    [
        lambda b1=0.9: optax.adam(0.1, b1),
        lambda b1=0.9: optax.chain(optax.add_noise(b1, 0.5, key=0), optax.sgd(0.1)),
        lambda b1=0.9: optax.lookahead(optax.adam(0.1, b1), 2, 0.5),
    ],
)
def test_optax_follows_a_plain_loop(make):
    start, *gradients = numbers().astype(np.float32)
    transformation, params, expected = make(0.5), nested(start), [start]
    if isinstance(transformation.init(params), optax.LookaheadState):
        params = optax.LookaheadParams.init_synced(params)
    state = transformation.init(params)
    for row in gradients:
        updates, state = transformation.update(nested(row), state, params)
        params = optax.apply_updates(params, updates)
        expected += map(np.ravel, jax.tree.leaves(getattr(params, "fast", params)))
    scenarios = [
        six_steps(events=[CHECKPOINT], values={"b1": 0.5}, eager=each) for each in (False, True)
    ]
    for stop, _, rows in play_all(make, scenarios):
        assert stop is None
        np.testing.assert_allclose(rows, np.concatenate(expected), atol=1e-5)


def test_an_interface_lists_options_and_abilities():
    found = describe("torch.optim.SGD:lr=0.01")
    options = {each["name"]: (each["kind"], each["value"]) for each in found["options"]}
    assert found["name"] == "torch.optim.SGD:lr=0.01"
    assert (options["lr"], options["momentum"]) == (("number", 0.01), ("number", 0))
    assert (options["foreach"], options["maximize"]) == (("switch", None), ("switch", False))
    assert [name for name, can in found["can"].items() if not can] == ["generator"]
    assert found["operations"] < 150

    found = describe(scheduled)
    assert (found["scheduled"], found["can"]["add_group"]) == (True, False)
    assert {"lr", "beta1"} <= {each["name"] for each in found["options"] if each["in_groups"]}
    assert not describe(routed)["can"]["groups"]
    assert describe(torch.optim.LBFGS)["operations"] > 750
    (rate,) = describe(lambda params: torch.optim.Adam(params))["options"]
    assert (rate["name"], rate["in_constructor"], rate["in_groups"]) == ("lr", False, True)


def test_a_scheduler_that_cannot_be_saved_is_not_blamed():
    class Plain:
        def step(self):
            pass

    def make(params):
        return torch.optim.Adam(params), Plain()

    assert not describe(make)["can"]["checkpoint"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("torch.optim.SparseAdam", "dense gradients"),
        ("torch.optim.Adam:lr=-1", "Invalid learning rate"),
        ("torch.optim.Adam:rate=1", "unknown value `rate`"),
        ("optax.adam", "give the missing value"),
    ],
)
def test_what_cannot_be_driven_is_bad_input(name, reason):
    with pytest.raises(InputError, match=reason):
        describe(name)


def test_a_run_ends_at_a_non_finite_parameter_and_a_sentinel_is_not_reported():
    stop, state, rows = play(Counting, six_steps(values={"spoilt_at": 3}))
    assert (stop, len(rows), state["group.lr"]) == (None, 4 * 15, "nan")
    assert "self.best" not in state


def test_torch_runs_from_another_thread():
    with ThreadPoolExecutor(1) as thread:
        *_, rows = thread.submit(
            play, lambda params: torch.optim.Adam(params), six_steps()
        ).result()
    np.testing.assert_array_equal(rows, torch_loop(torch.optim.Adam)[0])


def test_two_lambdas_get_different_names():
    sources = [lambda params: torch.optim.Adam(params), lambda params: torch.optim.Adam(params, 1)]
    runners = distinct([operand(each, {}, supervised=True) for each in sources])
    assert list(map(str, runners)) == ["python.Adam", "python.Adam_2"]
    assert operand("adam", {"values": {"lr": 0.1}}, supervised=True) == "adam:lr=0.1"
