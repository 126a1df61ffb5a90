"""What would end a real training loop is a defect, and only a true refusal is let off."""

import collections
import time

import jax
import numpy as np
import optax
import pytest
import torch
from examples_of_optimizers import muon_by_name, two_scheduled
from test_check import BRIEF, REPRODUCED, last_line
from torch.optim.sgd import sgd

import optgauntlet
from optgauntlet._workers import pool


def optimizer(before_update=lambda self, p, group: None, **defaults):
    """Plain SGD, which first does something else to each tensor."""

    class Plain(torch.optim.Optimizer):
        def __init__(self, params, lr=0.01, foreach=None, mode="plain"):
            super().__init__(params, {"lr": lr, "foreach": foreach, "mode": mode, **defaults})

        @torch.no_grad()
        def step(self, closure=None):
            for group in self.param_groups:
                for p in (p for p in group["params"] if p.grad is not None):
                    self.state[p]["step"] = self.state[p].get("step", 0) + 1
                    before_update(self, p, group)
                    is_unit = group["mode"] == "unit"
                    p.sub_(p.grad / p.grad.norm() if is_unit else p.grad, alpha=group["lr"])

    return Plain


def checked(source, **options):
    result = optgauntlet.check(source, budget=0, expect="runs/*mode=unit*", **options)
    return result, {each.key: each for each in result.defects if not each.expected}


def no_second_step(self, p, group):
    assert self.state[p]["step"] < 2


def no_second_step_on_vectors(self, p, group):
    assert self.state[p]["step"] < 2 or p.ndim != 1


def no_first_step(self, p, group):
    raise RuntimeError("the kernel is missing")


def needs_every_gradient(self, p, group):
    assert all(each.grad is not None for each in group["params"])


def has_one_rate(self, p, group):
    assert group["lr"] == self.defaults["lr"] or len(self.param_groups) == 1


def misuses_torch(self, p, group):
    if group["foreach"]:
        rest = dict.fromkeys(["weight_decay", "momentum", "lr", "dampening", "nesterov"], 0)
        sgd([p], [p.grad], [None], foreach=True, grad_scale=p, maximize=False, **rest)


def keeps_a_numpy_scalar(self, p, group):
    group["scale"] = 1 / np.sqrt(self.state[p]["step"])


def keeps_a_deque(self, p, group):
    self.state[p].setdefault("history", collections.deque(maxlen=2)).append(1.0)


def stumbles_on_the_head(self, p, group):
    assert self.names[p] != "head.weight" or self.state[p]["step"] < 3


class Named(optimizer(stumbles_on_the_head)):
    def __init__(self, named_parameters):
        self.names = {p: name for name, p in named_parameters}
        super().__init__(list(self.names))


class ReadsThemTwice(optimizer()):
    def __init__(self, params):
        self.size = sum(p.numel() for p in params)
        super().__init__(params)


class ForgetsEnableGrad(torch.optim.SGD):
    @torch.no_grad()
    def step(self, closure):
        closure()
        super().step()


@pytest.mark.parametrize(
    ("source", "key"),
    [
        (optimizer(no_first_step), "runs/always"),
        (optimizer(no_second_step), "runs/always"),
        (optimizer(no_second_step_on_vectors), "runs/vector"),
        (optimizer(needs_every_gradient), "runs/absent-gradient"),
        (optimizer(has_one_rate), "runs/group-lr"),
        (optimizer(misuses_torch), "runs/foreach=true"),
        (optimizer(keeps_a_numpy_scalar), "resumes/checkpoint-fails"),
        (optimizer(keeps_a_deque), "resumes/checkpoint-fails"),
        (Named, "runs/head.weight"),
        (ReadsThemTwice, "runs/generator"),
        (ForgetsEnableGrad, "runs/always"),
    ],
)
def test_what_ends_a_real_loop_is_a_defect_that_its_script_shows(source, key, capsys):
    result, defects = checked(source)
    assert not result.passed
    assert key in defects
    (listed,) = (each for each in result["defects"] if each["key"] == key)
    assert listed["at_own_values"]
    assert last_line(defects[key].save("defect.py"), capsys) == REPRODUCED


