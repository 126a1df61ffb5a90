"""The `certify` command leaves a script beside each finding of an optimizer in Python."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import optgauntlet

# It keeps the gradient without copying it, which is a defect, and huge gradients blow it up.
HEAVY = """
def step(x, gradient, state, lr=0.01):
    previous, state["previous"] = state.get("previous", gradient), gradient
    state["velocity"] = 0.9 * state.get("velocity", 0.0) + (gradient + previous) / 2
    return x - lr * state["velocity"]
"""
SMALL = {"pool": "extreme", "suite": "tiny", "budget": 30, "links": 2, "max_steps": 20}
SKIPPED = ["--no-training", "--no-repairs", "--no-attractors", "--proof-budget=0"]


def certify(*arguments):
    Path("heavy.py").write_text(HEAVY)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in SMALL.items()]
    line = [sys.executable, "-m", "optgauntlet", "certify", *arguments, *flags, *SKIPPED]
    return subprocess.run(line, capture_output=True, text=True, timeout=300)


def stems(folder, pattern):
    return {file.stem for file in Path(folder).glob(pattern)}


def test_the_default_folder_has_a_script_for_each_finding():
    ran = certify("heavy.step")
    assert ran.returncode == 0, ran.stderr
    for kind in "defects", "counterexamples":
        folder = Path("optgauntlet-heavy.step", kind)
        assert stems(folder, "*.py") == stems(folder, "*.json") != set()
        script = min(file for file in folder.glob("*.py") if not file.stem.endswith("worst"))
        shown = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert "The failure is reproduced." in shown.stdout


def test_of_several_optimizers_only_those_in_python_get_scripts_also_after_a_failed_gate():
    baseline = optgauntlet.certify("sgd", no_training=True, no_repairs=True, **SMALL)
    own = baseline.save("both/heavy.step").parent
    gate = ["--require=extreme", f"--baseline={own}/certificate.json"]
    ran = certify("heavy.step", "momentum", "--out=both", "--no-check", *gate)
    assert ran.returncode == 1, ran.stderr
    scripts = sorted(Path("both").rglob("*.py"))
    assert {script.parent for script in scripts} == {own / "failed/counterexamples"}
    assert stems(scripts[0].parent, "*.py") == stems(scripts[0].parent, "*.json")
    assert json.loads((own / "certificate.json").read_text()) == baseline.to_dict()


# Once it is told to, it interrupts the program that runs it, and then may hang.
INTERRUPTING = """
import os, signal, time

FIRST = int(os.environ.setdefault("FIRST_PROCESS", str(os.getpid())))

def step(x, gradient, state, lr=0.01):
    previous, state["previous"] = state.get("previous", gradient), gradient
    if os.path.exists("told"):
        os.remove("told")
        os.kill(FIRST, signal.SIGINT)
        time.sleep(%s)
    return x - lr * (gradient + previous) / 2
"""
BY_COMMAND = ["-m", "optgauntlet", "certify", "user.step", "--out=out", "--threads=1"]
BY_FUNCTION = [
    "-c",
    "import optgauntlet, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "optgauntlet.certify('user.step', out='out', threads=1)",
]


@pytest.mark.parametrize(
    ("program", "hang"), [(BY_COMMAND, 0), (BY_FUNCTION, 0), (BY_COMMAND, 600)]
)
def test_the_scripts_that_a_partial_report_names_are_there(program, hang):
    Path("user.py").write_text(INTERRUPTING % hang)
    with subprocess.Popen([sys.executable, *program], stderr=subprocess.PIPE, text=True) as running:
        assert any("defect" in line for line in running.stderr)
        Path("told").touch()
        assert "Wrote a partial report" in running.stderr.read()
    assert running.returncode == -signal.SIGINT
    assert stems("out/defects", "*.json")
    named = re.findall(r"python (\S+\.py)", Path("out/report.html").read_text())
    assert bool(named) == (not hang)
    for script in named:
        shown = subprocess.run([sys.executable, script], cwd="out", capture_output=True, text=True)
        assert "The failure is reproduced." in shown.stdout
