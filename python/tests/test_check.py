import json
import os
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import jax
import numpy as np
import numpy_bugs
import optax
import optax_bugs
import pytest
import torch
import torch_bugs

import optgauntlet
from optgauntlet import InputError, Setup
from optgauntlet._api import cases
from optgauntlet._api.cases import LAWS
from optgauntlet._commands.call import operand
from optgauntlet._scripts.defect import DefectScripts
from optgauntlet._workers import pool
from optgauntlet.testing import assert_certified, assert_unchanged, parametrize_with_checks

pytest_plugins = ["pytester"]

REPRODUCED, NOT_REPRODUCED = "The failure is reproduced.", "The failure is not reproduced."
BRIEF = {"suite": "tiny", "pool": "mild", "budget": 30, "no_repairs": True}
BRIEF |= {"no_attractors": True, "no_training": True}


@cache
def checked(optimizer, **options):
    """The fixed scenarios alone, which halves the time."""
    return optgauntlet.check(optimizer, budget=0, **options)


def last_line(script, capsys):
    capsys.readouterr()
    with np.errstate(all="ignore"):
        runpy.run_path(script, run_name="__main__")
    jax.config.update("jax_enable_x64", False)
    return capsys.readouterr().out.splitlines()[-1]


def command(*arguments):
    line = [sys.executable, "-m", "optgauntlet", *arguments]
    return subprocess.run(line, capture_output=True, text=True)


TWINS = [
    ("runs", torch_bugs.Raises, torch_bugs.Momentum, {}),
    ("runs", optax_bugs.unguarded, optax_bugs.guarded, {}),
    ("descends", torch_bugs.routed_with_a_wrong_sign, torch_bugs.routed, {}),
    ("bounded", numpy_bugs.adam_without_history, numpy_bugs.adam, {}),
    ("resumes", torch_bugs.scheduled_from_scratch, torch_bugs.scheduled, {}),
    ("paths", torch_bugs.ForeachSkipsTheWarmup, torch_bugs.Momentum, {}),
    ("paths", optax_bugs.warmup_in_python, optax_bugs.warmup, {}),
    ("maximize", torch_bugs.MaximizesItsDecay, torch_bugs.Momentum, {}),
    ("groups", torch_bugs.ReadsTheDefaults, torch_bugs.Momentum, {}),
    ("absent", torch_bugs.DecaysFrozenTensors, torch_bugs.Momentum, {}),
    ("memory", torch_bugs.MovesACopy, torch_bugs.Momentum, {}),
    ("memory", numpy_bugs.extrapolated_in_place, numpy_bugs.extrapolated, {}),
    ("options", numpy_bugs.decayed_too_late, numpy_bugs.decayed, {}),
    ("precision", numpy_bugs.clipped_in_its_format, numpy_bugs.clipped, {"dtype": "float16"}),
    pytest.param(
        *("precision", numpy_bugs.rmsprop_in_its_format, numpy_bugs.rmsprop, {"dtype": "bfloat16"}),
        marks=pytest.mark.xfail(
            reason="`precision` misses an average that stalls", raises=AssertionError, strict=True
        ),
    ),
    ("like", numpy_bugs.adam_half_corrected, numpy_bugs.adam, {"like": "adam"}),
    (
        "commutes_with_transposing",
        numpy_bugs.scaled_by_rows,
        numpy_bugs.scaled_by_size,
        {"claims": "commutes_with_transposing"},
    ),
]


@pytest.mark.parametrize(("law", "buggy", "mended", "options"), TWINS)
def test_a_bug_gives_a_defect_that_its_twin_lacks(law, buggy, mended, options, capsys):
    result, sound = checked(buggy, **options), checked(mended, **options)
    assert law not in [defect.law for defect in sound.defects]
    assert (result.passed, result["laws"][law]) == (False, "refuted")
    defect = next(defect for defect in result.defects if defect.law == law)

    file = defect.save("defect.json")
    given = {key: value for key, value in options.items() if key != "claims"}
    assert optgauntlet.replay(file, buggy, **given)["failed"]
    assert not optgauntlet.replay(defect, mended, **given)["failed"]

    assert last_line(defect.save("buggy.py"), capsys) == REPRODUCED
    scripts = DefectScripts(operand(mended, {"dtype": options.get("dtype")}, supervised=True))
    Path("mended.py").write_text(scripts.script(defect.to_dict()))
    assert last_line("mended.py", capsys) == NOT_REPRODUCED


def test_a_sound_optimizer_has_no_defect():
    result = optgauntlet.check("optax.adamw:lr=1e-3")
    assert (result.passed, result.defects) == (True, [])
    assert (result["laws"]["resumes"], result["habits"]["wrapping"]) == ("passed", "works")


