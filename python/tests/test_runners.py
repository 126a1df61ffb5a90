import importlib.util
import json
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import optax
import pytest
import torch

from optgauntlet import InputError, Setup
from optgauntlet._commands.call import distinct, operand, runner_operand
from optgauntlet._commands.resolver import Resolver
from optgauntlet._runners import pool, worker
from optgauntlet._runners.runner import Runner

SHAPES = [(4, 3), (3,)]
CHECKPOINT = {"event": "checkpoint"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def numbers(shapes=SHAPES):
    return np.random.default_rng(0).normal(size=(7, sum(map(math.prod, shapes))))


def job(shapes=SHAPES, events=(), pattern="noise", strided=False, **fields):
    """Six steps, with the events before the fourth. With groups, each tensor has its own."""
    gradients = [{"pattern": pattern, "scale": 2.0}] * len(shapes)
    tensors = [
        {"shape": shape, "strided": strided, "group": index * ("groups" in fields)}
        for index, shape in enumerate(shapes)
    ]
    links = [{"events": each, "steps": 3, "gradients": gradients} for each in ([], list(events))]
    return json.dumps({"tensors": tensors, "links": links, **fields}), numbers(shapes).tobytes()


def run_all(source, jobs, workers=1, **setup):
    with closing(Runner(Setup(source, **setup))) as runner:
        answers = runner.run(jobs, workers)
    return [(json.loads(text), np.frombuffer(rows)) for text, rows in answers]


def run(source, one, **setup):
    return run_all(source, [one], **setup)[0]


def describe(source, **setup):
    with closing(Runner(Setup(source, **setup))) as runner:
        return json.loads(runner.describe())


def split(row):
    return [row[:12].reshape(4, 3), row[12:]]


def torch_loop(make, before_fourth=None, dtype=torch.float32):
    start, *gradients = torch.tensor(numbers()).to(dtype)
    params = [torch.nn.Parameter(each.clone()) for each in split(start)]
    made = make(params)
    parts, rows = made if isinstance(made, tuple) else (made,), [start]
    for step, row in enumerate(gradients, 1):
        if step == 4 and before_fourth:
            before_fourth(parts[0], params)
        for p, gradient in zip(params, split(row), strict=True):
            p.grad = gradient
        for part in parts:
            part.step()
        rows.append(torch.cat([p.detach().flatten() for p in params]))
    return torch.cat(rows).double().numpy(), parts[0]


def scheduled(params, **values):
    optimizer = torch.optim.AdamW(params, **values)
    return optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)


def routed(params, lr=0.01):
    matrices, vectors = ([p for p in params if p.ndim == ndim] for ndim in (2, 1))
    return torch.optim.Muon(matrices, lr=lr), torch.optim.Adam(vectors, lr=lr)


class Faulty(torch.optim.SGD):
    """Goes wrong at step `at`, in the way that `fault` numbers."""

    def __init__(self, params, fault=0, at=3):
        super().__init__(params, lr=0.1)
        self.fault, self.at, self.steps, self.best = fault, at, 0, math.inf
        self.pid = os.getpid()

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
            case 4:
                raise ValueError("only matrices")
            case 5:
                self.param_groups[0]["missing"] += 1
            case 6:
                torch.nn.init.xavier_uniform_(torch.ones(1))
            case 7:
                self.param_groups[0]["lr"] = math.nan
        super().step()


@pytest.mark.parametrize("source", [torch.optim.AdamW, scheduled, routed])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch_follows_a_plain_loop_also_through_a_checkpoint(source, dtype):
    expected, _ = torch_loop(source, dtype=getattr(torch, dtype))
    jobs = [job(dtype=dtype), job(dtype=dtype, events=[CHECKPOINT], reuse_grad=True)]
    for answer, rows in run_all(source, jobs, workers=2):
        assert answer["stop"] is None
        np.testing.assert_array_equal(rows, expected)


def test_state_is_summed_over_tensors():
    _, optimizer = torch_loop(torch.optim.Adam)
    state = run(torch.optim.Adam, job())[0]["state"]
    expected = sum(each["exp_avg"].double().abs().sum() for each in optimizer.state.values())
    assert state["exp_avg"] == pytest.approx(expected.item())
    assert (state["step"], state["group.lr"]) == (12, 1e-3)


def test_a_checkpoint_makes_a_new_optimizer():
    assert run(Faulty, job(events=[CHECKPOINT, CHECKPOINT]))[0]["state"]["self.steps"] == 3


