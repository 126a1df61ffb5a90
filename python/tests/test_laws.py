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
