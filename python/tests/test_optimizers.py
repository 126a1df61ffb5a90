import random

import numpy as np
import optax
import prodigyopt
import pytest
import pytorch_optimizer
import schedulefree
import torch
from examples_of_optimizers import Touchy, heavy_ball

import optgauntlet
from optgauntlet import InputError, Setup
from optgauntlet._subject.batch import Batch
from optgauntlet._subject.subject import Subject

DTYPES = ["float64", "float32", "bfloat16", "float16"]
TORCH_DENSE = sorted(
    name
    for name, value in vars(torch.optim).items()
    if isinstance(value, type) and name not in ("Optimizer", "SparseAdam")
)
NEEDS_MORE_THAN_GRADIENTS = {
    "adahessian": "second derivatives",
    "sophiah": "second derivatives",
    "lomo": "backward pass",
    "adalomo": "backward pass",
    "distributedmuon": "torch.distributed",
    "demo": "einops|torch.distributed",
}
REQUIRED_VALUES = {
    "spectralsphere": {"msign_steps": 1, "power_iteration_steps": 1, "solver_max_iterations": 1},
    "bsam": {"num_data": 100},
    "ranger21": {"num_iterations": 1000},
    # With the default, equal gradients give NaN on some processors, in a plain torch loop too.
    "shampoo": {"matrix_eps": 1e-3},
}


def positions(optimizer, test="quad_bowl", steps=20, **options):
    run = optgauntlet.run(optimizer, test, steps=steps, **options)
    assert run["stopped"] is None
    return [moment["x"][0] for moment in run["trajectory"]]


def train_by_hand(factory, steps=20, dtype=torch.float32):
    """A plain training loop on `quad_bowl`."""
    x = torch.zeros(1, dtype=dtype, requires_grad=True)
    optimizer, *schedulers = made if isinstance(made := factory([x]), tuple) else [made]

    def closure():
        at = x.detach().double()
        x.grad = (2 * at - 1).to(dtype)
        return (at * at - at).to(dtype)[0]

    getattr(optimizer, "train", lambda: None)()
    for _ in range(steps):
        optimizer.step(closure)
        for scheduler in schedulers:
            scheduler.step()
    getattr(optimizer, "eval", lambda: None)()
    return x.item()


def cosine(params):
    optimizer = torch.optim.SGD(params, lr=0.05)
    return optimizer, torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20)


@pytest.mark.parametrize(
    "factory",
    [
        cosine,
        lambda params: torch.optim.LBFGS(params, lr=0.01, max_iter=3),
        lambda params: schedulefree.AdamWScheduleFree(params, lr=0.02),
        prodigyopt.Prodigy,
    ],
)
def test_a_run_ends_where_a_plain_training_loop_does(factory):
    assert positions(factory)[-1] == train_by_hand(factory)


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_computes_in_the_format_asked_for(dtype):
    def factory(params):
        return torch.optim.SGD(params, lr=0.0123, momentum=0.5)

    ends = {name: train_by_hand(factory, dtype=getattr(torch, name)) for name in DTYPES}
    assert len(set(ends.values())) == len(DTYPES)
    assert positions(factory, dtype=dtype)[-1] == ends[dtype]


@pytest.mark.parametrize("optimizer", [optax.sgd(0.01, momentum=0.9), heavy_ball])
@pytest.mark.parametrize(
    ("dtype", "least", "most"),
    [("float64", 0, 1e-14), ("float32", 1e-10, 1e-6), ("bfloat16", 1e-4, 0.05)],
)
def test_optax_and_numpy_compute_in_the_format_asked_for(optimizer, dtype, least, most):
    gaps = np.subtract(positions(optimizer, dtype=dtype), positions("momentum:lr=0.01"))
    assert least <= np.abs(gaps).max() <= most


def test_an_optax_line_search_reaches_the_oracle():
    searching = optax.chain(optax.sgd(100.0), optax.scale_by_backtracking_linesearch(50))
    assert positions(searching, steps=40, dtype="float64")[-1] == pytest.approx(0.5, abs=1e-3)


def test_optax_schedule_free_is_scored_at_its_evaluation_point():
    ours = positions(optax.contrib.schedule_free_sgd(0.1, b1=0.9))
    theirs = positions(lambda params: schedulefree.SGDScheduleFree(params, lr=0.1))
    assert ours == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("name", TORCH_DENSE)