def test_values_reach_the_constructor_and_groups_and_can_be_set():
    def make(params):
        groups = [{"params": params[:1]}, {"params": params[1:], "betas": (0.5, 0.7), "lr": 0.1}]
        return torch.optim.Adam(groups, betas=(0.8, 0.7), amsgrad=True)

    def change(optimizer, _):
        for group in optimizer.param_groups:
            group["betas"] = (group["betas"][0], 0.6)

    one = job(
        values={"amsgrad": True, "beta2": 0.7},
        groups=[{}, {"beta1": 0.5, "lr": 0.1}],
        events=[{"event": "set", "name": "beta2", "value": 0.6}],
    )
    _, rows = run(torch.optim.Adam, one, values={"betas": (0.8, 0.9)})
    np.testing.assert_array_equal(rows, torch_loop(make, change)[0])


def test_an_added_group_moves_from_then_on_and_is_in_checkpoints():
    expected, _ = torch_loop(
        lambda params: torch.optim.Adam(params[:1]),
        lambda optimizer, params: optimizer.add_param_group({"params": params[1:], "lr": 0.1}),
    )
    one = job(groups=[{}, {"lr": 0.1}], events=[{"event": "add_group"}, CHECKPOINT])
    answer, rows = run(torch.optim.Adam, one)
    np.testing.assert_array_equal(rows, expected)
    assert answer["stepped_groups"] == [True, True]


class Observer(torch.optim.SGD):
    def step(self):
        (p,) = self.param_groups[0]["params"]
        self.first = getattr(self, "first", p.grad)
        self.reused = int(self.first is p.grad)
        self.strides = [p.stride()[-1], p.grad.stride()[-1]]
        super().step()


@pytest.mark.parametrize(("shape", "stride"), [((4, 3), 4), ((2, 3, 4), 6), ((2, 3, 4, 5), 3)])
def test_strides_and_reuse_reach_the_optimizer(shape, stride):
    jobs = [job([shape]), job([shape], [CHECKPOINT], strided=True, reuse_grad=True)]
    (plain, rows), (other, other_rows) = run_all(lambda params: Observer(params), jobs)
    assert (plain["state"]["self.strides"], plain["state"]["self.reused"]) == (2, 0)
    assert (other["state"]["self.strides"], other["state"]["self.reused"]) == (2 * stride, 1)
    np.testing.assert_allclose(rows, other_rows, rtol=1e-6)


def numpy_sgd(x, gradient, state, lr=0.1):
    state["steps"] = state.get("steps", 0) + 1
    return x - lr * gradient


@pytest.mark.parametrize("source", [torch.optim.SGD, optax.sgd, numpy_sgd])
def test_descent_on_a_bowl_has_its_closed_form_for_every_shape(source):
    shapes = [(), (0,), (3, 0), (2, 3)]
    text, _ = job(shapes, [CHECKPOINT], "bowl")
    start, slope = numbers(shapes)[:2]
    one = text, np.array([start, *[slope] * 6]).tobytes()
    answer, rows = run(source, one, values={"lr": 0.1}, dtype="float64")
    assert answer["stop"] is None
    expected = [start - slope / 2 * (1 - 0.8**step) for step in range(7)]
    np.testing.assert_allclose(rows, np.ravel(expected), rtol=1e-12)


def test_numpy_has_a_state_for_each_tensor_and_takes_a_new_rate():
    one = job(events=[{"event": "set", "name": "lr", "value": 0.0}], strided=True, reuse_grad=True)
    answer, rows = run(numpy_sgd, one, dtype="float64")
    assert answer["state"] == {"steps": 12}
    np.testing.assert_allclose(rows[-15:], numbers()[0] - 0.1 * numbers()[1:4].sum(axis=0))


def test_without_a_gradient_nothing_moves():
    answer, rows = run(torch.optim.AdamW, job(pattern="absent"), dtype="float64")
    np.testing.assert_array_equal(rows, np.tile(numbers()[0], 7))
    assert "exp_avg" not in answer["state"]


@pytest.mark.parametrize("source", [torch.optim.LBFGS, optax.lbfgs])
def test_lbfgs_reaches_the_bottom_of_the_loss_that_it_is_shown(source):
    start, slope = numbers()[:2]
    one = job(pattern="bowl")[0], np.array([start, *[slope] * 6]).tobytes()
    _, rows = run(source, one, dtype="float64")
    np.testing.assert_allclose(rows[-15:], start - slope / 2, atol=1e-6)


