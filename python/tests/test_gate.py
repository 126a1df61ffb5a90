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
    brief = {"pool": "mild", "suite": "quick", "budget": 30, "no_rates": True, "out": "report"}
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