def test_a_defect_of_torchs_fused_path_is_listed_and_fails_only_those_who_choose_it(capsys):
    """On a CPU, torch 2.16's fused AdamW takes every tensor's memory for dense and alike."""
    result = optgauntlet.check(torch.optim.AdamW)
    assert result.passed
    assert [defect.key for defect in result.defects] == [
        "memory/slices+fused=true",
        "memory/not-contiguous+fused=true+gradient-strides",
    ]
    for defect in result.defects:
        assert last_line(defect.save("fused.py"), capsys) == REPRODUCED
    assert list(result["habits"].values()) == 3 * ["works"] + 3 * ["not_tried"]
    assert not optgauntlet.check("torch.optim.Adagrad:fused=true", budget=0).passed


@pytest.mark.usefixtures("quick_workers")
@pytest.mark.parametrize(
    ("optimizer", "stop"),
    [(numpy_bugs.hangs, "hung"), (numpy_bugs.aborts, "died"), (numpy_bugs.exits, "died")],
)
def test_a_hang_or_an_exit_is_a_finding_and_the_other_laws_still_run(optimizer, stop, monkeypatch):
    monkeypatch.setattr(pool, "TIME_LIMIT", 2.0)
    result = optgauntlet.check(optimizer, budget=0, out="out")
    (stopped,) = [each for each in result.defects if each.law == "runs"]
    assert stopped.to_dict()["evidence"]["stop"] == stop
    assert "If the failure is reproduced, this" in stopped.script()
    assert result["laws"]["memory"] == "refuted"
    assert result["laws"]["resumes"] == "passed"
    assert optgauntlet.replay(stopped, optimizer)["failed"]


def test_like_may_be_an_optimizer_with_the_same_name():
    def descent(factor):
        return lambda x, gradient, state, lr=0.01: x - factor * lr * gradient

    assert optgauntlet.check(descent(1), like=descent(1))["laws"]["like"] == "passed"
    assert optgauntlet.check(descent(1), like=descent(2))["laws"]["like"] == "refuted"


def test_an_expected_defect_passes_and_one_that_has_gone_is_named():
    result = optgauntlet.check(numpy_bugs.extrapolated_in_place, expect=["memory/*", "runs/*"])
    assert result.passed
    assert [defect.expected for defect in result.defects] == [True]
    assert result["gone"] == ["runs/*"]


def test_a_folder_holds_the_defects_of_the_last_check():
    result = optgauntlet.check(numpy_bugs.extrapolated_in_place, out="out")
    assert json.loads(Path("out/check.json").read_text()) == result.to_dict()
    assert sorted(file.suffix for file in Path("out/defects").iterdir()) == [".json", ".py"]
    assert optgauntlet.replay("out/defects", numpy_bugs.extrapolated_in_place)["failed"]
    Path("out/defects/notes.py").write_text("# Mine.")
    checked(numpy_bugs.extrapolated).save("out")
    assert os.listdir("out/defects") == ["notes.py"]


STEP = """
def step(x, gradient, state, lr=0.01):
    previous, state["previous"] = state.get("previous", gradient), gradient{}
    return x - lr * (gradient + previous)
"""


def test_the_command_writes_scripts_and_removes_those_of_mended_defects():
    Path("mine.py").write_text(STEP.format(""))
    assert command("check", "mine.step", "--out", "out").returncode == 1
    (script,) = Path("out/defects").glob("*.py")
    printed = command("script", script.with_suffix(".json"), "--optimizer", "mine.step")
    assert printed.stdout == script.read_text()
    Path("mine.py").write_text(STEP.format(".copy()"))
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert ran.stdout.splitlines()[-1] == REPRODUCED
    assert command("check", "mine.step", "--out=out").returncode == 0
    assert not list(Path("out").glob("defects/*"))


def test_a_built_in_rule_is_checked_and_saved():
    assert optgauntlet.check("adam").save("out").exists()


def test_a_certificate_has_the_scripts_of_its_defects(capsys):
    certificate = optgauntlet.certify(numpy_bugs.extrapolated_in_place, out="report", **BRIEF)
    assert certificate["check"]["laws"]["memory"] == "refuted"
    assert last_line(next(Path("report/defects").glob("*.py")), capsys) == REPRODUCED
    optgauntlet.certify(numpy_bugs.extrapolated_in_place, out="report", no_check=True, **BRIEF)
    assert not list(Path("report").glob("defects/*"))