def test_a_closure_is_given_only_if_it_changes_the_moves():
    class Indifferent(torch.optim.SGD):
        factor = 1

        def step(self, closure=None):
            self.closures = int(closure is not None)
            self.param_groups[0]["lr"] = 0.1 * (self.factor if closure else 1)
            super().step()

    class Affected(Indifferent):
        factor = 2

    counts = [run(each, job())[0]["state"]["self.closures"] for each in (Indifferent, Affected)]
    assert counts == [0, 1]


def test_random_draws_depend_on_the_seed_and_not_on_a_checkpoint():
    class Noisy(torch.optim.SGD):
        def step(self):
            for p in self.param_groups[0]["params"]:
                p.data += torch.randn_like(p) + np.random.rand()

    jobs = [job(), job(events=[CHECKPOINT]), job(seed=1)]
    plain, resumed, other = (rows.tolist() for _, rows in run_all(Noisy, jobs, workers=2))
    assert plain == resumed != other


@pytest.mark.parametrize(
    "make",
    [
        lambda b1=0.9: optax.adam(0.1, b1),
        lambda b1=0.9: optax.chain(optax.add_noise(b1, 0.5, key=0), optax.sgd(0.1)),
        lambda b1=0.9: optax.lookahead(optax.adam(0.1, b1), 2, 0.5),
    ],
)
def test_optax_follows_a_plain_loop(make):
    start, *gradients = numbers().astype(np.float32)
    transformation, params, expected = make(0.5), split(start), [start]
    if isinstance(transformation.init(params), optax.LookaheadState):
        params = optax.LookaheadParams.init_synced(params)
    state = transformation.init(params)
    for row in gradients:
        updates, state = transformation.update(split(row), state, params)
        params = optax.apply_updates(params, updates)
        expected += map(np.ravel, getattr(params, "fast", params))
    jobs = [job(events=[CHECKPOINT], values={"b1": 0.5}, eager=each) for each in (False, True)]
    for answer, rows in run_all(make, jobs):
        assert answer["stop"] is None
        np.testing.assert_allclose(rows, np.concatenate(expected), atol=1e-5)


def test_optax_runs_if_xla_does_not_know_our_flags(monkeypatch):
    worker.end_idle_workers()
    monkeypatch.setattr(worker, "_xla_flags", ["--xla_no_such_flag=1"])
    assert run(optax.sgd(0.1), job())[0]["stop"] is None
    assert worker._xla_flags == []


def test_a_description_lists_options_and_abilities():
    found = describe("torch.optim.SGD:lr=0.01")
    options = {each["name"]: (each["kind"], each["value"]) for each in found["options"]}
    assert found["name"] == "torch.optim.SGD:lr=0.01"
    assert (options["lr"], options["momentum"]) == (("number", 0.01), ("number", 0))
    assert (options["foreach"], options["maximize"]) == (("switch", None), ("switch", False))
    assert [name for name, can in found["can"].items() if not can] == ["eager"]
    assert not found["heavy"]

    found = describe(scheduled)
    assert (found["scheduled"], found["can"]["add_group"]) == (True, False)
    assert {"lr", "beta1"} <= {each["name"] for each in found["options"] if each["in_groups"]}
    assert not describe(routed)["can"]["groups"]
    assert describe(torch.optim.LBFGS)["heavy"]
    (rate,) = describe(lambda params: torch.optim.Adam(params))["options"]
    assert (rate["name"], rate["in_constructor"], rate["in_groups"]) == ("lr", False, True)


def test_a_scheduler_that_cannot_be_saved_is_not_blamed():
    class Plain:
        def step(self):
            pass

    def make(params):
        return torch.optim.Adam(params), Plain()

    assert not describe(make)["can"]["checkpoint"]
    assert run(make, job(events=[CHECKPOINT]))[0]["stop"] is None


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("torch.optim.SparseAdam", "dense gradients"),
        ("torch.optim.Adam:lr=-1", "Invalid learning rate"),
        ("torch.optim.Adam:rate=1", "unknown value `rate`"),
        ("optax.adam", "give the missing value"),
    ],
)
def test_what_cannot_be_driven_is_bad_input(name, reason):
    with pytest.raises(InputError, match=reason):
        describe(name)


def test_an_error_of_the_harness_is_not_a_stop():
    with pytest.raises(InputError, match="unknown event"):
        run(torch.optim.SGD, job(events=[{"event": "other"}]))


