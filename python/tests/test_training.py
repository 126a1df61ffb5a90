"""Optimizers written in Python on the true tensors of networks."""

import json

import jax
import numpy as np
import optax
import pytest
import torch

import optgauntlet
from optgauntlet import Setup
from optgauntlet._subject.subject import Subject

CLASSIFIER = ((8, 1, 4, 4), (8,), (24, 72), (24,), (10, 24), (10,))
SHAPES = [[3, 2, 2, 2], [3], [5, 3]]
SIZE = 42
START = np.linspace(-1, 1, SIZE)
ONE_RUN = {"network": "classifier", "rates": [0.01], "seeds": 1}


def losses(result):
    return [rate["loss"] for rate in result["networks"][0]["rates"]]


def heavy_ball(x, gradient, state, lr=0.01):
    state["velocity"] = 0.9 * state.get("velocity", 0) + gradient
    return x - lr * state["velocity"]


class Run:
    """A run on `SHAPES`, whose gradient is always x."""

    def __init__(self, subject):
        tensors = [
            {
                "name": f"{n}.weight",
                "shape": shape,
                "dtype": "float64",
                "group": 0,
                "strided": False,
            }
            for n, shape in enumerate(SHAPES)
        ]
        fields = {"tensors": tensors, "groups": [], "usage": {"is_scenario": False}}
        self.run = subject.run(json.dumps(fields))
        self.ability, self.x = self.ask("build", START)

    def ask(self, method, numbers=(), argument=""):
        return self.run.answer(method, argument, np.array(numbers, float), None)

    def step(self, rate_factor=1):
        self.x = self.ask("step", self.x, str(rate_factor))
        return self.x

    def takes(self, event, **fields):
        return not isinstance(self.ask("apply", (), json.dumps({"event": event, **fields})), tuple)


@pytest.mark.parametrize("framework", ["torch", "optax", "numpy"])
def test_an_optimizer_sees_the_true_shapes(framework):
    seen = []

    def of_torch(params, lr=0.01):
        seen.extend(tuple(p.shape) for p in params)
        return torch.optim.SGD(params, lr=lr)

    def of_optax(lr=0.01):
        def init(params):
            seen.extend(p.shape for p in jax.tree.leaves(params))
            return optax.sgd(lr).init(params)

        return optax.GradientTransformation(init, optax.sgd(lr).update)

    def of_numpy(x, gradient, state, lr=0.01):
        seen.append(x.shape)
        assert state.setdefault("shape", x.shape) == gradient.shape
        return x - lr * gradient

    spy = {"torch": of_torch, "optax": of_optax, "numpy": of_numpy}[framework]
    trained = optgauntlet.train(spy, threads=1, **ONE_RUN)
    assert set(CLASSIFIER) <= set(seen)
    assert losses(trained) == pytest.approx(losses(optgauntlet.train("sgd", **ONE_RUN)), rel=1e-3)


@pytest.mark.parametrize("optimizer", ["torch.optim.AdamW", "optax.adamw:lr=0.001"])
def test_adamw_in_float64_trains_as_the_built_in_rule_does(optimizer):
    options = {**ONE_RUN, "rates": [0.001, 0.01], "values": {"weight_decay": 0.01}}
    theirs = optgauntlet.train(optimizer, dtype="float64", threads=2, **options)
    assert losses(theirs) == pytest.approx(losses(optgauntlet.train("adamw", **options)), rel=1e-6)


class MuonCopy(torch.optim.Optimizer):
    """With `slip`, a tall matrix is reshaped where it should be transposed back."""

    def __init__(self, params, lr=1e-3, slip=False):
        super().__init__(params, {"lr": lr, "slip": slip})
        if any(p.ndim != 2 for group in self.param_groups for p in group["params"]):
            raise ValueError("only matrices")

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                average = self.state[p].setdefault("average", torch.zeros_like(p))
                x = p.grad.lerp(average.lerp_(p.grad, 0.05), 0.95)
                is_tall = len(p) > p.shape[1]
                x = (x.T if is_tall else x) / x.norm().clamp(min=1e-7)
                for _ in range(5):
                    gram = x @ x.T
                    x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
                if is_tall:
                    x = x.reshape(p.shape) if group["slip"] else x.T
                p.mul_(1 - 0.1 * group["lr"])
                p.sub_(x, alpha=group["lr"] * max(1, len(p) / p.shape[1]) ** 0.5)


