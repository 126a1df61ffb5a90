import json
from pathlib import Path

import pytest
import torch
from examples_of_optimizers import Restarts, Touchy

import optgauntlet

CHAINS = Path(__file__).parents[2] / "tests" / "data" / "chains"
TWINS = [
    ("sgd:lr=0.01", "torch.optim.SGD:lr=0.01"),
    ("adam", "torch.optim.Adam"),
    ("rmsprop", "torch.optim.RMSprop"),
    ("rprop", "torch.optim.Rprop"),
]


@pytest.mark.parametrize(("built_in", "real"), TWINS)
def test_torch_in_float64_has_the_built_in_scores(built_in, real):
    smooth = ["line", "line:*", "exponential:*", "quad_convex-exponential:*"]
    optgauntlet.bench([built_in, f"{real}{',' if ':' in real else ':'}dtype=float64"], tests=smooth)
    scores = optgauntlet.query().to_frame().pivot(index="test", columns="optimizer")["median_score"]
    ours, theirs = scores.dropna().to_numpy().T
    assert len(ours) > 100
    assert theirs == pytest.approx(ours, abs=1e-9, rel=1e-9)


@pytest.mark.parametrize(("built_in", "real"), TWINS)
def test_torch_in_float64_gets_the_built_in_verdict(built_in, real):
    ours = optgauntlet.attack(built_in, budget=4000)
    theirs = optgauntlet.attack(real, dtype="float64", budget=4000)
    assert (theirs["verdict"], theirs["fails_alone"]) == (ours["verdict"], ours["fails_alone"])


def test_a_known_chain_replays_on_torch_with_its_known_score():
    replay = optgauntlet.replay(
        CHAINS / "adam-quiet-then-steep.json", torch.optim.Adam, dtype="float64"
    )
    assert replay["score"] == pytest.approx(-0.123699, abs=1e-6)


def first_finding(optimizer, **options):
    attack = optgauntlet.attack(optimizer, **{"pool": "extreme", **options})
    assert attack["verdict"] == "refuted"
    return attack["findings"][0]


def test_half_precision_adam_turns_nan_on_a_zero_gradient():
    finding = first_finding(torch.optim.Adam, dtype="float16")
    assert [link["test"] for link in finding["counterexample"]["links"]] == ["line:scale=0"]
    assert finding["also_in_float64"] is False


def test_a_huge_gradient_makes_adams_second_moment_infinite():
    finding = first_finding(torch.optim.Adam)
    assert finding["carriers"] == ["exp_avg_sq"]
    assert finding["also_in_float64"] is False


def test_the_search_finds_a_spike_after_a_silence():
    quick_to_spike = "torch.optim.Adam:beta1=0,beta2=0.99"
    finding = first_finding(quick_to_spike, find="spike", links=2, max_steps=150, budget=200)
    assert finding["counterexample"]["score"] > 5
    assert finding["also_in_float64"] is True


def test_default_adam_steps_six_and_a_half_times_its_rate_after_5000_zeros():
    links = [{"test": "line:scale=0", "steps": 5000}, {"test": "line", "steps": 20}]
    Path("chain.json").write_text(json.dumps({"failure": "spike", "links": links}))
    replay = optgauntlet.replay("chain.json", torch.optim.Adam)
    assert replay["score"] == pytest.approx(6.55, abs=0.05)


def test_radam_blows_up_on_a_bowl_where_adam_does_not():
    attack = optgauntlet.attack(torch.optim.RAdam, pool="extreme", find="blowup")
    assert attack.counterexample.to_dict()["links"][-1]["test"].startswith("quad_bowl")
    assert not optgauntlet.replay(attack.counterexample, torch.optim.Adam)["failed"]


def test_an_exception_becomes_a_counterexample_with_its_traceback():
    finding = first_finding(Touchy, budget=40, max_steps=100)
    assert "Traceback" in finding["raised"]
    assert "OverflowError" in finding["explanation"]


def test_the_search_uses_checkpoints_that_lose_state():
    finding = first_finding(Restarts, pool="mild", find="spike", tests="line", links=2, budget=300)
    assert finding["counterexample"]["links"][-1]["checkpoint"] is True


def test_an_explanation_names_the_real_state_that_carries_the_failure():
    finding = first_finding("torch.optim.SGD:lr=0.01,momentum=0.9", pool="mild", budget=600)
    assert finding["carriers"] == ["momentum_buffer"]


def test_a_frontier_varies_a_factorys_value():
    def factory(params, **values):
        return torch.optim.SGD(params, **values)

    options = {"among": [0.5, 0.9, 1.1], "tests": "quad_bowl", "budget": 50}
    assert optgauntlet.frontier(factory, "lr", **options)["alone"] == 0.9


def test_no_file_makes_code_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("planted.py").write_text("open('ran', 'w').close()\nfrom torch.optim import SGD\n")
    chain = {"optimizer": "planted.SGD", "links": [{"test": "line"}]}
    Path("chain.json").write_text(json.dumps(chain))
    Path("sweep.txt").write_text("planted.SGD\n")
    optgauntlet.bench(torch.optim.SGD, name="planted.SGD", tests="line")

    for opening in (
        lambda: optgauntlet.replay("chain.json"),
        lambda: optgauntlet.bench(sweep="sweep.txt"),
        lambda: optgauntlet.query(rerun=1),
    ):
        with pytest.raises(optgauntlet.InputError, match="planted"):
            opening()
    assert optgauntlet.query()["rows"][0]["optimizer"] == "planted.SGD"
    assert not Path("ran").exists()
    optgauntlet.replay("chain.json", "planted.SGD")
    assert Path("ran").exists()


@pytest.mark.parametrize(
    "is_spoilt",
    [
        lambda step, gradient: gradient.abs() > 1e8,
        lambda step, gradient: torch.full_like(gradient, step == 5, dtype=torch.bool),
        lambda step, gradient: torch.ones_like(gradient, dtype=torch.bool),
    ],
    ids=["on a huge gradient", "at a fixed step", "from the start"],
)
def test_a_nan_in_a_tensor_is_not_blamed_on_the_step_count(is_spoilt):
    class Spoiling(torch.optim.SGD):
        def step(self):
            (p,) = self.param_groups[0]["params"]
            state = self.state[p]
            state["step"] = state.get("step", 0) + 1
            spare = state.setdefault("spare", torch.zeros_like(p))
            spare[is_spoilt(state["step"], p.grad)] = torch.nan
            p.data -= 0.01 * p.grad.sign()

    found = optgauntlet.attack(Spoiling, pool="extreme", find="nonfinite", budget=60, max_steps=20)
    assert found["counterexample"]["explanation"].startswith("The spare turns NaN")