def test_errors_are_placed_and_told_from_refusals():
    jobs = [job(values={"fault": fault}) for fault in (4, 5, 6)]
    refusal, slip, inner = (answer["stop"] for answer, _ in run_all(Faulty, jobs))
    assert (refusal["kind"], refusal["step"], refusal["during"]) == ("raised", 3, "step")
    assert [each["deliberate"] for each in (refusal, slip, inner)] == [True, False, False]
    assert slip["message"] == "KeyError: 'missing'"
    assert slip["place"].startswith("test_runners.py:")
    assert "xavier_uniform_" in inner["place"]

    answer, rows = run(torch.optim.Muon, job())
    stop = answer["stop"]
    assert (stop["step"], stop["during"], stop["deliberate"], len(rows)) == (0, "build", True, 0)
    assert stop["place"].startswith("torch/optim/")


def test_a_run_ends_at_a_non_finite_parameter_and_a_sentinel_is_not_reported():
    answer, rows = run(Faulty, job(values={"fault": 7}))
    assert (answer["stop"], len(rows), answer["state"]["group.lr"]) == (None, 4 * 15, "nan")
    assert "self.best" not in answer["state"]


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (1, "hung", "no step ended within 2 s"),
        (2, "died", "signal SIGABRT"),
        (3, "died", "exit status 0"),
    ],
)
def test_a_hang_or_death_costs_one_scenario(fault, kind, message, monkeypatch, capfd):
    monkeypatch.setattr(pool, "TIME_LIMIT", 2.0)
    (lost, rows), (after, all_rows) = run_all(Faulty, [job(values={"fault": fault}), job()])
    assert [lost["stop"][key] for key in ("kind", "step", "message")] == [kind, 3, message]
    assert after["stop"] is None
    np.testing.assert_array_equal(rows, all_rows[: 3 * 15])
    assert capfd.readouterr() == ("", "")


def test_one_that_dies_on_its_first_step_is_still_described():
    assert describe(Faulty, values={"fault": 2, "at": 1})["can"]["groups"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@on_linux
@pytest.mark.parametrize("make", [operand, runner_operand])
def test_a_resolver_closes_its_runners_and_a_worker_lost_while_idle_is_not_blamed(make):
    given = make(Faulty, {})
    with Resolver([given]) as resolve:

        def pid():
            ((text, _),) = resolve.runner(str(given)).run([job()], 1)
            return int(json.loads(text)["state"]["self.pid"])

        assert resolve.runner("adam") is None
        first = pid()
        assert first != os.getpid()
        os.kill(first, signal.SIGKILL)
        second = pid()
        assert is_running(second)
    assert not is_running(second)


HANGS = """
import os, pathlib, signal, sys
from optgauntlet import Setup
from optgauntlet._runners import pool, worker
from optgauntlet._runners.runner import Runner

def step(x, gradient, state):
    pathlib.Path("new").write_text(str(os.getpid()))
    os.rename("new", "pid")
    sum(range(10**15))

# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
pool.TIME_LIMIT = 120
pool.can_fork = lambda _: sys.argv[1] == "fork"
Runner(Setup(step)).describe()
"""


@on_linux
@pytest.mark.parametrize("start", ["fork", "fresh"])
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_a_hung_worker_dies_with_its_parent(start, sent):
    with subprocess.Popen([sys.executable, "-c", HANGS, start]) as parent:
        try:
            assert eventually(Path("pid").exists)
        finally:
            parent.send_signal(sent)
    assert parent.returncode == -sent
    assert eventually(lambda: not is_running(Path("pid").read_text()))


@pytest.mark.parametrize("is_on_path", [True, False])
def test_a_kept_interpreter_runs_the_code_of_an_edited_module(is_on_path, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "can_fork", lambda _: False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folder = tmp_path / "source"
    folder.mkdir()
    if is_on_path:
        monkeypatch.syspath_prepend(folder)
    for move in (1, 20):
        (folder / "edited.py").write_text(f"def step(x, gradient, state): return x + {move}")
        spec = importlib.util.spec_from_file_location("edited", folder / "edited.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        monkeypatch.setitem(sys.modules, "edited", module)
        _, rows = run(module.step, job(), dtype="float64")
        assert rows[15] - rows[0] == pytest.approx(move)


def test_torch_runs_from_another_thread():
    with ThreadPoolExecutor(1) as thread:
        _, rows = thread.submit(run, lambda params: torch.optim.Adam(params), job()).result()
    np.testing.assert_array_equal(rows, torch_loop(torch.optim.Adam)[0])


def test_two_lambdas_get_different_names():
    sources = [lambda params: torch.optim.Adam(params), lambda params: torch.optim.Adam(params, 1)]
    runners = distinct([runner_operand(each, {}) for each in sources])
    assert list(map(str, runners)) == ["python.Adam", "python.Adam_2"]
    assert runner_operand("adam", {"values": {"lr": 0.1}}) == "adam:lr=0.1"