@pytest.mark.parametrize(("fault", "law"), [(no_second_step, "resumes"), (misuses_torch, "paths")])
def test_a_law_does_not_pass_on_what_breaks_down_first(fault, law):
    assert checked(optimizer(fault))[0]["laws"][law] == "not_tried"


def test_a_closure_that_is_asked_only_for_the_loss_needs_no_autograd():
    class Polyak(torch.optim.SGD):
        @torch.no_grad()
        def step(self, closure):
            self.param_groups[0]["lr"] = min(0.1, 0.01 * float(closure()))
            super().step()

    laws = optgauntlet.check(lambda params: Polyak(params), budget=0)["laws"]
    assert laws["runs"] == laws["descends"] == "passed"


def test_a_hang_on_large_tensors_alone_is_a_defect(monkeypatch):
    monkeypatch.setattr(pool, "TIME_LIMIT", 2.0)
    hangs = optimizer(lambda self, p, group: time.sleep(100 * (p.numel() >= 4096)))
    assert "runs/large" in checked(hangs)[1]


def test_a_shape_a_value_or_a_generator_that_is_turned_down_at_once_is_shown_and_passes():
    def picky(self, p, group):
        if p.ndim == 0:
            raise ValueError("no scalars")
        if group["foreach"]:
            raise ValueError("no foreach")

    class Picky(optimizer(picky)):
        def __init__(self, params, foreach=None):
            assert isinstance(params, list)
            super().__init__(params, foreach=foreach)

    result, _ = checked(Picky)
    assert result.passed
    refused = {each.partition(":")[0] for each in result["unsupported"]}
    assert refused == {"scalar tensors", "foreach=true", "a generator of parameters"}
    assert "scalar tensors" in str(result)
    assert "refuses them: scalar tensors" in str(optgauntlet.certify(Picky, **BRIEF))


def test_a_defect_under_a_string_option_has_its_script(capsys):
    (defect, *_) = optgauntlet.check(optimizer(), budget=0, out="out").defects
    assert "mode=unit" in defect.key
    assert last_line(defect.save("defect.py"), capsys) == REPRODUCED


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (lambda params: torch.optim.SGD(params, weight_decay=0.1), {"claims": "decoupled_decay"}),
        (torch.optim.Muon, {"claims": "commutes_with_flattening", "values": {"ns_steps": 1}}),
        ("sgd", {"like": optimizer(no_first_step)}),
    ],
)
def test_what_the_user_named_and_could_not_be_tried_does_not_pass(source, options):
    result = optgauntlet.check(source, budget=0, expect="*", **options)
    assert not result.passed
    assert "could not be tried" in str(result)


def test_optax_gets_a_nested_dict():
    def only_lists(lr=0.01):
        def update(grads, state, params=None):
            return [-lr * each for each in grads], state

        return optax.GradientTransformation(lambda _: optax.EmptyState(), update)

    def masked_by_name():
        def mask(params):
            return jax.tree.map_with_path(lambda path, _: path[-1].key != "bias", params)

        return optax.chain(optax.add_decayed_weights(0.1, mask), optax.sgd(0.01))

    assert [each.key for each in optgauntlet.check(only_lists).defects] == ["runs/always"]
    assert optgauntlet.check(masked_by_name, budget=0).passed


def test_a_muon_with_an_adamw_fallback_is_checked_and_certified_unchanged():
    check = optgauntlet.certify(two_scheduled, **{**BRIEF, "budget": 10})["check"]
    assert check["laws"]["runs"] == check["laws"]["descends"] == "passed"
    assert "idle tensors" in check["facts"]["model"]


@pytest.mark.parametrize("source", [muon_by_name, two_scheduled])
def test_a_muon_with_an_adamw_fallback_trains_unchanged(source):
    networks = ["transformer", "least_squares"]
    trained = optgauntlet.train(source, network=networks, rates=[0.02], seeds=1)
    assert trained["score"] > 0.7
