"""`diagnose`, held to plain loops of torch and optax."""

import copy
import random
from pathlib import Path
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import schedulefree
import torch
from pytorch_optimizer import Lookahead
from torch import nn

from optgauntlet import InputError, diagnose
from optgauntlet._diagnosis.checkpoint import ageing


def loss(model, batch):
    return (model(batch[0]) - batch[1]).square().mean()


def batches(count):
    inputs = torch.randn(count, 64, 6).clamp(-1.5, 1.5)
    return [(x, x[:, :1].sin() + 0.1 * torch.randn(64, 1)) for x in inputs]


def plain_loop(model, optimizers, given, schedulers=()):
    losses = []
    for batch in given:
        model.zero_grad()
        value = loss(model, batch)
        value.backward()
        for each in (*optimizers, *schedulers):
            each.step()
        losses.append(value.item())
    return losses


def trained(make=lambda params: torch.optim.AdamW(params, 3e-3), steps=80):
    torch.manual_seed(0)
    layers = nn.Linear(6, 24), nn.BatchNorm1d(24), nn.Tanh(), nn.Dropout(0.05), nn.Linear(24, 1)
    model = nn.Sequential(*layers)
    optimizer = make(model.parameters())
    getattr(optimizer, "train", int)()
    plain_loop(model, [optimizer], batches(steps))
    return model, optimizer


def damage(optimizer, part, factor):
    for state in optimizer.state.values():
        state[part].mul_(factor)


def arm(result, name):
    return next(each for each in result["arms"] if each["name"] == name)


class Eager(torch.optim.Optimizer):
    """Makes its state in its constructor, and counts in its groups."""

    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr, "step": 0})
        for p in self.param_groups[0]["params"]:
            self.state[p]["velocity"] = torch.zeros_like(p)

    def step(self):
        for group in self.param_groups:
            group["step"] += 1
            for p in group["params"]:
                self.state[p]["velocity"] = 0.9 * self.state[p]["velocity"] + p.grad
                p.data = p.data - group["lr"] * self.state[p]["velocity"]


@pytest.mark.parametrize(
    ("make", "part", "factor"),
    [
        (lambda params: torch.optim.AdamW(params, 0.01), "exp_avg_sq", 0),
        (lambda params: torch.optim.AdamW(params, 3e-3), "exp_avg_sq", torch.nan),
        (lambda params: torch.optim.AdamW(params, 3e-3), "exp_avg", 300),
        (lambda params: torch.optim.Adamax(params, 3e-3), "exp_avg", 300),
        (lambda params: torch.optim.Adagrad(params, 0.1), "sum", 0),
        (lambda params: schedulefree.AdamWScheduleFree(params, 0.02), "z", 8),
        (Eager, "velocity", 300),
    ],
)
def test_the_damaged_part_is_named_and_no_other(make, part, factor):
    model, optimizer = trained(make)
    damage(optimizer, part, factor)
    result = diagnose(model, optimizer, loss, batches(20))
    assert (result.cause, result.parts) == ("state", [part])
    assert f"`{part}` carries" in str(result)


