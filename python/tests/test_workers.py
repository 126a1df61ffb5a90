"""Forked workers give what one process gives, and end when it does."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import optgauntlet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")

SCRIPT = """
import os, time
import optgauntlet

first = os.getpid()

def step(x, gradient, state):
    if os.getpid() != first:
        open(f"worker-{os.getpid()}", "w").close()
        %s
    return x - 0.01 * gradient

options = {"batched": False, "budget": 8, "threads": 2}
try:
    print(optgauntlet.attack(step, **options).to_dict()["verdict"])
except (optgauntlet.InputError, KeyboardInterrupt) as error:
    print(repr(error))
"""


def started(in_a_worker):
    Path("user.py").write_text(SCRIPT % in_a_worker)
    return subprocess.Popen([sys.executable, "user.py"], stdout=subprocess.PIPE, text=True)


def workers():
    return [int(path.name.removeprefix("worker-")) for path in Path().glob("worker-*")]


def are_gone(processes):
    return not any(Path(f"/proc/{process}").exists() for process in processes)


@pytest.fixture
def forks(monkeypatch):
    """Counts forks, and lets a process of pytest-xdist count as the user's own."""
    made, fork = [], os.fork
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: None)
    monkeypatch.setattr(os, "fork", lambda: made.append(1) or fork())
    return made


def test_a_certificate_is_the_same_from_one_process_and_from_three(forks):
    def certified(threads):
        brief = {"suite": "quick", "pool": "mild", "budget": 200, "no_attractors": True}
        values = {"lr": 0.01, "momentum": 0.9}
        return optgauntlet.certify(
            torch.optim.SGD, values=values, threads=threads, no_training=True, **brief
        )

    alone = certified(1).to_dict()
    assert len(forks) == 1  # Only `check` forks, so as to outlive a hang.
    assert certified(3).to_dict() == alone
    # Up to three more for the check, and the one that forks the engine's.
    assert 3 <= len(forks) <= 5
    assert alone["repairs"]
    assert alone["rates"]["safe_ranges"]


def test_a_worker_serves_closures_and_reports_errors_with_their_traceback(forks):
    class Probing(torch.optim.LBFGS):
        def step(self, closure):
            closure()
            if self.param_groups[0]["params"][0].grad.abs().max() > 1e3:
                raise OverflowError("too steep")
            return super().step(closure)

    def attacked(threads):
        options = {"pool": "extreme", "find": "nonfinite", "max_steps": 3, "budget": 12}
        values = {"max_iter": 2, "history_size": 2}
        return optgauntlet.attack(Probing, values=values, threads=threads, **options).to_dict()

    shared = attacked(2)
    assert forks
    assert 'raise OverflowError("too steep")' in shared["findings"][0]["raised"]
    assert shared == attacked(1)


def test_workers_share_the_runs_and_end_with_the_call():
    assert started("pass").communicate(timeout=120)[0] == "unrefuted\n"
    assert len(workers()) == 2
    assert are_gone(workers())


def test_a_worker_that_dies_is_an_error_and_no_verdict():
    output = started("os._exit(3)").communicate(timeout=120)[0]
    assert output.startswith("InputError")
    assert "threads=1" in output


def test_ctrl_c_ends_a_worker_in_the_middle_of_a_step():
    process = started("time.sleep(600)")
    while not workers() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "KeyboardInterrupt()\n"
    assert are_gone(workers())
