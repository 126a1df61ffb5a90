import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import optgauntlet


def one_weight():
    model = torch.nn.Linear(1, 1, bias=False).double()
    torch.nn.init.zeros_(model.weight)
    return model


def sliced(function, **options):
    def loss(model):
        return function(model.weight.sum())

    return optgauntlet.slice_model(one_weight(), loss, count=1, radius=1, **options)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda w: (w - 0.2) ** 2, "quad_bowl"),
        (lambda w: 3 * (w - 0.11).abs(), "abs"),
        (lambda w: 5 * w, "line"),
        (lambda w: torch.exp(-3.45 * w), "exponential"),
    ],
)
def test_known_losses_get_their_own_shape(function, shape):
    found = sliced(function).slices[0]
    assert found.nearest == shape
    assert found.misfit < 0.15


def test_a_saved_slice_is_the_same_landscape():
    suite = sliced(lambda w: (w + 0.3) ** 2, directions="axis").save("suites/mine.toml")
    run = optgauntlet.run("sgd:lr=0.25", "axis_00", suite=suite, steps=3)
    assert [moment["x"][0] for moment in run["trajectory"]] == pytest.approx(
        [0, 0.15, 0.225, 0.2625]
    )
    assert run["progress"] == pytest.approx(0.3**2 - 0.0375**2)


def test_a_slice_that_is_still_falling_levels_off():
    suite = sliced(lambda w: -((w + 2) ** 2)).save("mine.toml")
    assert optgauntlet.run("sgd:lr=0.01", "random_00", suite=suite)["progress"] < 5.2


def test_the_model_is_left_alone():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    before = {name: value.clone() for name, value in model.state_dict().items()}
    slices = optgauntlet.slice_model(model, lambda net: net(torch.eye(2)).square().sum(), count=2)
    assert model.training
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    for each in slices.slices:
        differences = np.gradient(each.losses, each.positions, edge_order=2)
        assert each.slopes == pytest.approx(differences, abs=0.02)


def test_a_loss_that_ignores_its_argument_is_refused():
    model = one_weight()
    with pytest.raises(optgauntlet.InputError, match="model that it is given"):
        optgauntlet.slice_model(model, lambda _: model.weight.sum())


def test_the_digits_example_writes_suites_and_plots(tmp_path):
    example = Path(__file__).parent.parent / "examples" / "mnist_slices.py"
    runpy.run_path(str(example))["main"](tmp_path)
    assert (tmp_path / "axis.png").read_bytes().startswith(b"\x89PNG")
    assert optgauntlet.run("adam", "random_07", suite=tmp_path / "random.toml")["score"] > 0