def test_muon_trains_worse_with_a_slip_for_tall_matrices():
    muons = [torch.optim.Muon, MuonCopy, Setup(MuonCopy, values={"slip": True})]
    trained = optgauntlet.train(muons, **{**ONE_RUN, "network": "autoencoder"})
    real, copy, slipped = (each["rates"][0]["score"] for each in trained["optimizers"])
    assert real > 0.8
    assert copy == pytest.approx(real, abs=0.02)
    assert slipped < real - 0.2


def only_vectors(x, gradient, state):
    return x - 0.1 * gradient / np.sqrt(1 + float(np.dot(gradient, gradient)))


def no_kernels(params):
    assert all(p.ndim < 3 for p in params)
    return torch.optim.SGD(params)


@pytest.mark.parametrize(
    ("optimizer", "given"),
    [
        (torch.optim.Muon, ((3, 8), (1, 3), (5, 3))),
        (no_kernels, ((3, 8), (3,), (5, 3))),
        (only_vectors, ((24,), (3,), (15,))),
        ("pytorch_optimizer.Muon", ((3, 2, 2, 2), (3,), (5, 3))),
        (lambda model: torch.optim.SGD(model.parameters()), ((3, 2, 2, 2), (3,), (5, 3))),
    ],
)
def test_only_the_tensors_that_an_optimizer_refuses_are_reshaped(optimizer, given):
    run = Run(Subject(Setup(optimizer, batched=False)))
    assert tuple(tensor.shape for tensor in run.run._driver.tensors) == given
    assert (run.step() != START).all()


def test_an_optimizer_that_takes_one_tensor_only_is_refused():
    def lone(params):
        (parameter,) = params
        return torch.optim.SGD([parameter])

    with pytest.raises(optgauntlet.InputError, match=r"cannot step tensors of shapes \[8, 1, 4, 4"):
        optgauntlet.train(lone, network="classifier", seeds=1)


@pytest.mark.parametrize(
    ("optimizer", "part"),
    [(torch.optim.Adam, "exp_avg_sq"), ("optax.adam:lr=0.01", "nu"), (heavy_ball, "velocity")],
)
def test_a_part_spans_all_tensors_and_can_be_replaced(optimizer, part):
    run = Run(Subject(Setup(optimizer)))
    run.step()
    assert dict(json.loads(run.ask("state")[0]))[part] == SIZE
    assert run.ask("is_finite").all()
    run.ask("replace", np.append(np.ones(SIZE - 1), np.nan), part)
    assert not run.ask("is_finite").any()
    assert np.isnan(run.step()).tolist() == [False] * (SIZE - 1) + [True]


def test_a_rate_factor_is_hidden_from_schedulers_and_checkpoints():
    def scheduled(params, lr=0.1):
        optimizer = torch.optim.SGD(params, lr=lr)
        return optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

    run = Run(Subject(Setup(scheduled, dtype="float64")))
    assert run.ability == "scales_rate"
    run.step(3)
    assert run.takes("checkpoint")
    for factor in (3, 0, 1):
        run.step(factor)
    assert run.x == pytest.approx(START * 0.7 * 0.85 * (1 - 0.0125))


@pytest.mark.parametrize("optimizer", [torch.optim.Rprop, heavy_ball])
def test_an_optimizer_that_would_ignore_a_rate_factor_declines_it(optimizer):
    assert not Run(Subject(Setup(optimizer))).ability


def test_a_rate_that_cannot_be_traced_is_compiled_in():
    def halved(lr=0.1):
        return optax.sgd(lr / 2 if isinstance(lr, float) else lr)

    assert Run(Subject(Setup(halved)).with_value("lr", 0.5)).step() == pytest.approx(0.75 * START)
