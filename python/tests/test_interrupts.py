"""No worker outlives its parent, Ctrl-C keeps what was found, and a forking executor works."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import optgauntlet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MODULE = """
import os, signal, time

FIRST = int(os.environ.setdefault("FIRST_PROCESS", str(os.getpid())))

def hangs(x, gradient, state, lr=0.01):
    if os.getpid() != FIRST:
        open(f"hung-{os.getpid()}", "w").write(repr(signal.getsignal(signal.SIGTERM)))
        time.sleep(600)
    return x - lr * gradient

def hangs_when_attacked(x, gradient, state, lr=0.01):
    state["steps"] = state.get("steps", 0) + 1
    if state["steps"] > 300:
        open(f"hung-{os.getpid()}", "w").close()
        for _ in range(6000):
            time.sleep(0.1)
    return x - lr * gradient
"""
PROGRAM = """
import signal, sys
import optgauntlet
# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: None)
brief = dict(suite="tiny", pool="extreme", no_check=True, no_training=True, threads=2)
try:
    optgauntlet.%s
except KeyboardInterrupt as interrupt:
    print(repr(interrupt))
"""
CALLS = {
    "forked": "certify('user.hangs', batched=False, **brief)",
    "listed": "certify(['user.hangs', 'user.hangs:lr=0.1'], **brief)",
    "queued": "bench('user.hangs:lr=1e-9..1', suite='tiny', threads=2)",
}


def members(session):
    running = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, own = path.read_text().rpartition(")")[2].split()[:4]
            if int(own) == session and state != "Z":
                running.append(int(path.parent.name))
    return running


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@contextmanager
def hanging(*arguments, workers=1):
    """A program in a session of its own, all of which must have ended by the end."""
    Path("user.py").write_text(MODULE)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments], start_new_session=True, **pipes) as parent:
        try:
            assert eventually(lambda: len(list(Path().glob("hung-*"))) >= workers)
            yield parent
            assert eventually(lambda: not members(parent.pid))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(parent.pid, signal.SIGKILL)


@pytest.mark.parametrize("call", ["forked", "listed"])
def test_workers_die_with_a_killed_program_and_have_none_of_its_handlers(call):
    with hanging("-c", PROGRAM % CALLS[call]) as parent:
        assert eventually(lambda: any("SIG_DFL" in f.read_text() for f in Path().glob("hung-*")))
        parent.kill()


@pytest.mark.parametrize("call", CALLS)
def test_ctrl_c_on_a_step_that_hangs_ends_the_workers_and_leaves_no_report(call):
    with hanging("-c", PROGRAM % CALLS[call]) as parent:
        parent.send_signal(signal.SIGINT)
        output, errors = parent.communicate(timeout=60)
    assert output == "KeyboardInterrupt()\n"
    assert "Traceback" not in errors
    assert not list(Path().rglob("*.json"))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_command_and_its_workers_end_on_a_signal_while_a_step_hangs(sent):
    command = "certify user.hangs:batched=False --suite tiny --no-check --no-training --threads 2"
    with hanging("-m", "optgauntlet", *command.split()) as parent:
        parent.send_signal(sent)
        assert parent.wait(60) == -sent


@pytest.mark.parametrize(("count", "send"), [(1, os.kill), (2, os.kill), (2, os.killpg)])
def test_ctrl_c_leaves_the_partial_reports_in_out(count, send):
    names = ["user.hangs_when_attacked", "user.hangs_when_attacked:lr=0.1"]
    given = names if count > 1 else names[0]
    call = f"certify({given!r}, out='out', **brief)"
    with hanging("-c", PROGRAM % call, workers=count) as parent:
        send(parent.pid, signal.SIGINT)
        output, errors = parent.communicate(timeout=60)
    assert output == "KeyboardInterrupt()\n"
    assert "Traceback" not in errors
    certificates = list(Path("out").rglob("certificate.json"))
    assert len(certificates) == count
    assert all(json.loads(path.read_text())["partial"] for path in certificates)


def test_a_partial_report_does_not_replace_an_earlier_one():
    brief = {"no_check": True, "no_training": True, "no_attractors": True}
    optgauntlet.certify("sgd", out="out", suite="tiny", pool="mild", budget=20, **brief)
    whole = Path("out/certificate.json").read_bytes()
    call = "certify('user.hangs_when_attacked', out='out', **brief)"
    with hanging("-c", PROGRAM % call) as parent:
        parent.send_signal(signal.SIGINT)
        assert "out/partial/report.html" in parent.communicate(timeout=60)[1].splitlines()[-1]
    assert Path("out/certificate.json").read_bytes() == whole
    assert Path("out/partial/report.html").exists()


def test_a_forking_executor_works_after_the_engine_and_torch_have_used_threads():
    program = """
import multiprocessing, optgauntlet, torch
from concurrent.futures import ProcessPoolExecutor

torch.set_num_threads(2)
(torch.ones(1 << 20).exp().view(1024, 1024) @ torch.ones(1024, 64)).sum()
options = dict(values={"lr": [0.01, 0.1]}, suite="tiny")
optgauntlet.bench("adam", suite="tiny", db="first.db")
here = optgauntlet.bench(torch.optim.SGD, db="here.db", threads=1, **options)
with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as executor:
    there = optgauntlet.bench(torch.optim.SGD, db="there.db", executor=executor, **options)
assert there["computed"] == here["computed"] > 0
assert there["optimizers"] == here["optimizers"]
"""
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True) as parent:
        try:
            assert parent.wait(120) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(parent.pid, signal.SIGKILL)
