"""Workers give what one process gives, survive what it would not, and end when it does."""

import importlib.util
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import optax
import pytest
import torch
from scenarios import play, play_all, six_steps
from test_interrupts import eventually

import optgauntlet
from optgauntlet._workers import interpreters, pool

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
    print(optgauntlet.attack(step, **options).to_dict()["standing"])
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
    assert len(forks) == 2  # One process forks all the workers.
    assert alone["repairs"]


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
    assert started("pass").communicate(timeout=120)[0] == "passed\n"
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


class Faulty(torch.optim.SGD):
    """Goes wrong at step `at`, in the way that `fault` numbers."""

    def __init__(self, params, fault=0, at=3):
        super().__init__(params, lr=0.1)
        self.fault, self.at, self.steps = fault, at, 0

    def step(self):
        print("stepping")
        self.steps += 1
        match self.fault if self.steps == self.at else 0:
            case 1:
                time.sleep(1000)
            case 2:
                os.abort()
            case 3:
                sys.exit(0)
        super().step()


@pytest.mark.parametrize(("fault", "kind"), [(1, "hung"), (2, "died"), (3, "died")])
def test_a_hang_or_death_costs_one_scenario(fault, kind, monkeypatch, capfd):
    monkeypatch.setattr(pool, "TIME_LIMIT", 2.0)
    lost, after = play_all(Faulty, [six_steps(values={"fault": fault}), six_steps()])
    assert (lost.stop, after.stop) == ([kind, 3], None)
    assert lost.rows.tolist() == after.rows[: 3 * 15].tolist()
    assert capfd.readouterr() == ("", "")


def test_one_that_dies_on_its_first_step_has_a_defect():
    (defect,) = optgauntlet.check(Faulty, values={"fault": 2, "at": 1}).defects
    assert "at step 1 it ends the program (signal SIGABRT)" in defect.summary


HANGS = """
import os, pathlib, signal
import optgauntlet
from optgauntlet._workers import pool

def step(x, gradient, state):
    pathlib.Path(f"worker-{os.getpid()}").touch()
    sum(range(10**15))

# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
pool.TIME_LIMIT = 120
optgauntlet.check(step)
"""


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("fork", ["1", "0"])
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_a_hung_worker_dies_with_its_parent(fork, sent, monkeypatch):
    monkeypatch.setenv("OPTGAUNTLET_FORK", fork)
    with subprocess.Popen([sys.executable, "-c", HANGS]) as parent:
        try:
            assert eventually(workers)
        finally:
            parent.send_signal(sent)
    assert parent.returncode == -sent
    assert eventually(lambda: not any(map(is_running, workers())))


@pytest.fixture
def no_forks(monkeypatch):
    """As on macOS."""
    monkeypatch.setenv("OPTGAUNTLET_FORK", "0")
    monkeypatch.delattr(os, "fork")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def test_a_certificate_is_the_same_where_workers_cannot_fork(forks, request):
    def certified():
        brief = {"suite": "tiny", "pool": "mild", "budget": 20, "no_attractors": True}
        values = {"lr": 0.01, "momentum": 0.9}
        found = optgauntlet.certify(torch.optim.SGD, values=values, no_training=True, **brief)
        return found.to_dict()

    forked = certified()
    assert forks
    request.getfixturevalue("no_forks")
    assert certified() == forked


def loaded(path, text, monkeypatch):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, path.stem, module)
    return module


def first_move(step):
    rows = play(step, six_steps(), dtype="float64").rows
    return round(rows[15] - rows[0], 9)


@pytest.mark.usefixtures("no_forks")
@pytest.mark.parametrize("is_on_path", [True, False])
def test_a_new_interpreter_runs_the_code_of_an_edited_module(is_on_path, tmp_path, monkeypatch):
    (folder := tmp_path / "source").mkdir()
    if is_on_path:
        monkeypatch.syspath_prepend(folder)
    for move in (1, 20):
        text = f"def step(x, gradient, state): return x + {move}"
        assert first_move(loaded(folder / "edited.py", text, monkeypatch).step) == move


SET_AT_RUN_TIME = """
import settings

class Table:
    move = 1

MOVE = 10

def step(x, gradient, state):
    return x + MOVE + Table.move + settings.MOVE
"""


@pytest.mark.usefixtures("no_forks")
def test_a_new_interpreter_has_what_was_set_at_run_time(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    settings = loaded(tmp_path / "settings.py", "MOVE = 100", monkeypatch)
    module = loaded(tmp_path / "configured.py", SET_AT_RUN_TIME, monkeypatch)
    module.Table.move, module.MOVE, settings.MOVE = 2, 30, 400
    assert first_move(module.step) == 432


def test_optax_runs_if_xla_does_not_know_our_flags(monkeypatch):
    monkeypatch.setattr(interpreters, "_kept", [])
    monkeypatch.setattr(interpreters, "_xla_flags", ["--xla_no_such_flag=1"])
    assert play(optax.sgd(0.1), six_steps()).stop is None
    assert interpreters._xla_flags == []


def test_without_posix_a_check_says_so_at_once(monkeypatch):
    monkeypatch.setattr(pool, "IS_POSIX", False)
    with pytest.raises(optgauntlet.InputError, match="POSIX"):
        optgauntlet.check(torch.optim.SGD)