def test_assert_certified_needs_a_gate_and_raises_if_it_fails():
    with pytest.raises(InputError, match="without a gate"):
        assert_certified("sgd:lr=0.01")
    assert_certified("sgd:lr=0.02", require="mild", min_score=1e-4, **BRIEF)
    with pytest.raises(AssertionError, match="sgd:lr=10"):
        assert_certified(["sgd:lr=0.02", "sgd:lr=10"], require="mild", **BRIEF)
    with pytest.raises(AssertionError, match="memory/"):
        assert_certified(numpy_bugs.extrapolated_in_place, require="mild", min_score=0, **BRIEF)


def test_a_snapshot_sees_a_change_on_another_path():
    assert_unchanged(torch_bugs.Momentum, "moves.snapshot", update=True)
    with pytest.raises(AssertionError, match="foreach"):
        assert_unchanged(torch_bugs.ForeachSkipsTheWarmup, "moves.snapshot")


def test_a_snapshot_is_written_only_on_request(monkeypatch):
    old, new = numpy_bugs.decayed_too_late, numpy_bugs.decayed
    with pytest.raises(InputError, match="update=True"):
        assert_unchanged(old, "moves.snapshot")
    optgauntlet.check(old, budget=0, snapshot="moves.snapshot", update=True)
    result = optgauntlet.check(new, budget=0, snapshot="moves.snapshot")
    assert (result["changed"], result.passed, result.defects) == (True, False, [])
    with monkeypatch.context() as patch:
        patch.setenv("OPTGAUNTLET_UPDATE_SNAPSHOTS", "1")
        assert_unchanged(new, "moves.snapshot")
    assert_unchanged(new, "moves.snapshot")
    with pytest.raises(AssertionError, match="OPTGAUNTLET_UPDATE_SNAPSHOTS"):
        assert_unchanged(old, "moves.snapshot")


def test_there_is_a_case_for_each_law():
    assert set(checked("adam")["laws"]) == {*LAWS, "like", "sharding", "compiling"}


def test_cases_have_stable_names_and_collecting_runs_nothing():
    def never(params):
        pytest.exit("the optimizer was run")

    optimizers = [never, never, lambda p: never(p), optax.sgd(0.1), "adam"]
    optimizers.append(Setup(never, values={"lr": 0.1, "schedule": object()}))
    mark = parametrize_with_checks(optimizers, like="sgd", claims="scale_invariant")
    names = ["never", "never_2", "lambda", "optax", "adam", "never:lr=0.1,schedule=object"]
    laws = [*LAWS, "like", "scale_invariant"]
    assert [case.id for case in mark.args[1]] == [f"{n}-{law}" for n in names for law in laws]


CASES = """
from numpy_bugs import extrapolated, extrapolated_in_place
from optgauntlet.testing import parametrize_with_checks

@parametrize_with_checks([extrapolated, extrapolated_in_place], expect={})
def test_it(optimizer, check):
    check(optimizer)
"""


def run_cases(pytester, monkeypatch, expect):
    runs = []

    def counted(optimizer, **options):
        runs.append(optimizer)
        return optgauntlet.check(optimizer, **options)

    monkeypatch.setattr(cases, "check", counted)
    pytester.makepyfile(CASES.format(expect))
    result = pytester.runpytest("-rsxf", "-vv")
    assert runs == [numpy_bugs.extrapolated, numpy_bugs.extrapolated_in_place]
    return result


def test_a_failing_case_shows_the_summary_and_the_script(pytester, monkeypatch):
    result = run_cases(pytester, monkeypatch, "[]")
    sound, buggy = checked(numpy_bugs.extrapolated), checked(numpy_bugs.extrapolated_in_place)
    skipped = 2 * sum(sound["laws"][law] == "not_tried" for law in LAWS)
    result.assert_outcomes(failed=1, skipped=skipped, passed=2 * len(LAWS) - 1 - skipped)
    printed = result.stdout.str()
    assert "test_it[extrapolated_in_place-memory] FAILED" in printed
    assert buggy.defects[0].summary in printed
    assert "def extrapolated_in_place(" in printed
    assert sound["reasons"]["absent"] in printed


def test_an_expected_defect_is_an_xfail_until_it_has_gone(pytester, monkeypatch):
    result = run_cases(pytester, monkeypatch, "lambda optimizer: {'memory/*': 'known since 1.2'}")
    assert (result.parseoutcomes()["xfailed"], result.parseoutcomes()["failed"]) == (1, 1)
    printed = result.stdout.str()
    assert "known since 1.2" in printed
    assert "test_it[extrapolated-memory] FAILED" in printed
    assert "Remove it from `expect`" in printed


def test_importing_the_gates_does_not_import_pytest():
    program = "import sys, optgauntlet.testing; assert 'pytest' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