def test_the_old_momentum_of_rare_tokens_does_not_hide_the_second_moment():
    def tokens(count):
        words = torch.randint(400, (count, 24))
        return [(each, (each % 5).float()[:, None]) for each in words]

    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(400, 8), nn.Linear(8, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    plain_loop(model, [optimizer], tokens(400))
    damage(optimizer, "exp_avg_sq", 1e-6)
    result = diagnose(model, optimizer, loss, tokens(20))
    assert (result["cause"], result["parts"]) == ("state", ["exp_avg_sq"])
    assert arm(result, "new exp_avg_sq")["avoids"] > 0.9


def test_a_wrapper_starts_anew_with_what_it_wraps():
    model, optimizer = trained(lambda params: Lookahead(torch.optim.AdamW(params, 0.01)))
    damage(optimizer.optimizer, "exp_avg", 300)
    result = diagnose(model, optimizer, loss, batches(12))
    assert (result.cause, result.parts[0], result["notes"]) == ("state", "optimizer.exp_avg", [])


def test_a_huge_second_moment_is_a_stall():
    model, optimizer = trained(steps=5)
    damage(optimizer, "exp_avg_sq", 1e8)
    result = diagnose(model, optimizer, loss, batches(20))
    assert (result.cause, result.parts) == ("state", ["exp_avg_sq"])
    assert "stalls" in str(result)


def test_the_tensor_that_moved_most_is_the_damaged_one():
    model, optimizer = trained()
    optimizer.state[model[4].weight]["exp_avg"].mul_(1000)
    assert diagnose(model, optimizer, loss, batches(12))["tensors"][0] == "4.weight"


@pytest.mark.parametrize("factor", [100, torch.nan])
def test_a_bad_batch_is_the_data_and_skipping_it_helps(factor):
    (model, optimizer), given = trained(), batches(20)
    given[7] = given[7][0], factor * given[7][1]
    result = diagnose(model, optimizer, loss, given, held_out=batches(2))
    assert (result.cause, result["jumps"], result.parts) == ("data", [7], [])
    assert arm(result, "skip batch 7")["held_out"] < 1.2 * arm(result, "unmoved")["held_out"]


def test_a_high_rate_is_the_rate_and_each_repair_is_a_plain_loops():
    (model, optimizer), given = trained(), batches(20)
    optimizer.param_groups[0]["lr"] = 0.5
    result = diagnose(model, optimizer, loss, given)
    assert result.cause == "rate"
    assert result["repairs"][0].startswith("lr/")
    shares = [arm(result, name)["avoids"] for name in result["repairs"]]
    assert shares == pytest.approx(sorted(shares, reverse=True), abs=0.05)
    for name, values in [("lr/10", {"lr": 0.5 * 0.1}), ("beta2=0.95", {"betas": (0.9, 0.95)})]:
        twin, stepper = copy.deepcopy((model, optimizer))
        stepper.param_groups[0].update(values)
        with torch.random.fork_rng():
            assert arm(result, name)["losses"] == plain_loop(twin, [stepper], given)


def test_noise_between_batches_is_no_spike():
    (model, optimizer), given = trained(), batches(30)
    noisy = [(x, y + torch.rand(()) * torch.randn(64, 1)) for x, y in given]
    result = diagnose(model, optimizer, loss, noisy)
    assert (result.cause, result["repairs"], len(result["arms"])) == ("none", [], 3)
    assert "only the 30 steps after the checkpoint" in str(result)


def test_several_optimizers_on_a_schedule_match_a_plain_loop_and_so_does_fresh_state():
    def made(model):
        optimizers = [
            torch.optim.Muon([p for p in model.parameters() if p.ndim == 2], 0.01),
            torch.optim.AdamW([p for p in model.parameters() if p.ndim < 2], 3e-3),
        ]
        return optimizers, [
            torch.optim.lr_scheduler.ExponentialLR(each, 0.9) for each in optimizers
        ]

    def drawn():
        return (batches(1)[0] for _ in range(8))

    model = trained(steps=0)[0]
    optimizers, schedulers = made(model)
    plain_loop(model, optimizers, batches(6), schedulers)
    result = diagnose(model, optimizers, loss, drawn(), schedulers)
    twin = copy.deepcopy(model)
    new, new_schedulers = made(twin)
    for own, old in zip(new, optimizers, strict=True):
        own.param_groups[0]["lr"] = old.param_groups[0]["lr"]
    with torch.random.fork_rng():
        assert arm(result, "fresh state")["losses"] == plain_loop(
            twin, new, drawn(), new_schedulers
        )
    assert arm(result, "as it is")["losses"] == plain_loop(model, optimizers, drawn(), schedulers)


@pytest.mark.parametrize("returns", [False, True])
def test_the_users_own_step_is_followed_with_its_scaler(returns):
    (model, optimizer), given = trained(lambda params: torch.optim.Adam(params, 0.01)), batches(10)
    scaler, losses = torch.amp.GradScaler("cpu", growth_interval=3), []
    damage(optimizer, "exp_avg_sq", 0)

    def step(model, optimizer, batch):
        losses.append(loss(model, batch))
        scaler.scale(losses[-1]).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return losses[-1] if returns else None

    result = diagnose(model, optimizer, loss, given, step=step)
    assert (result.parts, scaler.get_scale()) == (["exp_avg_sq"], 2.0**16)
    for batch in given:
        step(model, optimizer, batch)
    assert arm(result, "as it is")["losses"] == [each.item() for each in losses[-10:]]


def everything(model, optimizer, scheduler):
    tensors = [*model.state_dict(keep_vars=True).values(), *(p.grad for p in model.parameters())]
    tensors += [value for state in optimizer.state.values() for value in state.values()]
    return (
        [(each.data_ptr(), each.tolist()) for each in tensors],
        str(optimizer.state_dict()["param_groups"]),
        (sorted(vars(optimizer)), vars(optimizer).get("step"), scheduler.state_dict()),
        [part.training for part in model.modules()],
        (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
    )


@pytest.mark.parametrize("make", [torch.optim.AdamW, Eager])
@pytest.mark.parametrize(
    ("calls", "error", "seen"),
    [(0, None, None), (4, RuntimeError, InputError), (20, KeyboardInterrupt, KeyboardInterrupt)],
)
def test_everything_is_left_as_it_was(make, calls, error, seen):
    model, optimizer = trained(make, steps=10)
    optimizer.param_groups[0]["lr"] = 1.0 if make is torch.optim.AdamW else 0.3
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.9)
    given, count = batches(8), iter(range(1, 10**6))
    model.eval()

    def fickle(model, batch):
        random.random(), np.random.rand()
        if next(count) == calls:
            raise error("stop")
        return loss(model, batch)

    before = everything(model, optimizer, scheduler)
    if error:
        with pytest.raises(seen, match="stop"):
            diagnose(model, optimizer, fickle, given, scheduler)
    else:
        assert len(diagnose(model, optimizer, fickle, given, scheduler)["arms"]) > 6
    assert everything(model, optimizer, scheduler) == before


def test_bad_input_is_named():
    (model, optimizer), given = trained(steps=1), batches(6)
    other = trained(steps=1)[1]
    for message, arguments, keywords in [
        ("too few batches: there are 3", (optimizer, loss, given[:3]), {}),
        ("too few batches: there are 2", (optimizer, loss, (each for each in given[:2])), {}),
        ("there are 6, and it needs 9", (optimizer, loss, given), {"steps": 9}),
        ("not this model's", (other, loss, given), {}),
        (
            "not this optimizer's",
            (optimizer, loss, given, torch.optim.lr_scheduler.StepLR(other, 1)),
            {},
        ),
        ("on batch 0 .*ZeroDivisionError", (optimizer, lambda *_: 1 / 0, given), {}),
        ("must return a scalar", (optimizer, lambda model, batch: model(batch[0]), given), {}),
        ("never called", (optimizer, loss, given), {"step": lambda *_: None}),
        ("not finite at the checkpoint", (optimizer, lambda *both: loss(*both) / 0, given), {}),
    ]:
        with pytest.raises(InputError, match=message):
            diagnose(model, *arguments, **keywords)


def test_it_tells_its_cost_and_draws_every_arm(capsys):
    model, optimizer = trained()
    damage(optimizer, "exp_avg", 300)
    result = diagnose(model, optimizer, loss, batches(8))
    printed = capsys.readouterr()
    assert printed.err.startswith("diagnose trains 3 arms of up to 8 steps")
    assert printed.out.startswith("Cause: state.")
    svg = Path("optgauntlet-diagnosis/diagnosis.svg").read_text()
    assert {each["name"] for each in result["arms"]} <= {*ElementTree.fromstring(svg).itertext()}
    assert svg in result._repr_html_()
    assert "exp_avg" in Path("optgauntlet-diagnosis/diagnosis.html").read_text()


def test_a_part_is_scaled_to_the_old_count_as_its_closed_form_says():
    assert ageing(1, 1.999, 10, 1000) == pytest.approx((1 - 0.999**1000) / (1 - 0.999**10))
    assert (ageing(1, 2, 10, 1000), ageing(1, 1, 10, 1000)) == (100, 1)


def jax_loss(params, batch):
    return ((jnp.tanh(batch[0] @ params["hidden"]) @ params["head"] - batch[1]) ** 2).mean()


@pytest.mark.parametrize("has_step", [False, True])
def test_optax_matches_a_plain_loop_and_names_the_part(has_step):
    schedule = optax.cosine_decay_schedule(0.01, 200)
    transformation = optax.inject_hyperparams(optax.adamw)(schedule)

    def step(params, optimizer, batch):
        value, grads = jax.value_and_grad(jax_loss)(params, batch)
        updates, state = optimizer[0].update(grads, optimizer[1], params)
        return optax.apply_updates(params, updates), state, value

    compiled = jax.jit(lambda params, state, batch: step(params, (transformation, state), batch))
    torch.manual_seed(0)
    given = [(x.numpy(), y.numpy()) for x, y in batches(66)]
    shapes = {"hidden": (6, 16), "head": (16, 1)}
    params = {name: jnp.asarray(0.3 * torch.randn(shape).numpy()) for name, shape in shapes.items()}
    state = transformation.init(params)
    for batch in given[:60]:
        params, state, _ = compiled(params, state, batch)
    assert diagnose(params, (transformation, state), jax_loss, given[60:]).cause == "none"

    state = optax.tree.set(state, nu=jax.tree.map(jnp.zeros_like, params))
    own = step if has_step else None
    result = diagnose(params, (transformation, state), jax_loss, given[60:], step=own)
    assert (result.cause, result.parts) == ("state", ["nu"])
    assert "b2=0.95" in result["repairs"]
    with pytest.raises(InputError, match="not this model's"):
        diagnose({"head": params["head"]}, (transformation, state), jax_loss, given)
    losses = []
    for batch in given[60:]:
        stepped = (
            step(params, (transformation, state), batch) if own else compiled(params, state, batch)
        )
        params, state, value = stepped
        losses.append(float(value))
    assert arm(result, "as it is")["losses"] == pytest.approx(losses, rel=1e-6 * has_step, abs=0)
