import json
import subprocess
import sys
from pathlib import Path

import optax
import pytest
import torch
from examples_of_optimizers import Restarts

import optgauntlet

SMALL = {"pool": "mild", "suite": "quick", "budget": 300, "no_repairs": True, "no_training": True}


def test_a_saved_certificate_has_scripts_that_show_its_failures():
    brief = {**SMALL, "no_check": True, "no_attractors": True}
    certificate = optgauntlet.certify(
        torch.optim.SGD, values={"momentum": 0.9, "lr": 0.01}, **brief
    )
    assert certificate["pools"]["mild"]["verdict"] == "refuted"
    assert certificate["facts"]["dtype"] == "float32"
    assert certificate.save("report").exists()
    assert json.loads(Path("report/certificate.json").read_text()) == certificate.to_dict()
    script = next(Path("report/counterexamples").glob("*.py"))
    shown = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert "The failure is reproduced." in shown.stdout


def test_a_bug_in_resuming_leads_the_advice():
    brief = {**SMALL, "suite": "tiny", "budget": 4, "no_attractors": True}
    optgauntlet.certify(Restarts, out="report", **brief)
    summary = Path("report/summary.md").read_text()
    assert "Fix the code first" in summary
    assert "Look for state that a checkpoint leaves out" in summary


def test_least_margins_are_given_as_a_dict():
    brief = {**SMALL, "budget": 20, "no_check": True, "network": "classifier"}
    certificate = optgauntlet.certify("adamw", at_least={"spike": 1e5, "rate": 1}, **brief)
    assert list(certificate["margins"]) == ["rate", "spike"]
    (fault,) = certificate["gate"]["faults"]
    assert "spike" in fault
    assert certificate.gate_failed


def test_the_first_screen_leaves_out_what_a_matrix_optimizer_does_to_one_number():
    brief = {**SMALL, "suite": "tiny", "budget": 4, "no_check": True, "no_attractors": True}
    values = {"lr": 10.0, "ns_steps": 1}
    certificate = optgauntlet.certify(torch.optim.Muon, values=values, out="report", **brief)
    assert certificate["pools"]["mild"]["standing"] == "fails_alone"
    first_screen = Path("report/summary.md").read_text().partition("<details>")[0]
    assert "so they say little about it" in first_screen
    assert "report.html#alone" not in first_screen
    assert "shortest chain" not in first_screen


def test_optax_in_float64_gets_the_built_in_rules_verdict():
    own = optgauntlet.certify("sgd:lr=0.01", **SMALL)
    theirs = optgauntlet.certify(optax.sgd(0.01), dtype="float64", **SMALL)
    assert theirs["pools"]["mild"]["verdict"] == "unrefuted"
    assert theirs["median_score"] == pytest.approx(own["median_score"], abs=1e-9)


def test_a_list_is_saved_side_by_side():
    passes, fails = optgauntlet.certify(
        ["sgd:lr=0.02", "sgd:lr=1e-9"], out="both", require="mild", min_score=1e-4, **SMALL
    )
    assert (passes.gate_failed, fails.gate_failed) == (False, True)
    assert Path("both/index.html").read_text().count("report.html") == 2


def test_a_folder_that_cannot_be_written_is_refused_before_the_work():
    Path("file").touch()
    with pytest.raises(optgauntlet.InputError, match="cannot write"):
        optgauntlet.certify("adam", out="file/report", budget=10**9)
