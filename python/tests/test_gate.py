from pathlib import Path

import pytest
from examples_of_optimizers import heavy_ball

import optgauntlet
from optgauntlet.testing import assert_robust


def test_a_sound_setup_passes():
    assert_robust(heavy_ball, values={"momentum": 0.0}, budget=300)


def test_a_test_that_fails_alone_fails_the_gate():
    with pytest.raises(AssertionError, match="without any chain"):
        assert_robust(heavy_ball, values={"momentum": 0.0, "lr": 0.5}, budget=30)


def test_a_counterexample_is_kept_and_fails_the_gate_until_it_is_mended():
    with pytest.raises(AssertionError, match="refuted"):
        assert_robust(heavy_ball, corpus="corpus", budget=300)
    assert len(list(Path("corpus").glob("*.json"))) == 1
    with pytest.raises(AssertionError, match="1 of 1 fail"):
        assert_robust(heavy_ball, corpus="corpus", budget=1)
    assert_robust(heavy_ball, values={"momentum": 0.0}, corpus="corpus", budget=30)


def test_an_optimizer_that_stands_still_fails_the_gate():
    with pytest.raises(AssertionError, match="median score is 0"):
        assert_robust("adam:lr=0", budget=30)
    assert_robust("adam:lr=0", budget=30, min_score=0)


def test_a_failed_gate_never_replaces_its_baseline():
    brief = {"pool": "mild", "suite": "quick", "budget": 30, "out": "report"}
    brief |= {"no_repairs": True, "no_attractors": True, "no_training": True}
    optgauntlet.certify("sgd:lr=0.01", **brief)
    for _ in range(2):
        assert optgauntlet.certify("sgd:lr=10", baseline="report", **brief).gate_failed
    assert Path("report/failed/report.html").exists()


def test_a_nan_at_zero_is_not_hidden_by_an_old_overflow():
    brief = {"pool": "extreme", "suite": "tiny", "max_steps": 100, "budget": 300}
    brief |= {"no_repairs": True, "no_check": True, "no_training": True}
    optgauntlet.certify("torch.optim.Adam", out="old", **brief)
    gate = optgauntlet.certify("torch.optim.Adam:eps=0", baseline="old", **brief)["gate"]
    assert "nonfinite on the extreme pool (NaN parameter) is new" in gate["faults"][0]
    optgauntlet.certify("torch.optim.Adam:eps=0", out="worse", **brief)
    faults = optgauntlet.certify("torch.optim.Adam", baseline="worse", **brief)["gate"]["faults"]
    assert not [fault for fault in faults if "nonfinite" in fault]


BRIEF = {"suite": "quick", "budget": 300, "no_repairs": True}
BRIEF |= {"no_attractors": True, "no_training": True, "proof_budget": 0}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"pool": "noisy"}, "the mild pool, which only the baseline has"),
        ({"pool": "mild", "seed": 1}, "seed 0, not 1"),
        ({"pool": "mild", "tests": "quad*"}, "No pool could be compared"),
    ],
)
def test_a_baseline_that_cannot_be_compared_fails_the_gate(other, cause):
    optgauntlet.certify("sgd:lr=0.01", pool="mild", out="old", **BRIEF)
    certificate = optgauntlet.certify("sgd:lr=0.01", baseline="old", **BRIEF | other)
    assert certificate.gate_failed
    assert cause in repr(certificate)


def test_a_gate_says_what_it_left_out():
    optgauntlet.certify("sgd:lr=0.01", pool="mild", no_check=True, out="old", **BRIEF)
    gate = optgauntlet.certify("sgd:lr=0.01", pool=["mild", "noisy"], baseline="old", **BRIEF)[
        "gate"
    ]
    assert gate["passed"]
    assert "Not compared: the noisy pool, which the baseline lacks." in gate["remarks"]
    assert "Not compared: defects, since the baseline's code was not checked." in gate["remarks"]
    gate = optgauntlet.certify("sgd:lr=0.01", pool="mild", require="mild", no_check=True, **BRIEF)[
        "gate"
    ]
    assert "Not covered: defects, since its code was not checked." in gate["remarks"]


def test_a_required_pool_covers_every_failure_that_is_searched_on_it():
    brief = BRIEF | {"suite": "paper", "tests": ["line*", "quad_bowl*"], "budget": 1000}
    certificate = optgauntlet.certify("adagrad:lr=0.1", pool="mild", require="mild", **brief)
    assert certificate["pools"]["mild"]["standing"] == "passed"
    assert certificate["gate"]["faults"] == ["The mild pool is refuted by a relay (stall)."]
    assert "it covers divergence, blowup, nonfinite, stall, spike" in repr(certificate)
