"""Bugs that need a practice of training loops, a long run or bfloat16 to show."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import optax
import pytest
import torch
from command_line import command

import optgauntlet
from optgauntlet.testing import assert_unchanged


def assert_defects(optimizer, keys, capsys, **options):
    """Each has a script that shows it in a plain loop, and a file that replays."""
    result = optgauntlet.check(optimizer, budget=0, **options)
    assert sorted(defect.key for defect in result.defects) == sorted(keys)
    for defect in result.defects:
        runpy.run_path(defect.save("defect.py"), run_name="__main__")
        assert capsys.readouterr().out.endswith("The failure is reproduced.\n"), defect
        assert optgauntlet.replay(defect.save("defect.json"), optimizer)["failed"], defect
    return result


class Sloppy(torch.optim.Optimizer):
    """Its bugs are unrelated, and none may hide another."""

    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr})
        self.first_rate = float(lr)

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in filter(lambda p: p.grad is not None, group["params"]):
                count = self.state[p].setdefault("count", torch.zeros(()))
                rate = group["lr"] if p.ndim != 3 else getattr(self, "first_rate", 0.0)
                correction = 1 - torch.tensor(0.999, dtype=p.dtype) ** float(count.add_(1))
                p.sub_(rate * p.grad * (correction / correction))

    @torch.no_grad()
    def eval(self):
        self.param_groups[0]["params"][0].mul_(0.5)
        self.validating = True

    @torch.no_grad()
    def train(self):
        self.param_groups[0]["params"][0].mul_(1.5 if vars(self).pop("validating", 0) else 1)


def test_each_of_several_bugs_is_found_and_silent_ones_come_first(capsys):
    keys = ["groups/new-lr", "validates/validating", "precision/count-default-bfloat16"]
    result = assert_defects(Sloppy, [*keys, "runs/bfloat16"], capsys)
    assert (result.defects[0].key, result.defects[-1].key) == (keys[0], "runs/bfloat16")
    assert "2×3×4" in result.defects[0].summary  # noqa: RUF001


class Forgetful(torch.optim.Optimizer):
    """Its rate is a tensor, of which it remembers the first. A copy loses its boost."""

    boost = 1.0

    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": torch.as_tensor(lr)})
        self.rate, self.boost = float(lr), 2.0

    def __getstate__(self):
        return {**super().__getstate__(), "rate": self.rate}

    @torch.no_grad()
    def step(self):
        for p in (p for group in self.param_groups for p in group["params"]):
            if p.grad is not None:
                p.sub_(p.grad, alpha=self.boost * self.rate)


def test_one_cause_is_one_defect_and_any_of_its_keys_is_expected(capsys):
    keys = ["groups/lr", "resumes/checkpoint+other-lr", "copying/copying"]
    result = assert_defects(Forgetful, keys, capsys, expect="groups/new-lr")
    (ignored,) = (defect for defect in result.defects if defect.law == "groups")
    assert (ignored.also, ignored.expected, result["gone"]) == (["groups/new-lr"], True, [])
    assert result["habits"]["copying"] == "differs"


class Wrapper(torch.optim.Optimizer):
    param_groups = property(lambda self: self.inner.param_groups)
    state = property(lambda self: self.inner.state)

    def __init__(self, params, lr=0.01):
        self.inner = torch.optim.SGD(params, lr)
        for name in ("step", "state_dict", "load_state_dict", "add_param_group"):
            setattr(self, name, getattr(self.inner, name))


def test_a_wrapper_needs_the_attributes_of_an_optimizer_and_a_claimed_habit_must_work(capsys):
    keys = ["runs/attributes", "copying/copying"]
    result = assert_defects(Wrapper, keys, capsys, claims="copying")
    assert (result["habits"]["copying"], result["habits"]["loss_scaling"]) == (
        "not_supported",
        "works",
    )


class Slipping(torch.optim.Optimizer):
    """Right, unless it is given a `slip`."""

    slip = None

    def __init__(self, params, lr=0.01, weight_decay=0.0, lookahead=False):
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "lookahead": lookahead})

    def step(self, closure=None):
        with torch.set_grad_enabled(self.slip != "closure"):
            loss = closure and closure()
        for group in self.param_groups:
            used = [p for p in group["params"] if p.grad is not None]
            for p in used:
                self.state[p]["count"] = self.state[p].get("count", 0) + 1
            for p in used:
                self.update(p, group, self.state[used[-1] if self.slip == "count" else p]["count"])
        return loss

    def update(self, p, group, count):
        decay = group["weight_decay"] * (-1 if self.slip == "decay" else 1)
        slope = p.grad + decay * (p if self.slip == "graph" else p.detach())
        mean = self.state[p]["mean"] = 0.5 * self.state[p].get("mean", 0) + 0.5 * slope
        if group["lookahead"]:
            mean = (mean + slope) * (-0.5 if self.slip == "switch" else 0.5)
        is_stuck = self.slip == "zero" and not p.any()
        p.data.sub_(mean.detach(), alpha=0 if is_stuck else group["lr"] / (1 - 0.5**count))


@pytest.mark.parametrize(
    ("slip", "keys"),
    [
        (None, []),
        ("closure", ["runs/closure"]),
        ("graph", ["runs/graph"]),
        ("count", ["absent/neighbours"]),
        ("decay", ["descends/weight_decay"]),
        ("zero", ["descends/zero-start"]),
        ("switch", ["descends/lookahead=true", "descends/weight_decay+lookahead=true"]),
    ],
)
def test_a_slip_that_plain_steps_hide_is_found(slip, keys, capsys, monkeypatch):
    monkeypatch.setattr(Slipping, "slip", slip)
    assert_defects(Slipping, keys, capsys)


@pytest.mark.parametrize("rate", [10, 100])
def test_a_decay_that_overshoots_at_a_high_rate_is_no_defect(rate):
    assert optgauntlet.check(f"adam:lr={rate}").defects == []


def test_a_frozen_first_tensor_must_not_stop_the_others():
    def gated(params, lr=0.01):
        optimizer = torch.optim.SGD(params, lr)
        first = optimizer.param_groups[0]["params"][0]
        step = optimizer.step
        optimizer.step = lambda: None if first.grad is None else step()
        return optimizer

    found = optgauntlet.check(gated, budget=0).defects
    assert "descends/absent-gradient" in [defect.key for defect in found]


def test_a_copy_of_a_beta_that_is_never_read_is_no_defect():
    def with_a_copy(params, lr=0.01, betas=(0.9, 0.99)):
        optimizer = torch.optim.Adam(params, lr, betas)
        for group in optimizer.param_groups:
            group["beta1"] = group["betas"][0]
        return optimizer

    assert not optgauntlet.check(with_a_copy, budget=0).defects


def swells(x, gradient, state, lr=0.01):
    state["count"] = state.get("count", 0) + 1
    return x - lr * 1.02 ** state["count"] * gradient


def test_steps_that_grow_without_limit_leave_the_bowl():
    keys = [defect.key for defect in optgauntlet.check(swells, budget=0).defects]
    assert "descends/grows+long-run" in keys


def careless(lr=0.01, beta=0.9):
    """Never uses its momentum, and widens its updates."""

    def update(grads, trace, params=None):
        trace = jax.tree.map(lambda m, g: beta * m + g, trace, grads)
        return jax.tree.map(lambda g: -jnp.float32(lr) * g, grads), trace

    return optax.GradientTransformation(lambda p: jax.tree.map(jnp.zeros_like, p), update)


def test_an_optax_function_is_held_to_its_options_and_its_types(capsys):
    keys = ["options/beta", "runs/bfloat16+conditional"]
    assert assert_defects(careless, keys, capsys)["habits"]["wrapping"] == "not_supported"


def moody(x, gradient, state, lr=0.01, unused=0.3, mode="plain"):
    return x - gradient * (float("nan") if mode == "odd" else lr)


def test_a_plain_function_is_held_to_its_unread_options_and_its_words(capsys):
    assert_defects(moody, ["options/unused", "runs/mode=odd"], capsys)


def test_a_snapshot_holds_the_evaluation_point(monkeypatch):
    class Averaged(torch.optim.SGD):
        share = 0.5

        def __init__(self, params):
            super().__init__(params)

        def eval(self):
            self.param_groups[0]["params"][0].data.mul_(self.share)

    optgauntlet.check(Averaged, snapshot="moves.json", update=True, snapshot_only=True)
    monkeypatch.setattr(Averaged, "share", 0.25)
    with pytest.raises(AssertionError, match=r"(?s)1 scenario.*evaluation point"):
        assert_unchanged(Averaged, "moves.json")


def doubled_if_compiled(gradient):
    return gradient * (2.0 if torch.compiler.is_compiling() else 1.0)


class ByItsOwnRows(torch.optim.Optimizer):
    """Normalizes by the rows that its process holds."""

    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in filter(lambda p: p.grad is not None, group["params"]):
                own = getattr(p.grad, "to_local", p.grad.detach)()
                p.sub_(doubled_if_compiled(p.grad) / (own.norm() + 1).item(), alpha=group["lr"])


def test_the_slow_habits_are_tried_only_if_asked_for_and_have_scripts(capsys):
    result = optgauntlet.check(ByItsOwnRows, budget=0)
    assert (result.passed, result["habits"]["sharding"]) == (True, "not_tried")
    assert "Not tried without --slow-habits: sharding, compiling." in str(result)
    result = optgauntlet.check(ByItsOwnRows, budget=0, slow_habits=True)
    assert [defect.law for defect in result.defects] == ["sharding", "compiling"]
    for defect in result.defects:
        shown = subprocess.run([sys.executable, defect.save("defect.py")], capture_output=True)
        assert shown.stdout.endswith(b"The failure is reproduced.\n"), shown.stderr
    assert optgauntlet.check(torch.optim.SGD, budget=0, claims="sharding,compiling").passed


class Particular(torch.optim.Optimizer):
    """Nothing that it does is a defect. Its `beta1` must be positive."""

    def __init__(self, params, lr=0.01, momentum=0.5, beta1=0.5, follows_schedule=False):
        values = {"lr": lr, "momentum": momentum, "beta1": beta1}
        super().__init__(params, {**values, "follows_schedule": follows_schedule})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            rate = group["lr"] + (0.1 * group["initial_lr"] if group["follows_schedule"] else 0)
            for p in filter(lambda p: p.grad is not None, group["params"]):
                torch.compile(torch.Tensor.sub_, fullgraph=True)(
                    p, p.grad * (rate / group["beta1"])
                )
                p.grad.mul_(group["momentum"])


def test_what_follows_from_an_optimizers_design_is_no_defect():
    assert optgauntlet.check(Particular, budget=0).defects == []


def over_the_first_size(x, gradient, state, lr=1e-3):
    if not state.get("size"):
        state["size"] = float(abs(gradient).max(initial=0))
    return x - lr * gradient / (state["size"] or 1)


def over_the_first_size_even_if_0(x, gradient, state, lr=1e-3):
    size = state.setdefault("size", float(abs(gradient).max(initial=0)))
    return x - lr * gradient / (size + 1e-12)


@pytest.mark.parametrize(
    ("step", "standing"),
    [(over_the_first_size, "passed"), (over_the_first_size_even_if_0, "refuted")],
)
def test_a_step_may_follow_a_jump_in_the_gradient_but_not_be_divided_by_a_guard(step, standing):
    assert optgauntlet.check(step, budget=0)["laws"]["bounded"] == standing


class Periodic(torch.optim.Optimizer):
    """Its `beta2` acts only on large tensors, once their scale has been renewed."""

    def __init__(self, params, lr=0.01, beta2=0.9, update_freq=5000):
        super().__init__(params, {"lr": lr, "beta2": beta2, "update_freq": update_freq})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in filter(lambda p: p.grad is not None, group["params"]):
                state = self.state[p]
                state["step"] = state.get("step", 0) + 1
                if p.numel() > 1000 and state["step"] % group["update_freq"] == 0:
                    state["scale"] = state.get("scale", 1.0) * group["beta2"]
                p.sub_(p.grad, alpha=group["lr"] * state.get("scale", 1.0))


def test_an_option_may_need_a_large_tensor_and_a_short_period_at_once():
    assert optgauntlet.check(Periodic, budget=0)["laws"]["options"] == "passed"


def test_a_stored_defect_with_a_practice_replays_and_stored_margins_are_read():
    stored = Path(__file__).parents[2] / "tests/data"

    def mended(params, fused=None):
        return torch.optim.AdamW(params)

    assert not optgauntlet.replay(stored / "format-1-defect-practice.json", mended)["failed"]
    file = stored / "format-1-certificate-margins.json"
    table = json.loads(command(f"tabulate {file} --json").stdout)
    dose = json.loads(file.read_text())["margins"]["spike"]["dose"]
    shown = table["rows"][0][table["columns"].index("spike margin")].split()[0]
    assert float(shown.replace(",", "")) == pytest.approx(dose, rel=0.05)


def test_a_stored_defect_of_weight_decay_replays(monkeypatch):
    stored = Path(__file__).parents[2] / "tests/data/format-1-defect-decay.json"
    assert not optgauntlet.replay(stored, Slipping)["failed"]
    monkeypatch.setattr(Slipping, "slip", "decay")
    assert optgauntlet.replay(stored, Slipping)["failed"]
