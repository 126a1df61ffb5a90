"""An exit, a lack of memory or a lost worker gives an error, and never a verdict."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import optgauntlet
from optgauntlet.testing import assert_robust

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")

MODULE = """
import os, signal, sys
import numpy as np

FIRST = int(os.environ.setdefault("FIRST_PROCESS", str(os.getpid())))

def fail():
    %s

def at_once(x, gradient, state):
    fail()

def in_a_worker(x, gradient, state, lr=0.01):
    if os.getpid() != FIRST:
        fail()
    return x - lr * gradient
"""
EXIT, MEMORY = "sys.exit(0)", "np.ones(1 << 55)"
KILL, CRASH = "os.kill(os.getpid(), signal.SIGKILL)", "os._exit(0)"
CAUSES = {
    EXIT: "sys.exit(0) at ",
    MEMORY: "memory ran out",
    KILL: "signal SIGKILL; memory may have run out",
    CRASH: "exit status 0",
}
CERTIFY = "certify --require mild --pool mild --suite tiny --budget 20 --no-check --no-training"


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)


def assert_refused(command, cause):
    ended = python("-m", "optgauntlet", *command.split(), "--threads", "2")
    assert (ended.returncode, ended.stdout) == (2, ""), ended.stderr
    assert cause in ended.stderr.splitlines()[-1]
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize("fault", CAUSES)
def test_the_command_exits_2_on_a_fault_in_a_worker(fault):
    Path("faulty.py").write_text(MODULE % fault)
    assert_refused(f"{CERTIFY} faulty.in_a_worker:batched=False", CAUSES[fault])


@pytest.mark.parametrize("fault", [MEMORY, KILL])
def test_check_takes_no_lack_of_memory_for_a_defect(fault):
    Path("faulty.py").write_text(MODULE % fault)
    assert_refused("check faulty.in_a_worker", CAUSES[fault])


@pytest.mark.parametrize("command", [CERTIFY, "check", "script chain.json --optimizer"])
def test_the_command_exits_2_on_an_exit_at_import(command):
    Path("faulty.py").write_text(MODULE % EXIT + "fail()")
    Path("chain.json").write_text("{}")
    ended = python("-m", "optgauntlet", *command.split(), "faulty.at_once")
    assert ended.returncode == 2
    assert CAUSES[EXIT] in ended.stderr.splitlines()[-1]


@pytest.mark.parametrize("error", [SystemExit(0), SystemExit(1), SystemExit("bye"), MemoryError()])
@pytest.mark.parametrize("first_calls", [0, 20_000])
def test_the_api_raises_an_input_error(error, first_calls):
    calls = iter(range(first_calls))

    def step(x, gradient, state):
        if next(calls, None) is None:
            raise error
        return x - 0.01 * gradient

    with pytest.raises(optgauntlet.InputError, match=r"sys\.exit|[mM]emory"):
        assert_robust(step, batched=False, threads=1)


def test_an_exit_in_a_constructor_and_torchs_own_lack_of_memory_are_input_errors():
    import torch

    class Leaves(torch.optim.SGD):
        def __init__(self, params):
            sys.exit(0)

    class Greedy(torch.optim.SGD):
        def step(self):
            torch.ones(1 << 55)

    with pytest.raises(optgauntlet.InputError, match=r"sys\.exit"):
        optgauntlet.certify(Leaves)
    with pytest.raises(optgauntlet.InputError, match="memory ran out"):
        optgauntlet.check(Greedy)


def test_a_program_still_exits_from_its_own_signal_handler():
    def step(x, gradient, state):
        signal.raise_signal(signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit, match="7"):
            optgauntlet.run(step, "quad_bowl")
    finally:
        signal.signal(signal.SIGUSR1, previous)


@pytest.mark.parametrize(("fault", "cause"), [(EXIT, "sys.exit(0)"), (KILL, "a worker died")])
def test_a_fault_on_the_default_executor_is_an_input_error(fault, cause):
    Path("faulty.py").write_text(MODULE % fault)
    program = """
import optgauntlet
try:
    optgauntlet.bench("faulty.in_a_worker:lr=0.1/0.2", suite="tiny", threads=2)
except optgauntlet.InputError as error:
    print(error)
"""
    ended = python("-c", program)
    assert cause in ended.stdout
    assert "Traceback" not in ended.stderr