def test_every_dense_torch_optimizer_goes_downhill(name):
    assert optgauntlet.run(f"torch.optim.{name}", "quad_bowl@2", steps=10)["progress"] > 0


@pytest.mark.parametrize("name", pytorch_optimizer.get_supported_optimizers())
def test_every_pytorch_optimizer_steps_or_says_why_not(name):
    setup = Setup(pytorch_optimizer.load_optimizer(name), values=REQUIRED_VALUES.get(name, {}))
    if name in NEEDS_MORE_THAN_GRADIENTS:
        with pytest.raises(InputError, match=NEEDS_MORE_THAN_GRADIENTS[name]):
            Subject(setup).examine()
    else:
        batch, x = Batch(Subject(setup).recipe, 4, 1), np.ones((4, 1))
        for _ in range(3):
            x = batch.step(x, 2 * x, lambda point: ((point**2).sum(axis=0), 2 * point))
        assert np.isfinite(x).all()


def test_the_layout_is_chosen_recorded_and_obeyed():
    assert optgauntlet.run(torch.optim.Muon, "line")["optimizer"].endswith("layout=matrix")
    with pytest.raises(InputError, match="only supports 2D"):
        optgauntlet.run(torch.optim.Muon, "line", layout="vector")
    soap = [positions(pytorch_optimizer.SOAP, "abs@4", layout=it) for it in ("vector", "matrix")]
    assert soap[0] != soap[1]


def test_an_exception_is_a_finding_with_its_traceback():
    stopped = optgauntlet.run(Touchy, "line:scale=1e7")["stopped"]
    assert "OverflowError: gradient" in stopped
    assert "examples_of_optimizers.py" in stopped
    assert "torch_driver.py" not in stopped


def test_global_settings_and_random_state_are_left_as_they_were():
    def snapshot():
        draws = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return draws, torch.get_num_threads(), torch.get_default_dtype(), np.geterr()

    torch.manual_seed(5)
    before = snapshot()
    first = positions(pytorch_optimizer.Magma)
    assert snapshot() == before
    torch.manual_seed(6)
    assert positions(pytorch_optimizer.Magma) == first


@pytest.mark.parametrize(
    ("optimizer", "options", "message"),
    [
        ("torch.optim.SparseAdam", {}, "dense gradients"),
        ("torch.optim.Adan", {}, "cannot import torch.optim.Adan"),
        ("torch.optim.Adam:lrr=1", {}, "did you mean `lr`"),
        ("torch.optim.Adam:lr=nan", {}, "NaN"),
        ("torch.optim.Adam:lr=-1", {}, "Invalid learning rate"),
        ("torch.optim.Adam:lr", {}, "key=value"),
        ("optax.adam", {}, "learning_rate"),
        ("adam", {"dtype": "float16"}, "built-in rules compute in float64"),
        ("adm", {}, "did you mean `adam`"),
        ("adam", {"stepz": 3}, "`stepz`"),
        (torch.optim.Adam, {"dtype": "half"}, "unknown dtype"),
        (optax.adam(0.1), {"values": {"lr": 1}}, "takes no values"),
        (lambda params: None, {}, "must return a torch optimizer"),
        (lambda x, gradient, state: None, {}, "must return the next x"),
        (torch.optim.SGD([torch.zeros(1)]), {}, "lambda params"),
    ],
)
def test_bad_input_names_its_cause(optimizer, options, message):
    with pytest.raises(InputError, match=message):
        optgauntlet.run(optimizer, "line", **options)


@pytest.mark.parametrize(
    "optimizer",
    [
        "torch.optim.Adam",
        lambda params, **values: torch.optim.Adam(params, **values),
        lambda params, lr=1.0, beta2=0.5: torch.optim.Adam(params, lr, (0.9, beta2)),
        lambda lr, beta2: optax.adam(lr, b2=beta2),
    ],
)
def test_values_reach_every_kind_of_factory(optimizer):
    given = positions(optimizer, values={"lr": 0.05, "beta2": 0.8}, dtype="float64")
    assert given == pytest.approx(positions("adam:lr=0.05,beta2=0.8"), abs=1e-12)
