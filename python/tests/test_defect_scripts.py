"""Scripts of defects whose files are written here, compared with what the drivers do."""

import ast
import functools
import importlib
import linecache
import logging
import os
import subprocess
import sys
import types
from pathlib import Path

import jax
import numpy as np
import numpy_bugs
import optax
import optax_bugs
import pytest
import pytorch_optimizer
import scenarios
import torch
import torch_bugs
from examples_of_optimizers import heavy_ball, muon_by_name, two_scheduled
from scenarios import play

from optgauntlet import InputError, Setup
from optgauntlet._commands.call import operand
from optgauntlet._scripts.defect import DefectScripts

REPRODUCED, NOT_REPRODUCED = "The failure is reproduced.", "The failure is not reproduced."
CHECKPOINT = {"event": "checkpoint"}
LOG = logging.getLogger("examples")
TABLE = np.linspace(0.5, 1, 3)


def link(steps, *patterns, events=(), scale=1.0):
    gradients = [{"pattern": pattern, "scale": scale} for pattern in patterns]
    return {"events": list(events), "steps": steps, "gradients": gradients}


def scenario(*links, shapes=([4, 3],), **fields):
    tensors = [{"shape": shape, "stream": n, "start": 0.1} for n, shape in enumerate(shapes)]
    return {"tensors": tensors, "links": list(links), **fields}


def defect(played, test="stays", twin=None, **evidence):
    fields = {"kind": "scenario", "key": "law/relation", "summary": "It breaks."}
    return {**fields, "scenario": played, "twin": twin, "evidence": {"test": test, **evidence}}


def script(fields, optimizer):
    return DefectScripts(operand(optimizer, {}, supervised=True)).script(fields)


def executed(text):
    assert "optgauntlet" not in ast.unparse(ast.parse(text).body[1:])
    scope = {"__name__": "script"}
    exec(text, scope)
    return scope


@pytest.fixture(autouse=True)
def _jax_settings_kept():
    yield
    jax.config.update("jax_enable_x64", False)


def assert_moves_as_in_a_check(optimizer, played, tensor=0):
    text = script(defect(played, tensor=tensor), optimizer)
    stop, _, rows = play(optimizer, played)
    assert stop is None
    sizes = np.cumsum([int(np.prod(each["shape"])) for each in played["tensors"]])
    expected = np.split(rows.reshape(-1, sizes[-1]), sizes, axis=1)[tensor]
    scope = executed(text)
    assert expected[-1].tolist() != expected[0].tolist()
    np.testing.assert_allclose(np.array(scope.get("x_", scope.get("x"))), expected, 1e-5, 1e-8)
    return text


def test_the_formulas_give_the_stated_numbers():
    def noise(t, i):
        return np.sin(float(1 + i + 4099 * t + 1000003 * 2) ** 2)

    stated = {
        "noise": lambda t, i: noise(t, i),
        "constant": lambda t, i: noise(1, i),
        "zero": lambda t, i: 0,
        "zero_rows": lambda t, i: noise(t, i) * (i // 6 % 2),
        "rank_one": lambda t, i: noise(t, i // 6) * noise(t, 9 + i % 6),
        "rare_rows": lambda t, i: noise(t, i) * ((t + i // 6) % 8 == 0),
        "mixed_scales": lambda t, i: noise(t, i) / 10 ** (i % 7),
    }
    tensor = {"shape": [9, 2, 3], "stream": 2, "start": 0.5}
    links = [link(1, pattern, scale=-3) for pattern in stated]
    rows = [[-3 * at(t, i) for i in range(54)] for t, at in enumerate(stated.values(), 1)]
    played = {"tensors": [tensor], "links": links}
    copying = Setup(lambda x, gradient, state: gradient, dtype="float64")
    numbers = play(copying, played).rows.reshape(-1, 54)
    np.testing.assert_allclose(numbers, [[0.5 * noise(0, i) for i in range(54)], *rows], 1e-14)
    assert_moves_as_in_a_check(copying, played)


def on_a_plateau(params, lr=0.01):
    optimizer = torch.optim.SGD(params, lr=lr)
    return optimizer, torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)


def two_optimizers(params):
    matrices, others = [p for p in params if p.ndim == 2], [p for p in params if p.ndim != 2]
    return torch.optim.Adam(matrices), torch.optim.SGD(others, lr=0.1, momentum=0.5)


def jittery(x, gradient, state):
    return x - 0.1 * gradient * np.random.random(x.shape)


class Jittery(torch_bugs.Momentum):
    def direction(self, state):
        return state["average"] * torch.rand(state["average"].shape)


@pytest.mark.parametrize(
    "optimizer",
    [
        "torch.optim.AdamW:beta2=0.95",
        lambda params: [torch.optim.RMSprop(params, momentum=0.5)],
        functools.partial(torch.optim.SGD, lr=torch.tensor(0.1)),
        lambda model: torch.optim.Adagrad(model.parameters()),
        "torch.optim.LBFGS:lr=0.1,max_iter=3",
        pytorch_optimizer.ScheduleFreeAdamW,
        pytorch_optimizer.Muon,
        torch_bugs.routed,
        torch_bugs.scheduled_from_scratch,
        on_a_plateau,
        two_optimizers,
        muon_by_name,
        two_scheduled,
        Jittery,
        Setup(heavy_ball, dtype="bfloat16"),
        jittery,
        optax.chain(optax.clip_by_global_norm(1.0), optax.adam(0.01)),
        "optax.polyak_sgd:max_learning_rate=0.1",
        lambda: optax.lookahead(optax.sgd(0.1), 2, 0.5),
        Setup(optax_bugs.guarded, dtype="float64"),
    ],
)
def test_a_script_moves_as_in_a_check(optimizer):
    links = [
        link(2, "noise", "rank_one", "zero"),
        link(2, "zero_rows", "bowl", "constant", events=[CHECKPOINT], scale=0.5),
        link(4, "mixed_scales", "rare_rows", "noise"),
    ]
    played = scenario(*links, shapes=[[3], [5, 2], [2, 2]], seed=3)
    assert "your_optimizer_here" not in assert_moves_as_in_a_check(optimizer, played, 1)


@pytest.mark.parametrize("tensor", [0, 1])
def test_groups_and_their_events_are_written_out(tensor):
    events = [{"event": "add_group"}, {"event": "set", "name": "beta1", "value": 0.0}]
    links = [link(2, "noise", "absent"), link(2, "noise", "noise", events=events)]
    links.append(link(2, "zero", "noise", events=[CHECKPOINT]))
    groups = [{"lr": 0.1}, {"beta2": 0.5}]
    played = scenario(*links, shapes=[[], [2, 3]], groups=groups, values={"amsgrad": True})
    played["tensors"][1]["group"] = 1
    assert_moves_as_in_a_check(torch.optim.Adam, played, tensor)


def in_memory_order(x, gradient, state, lr=0.1):
    previous, state["previous"] = state.get("previous", gradient), gradient
    return x - lr * previous.ravel("K").reshape(x.shape)


class InMemoryOrder(torch_bugs.Momentum):
    def gradient(self, p, group):
        previous, self.previous = getattr(self, "previous", p.grad), p.grad
        return previous.as_strided([p.numel()], [1]).view(p.shape)


@pytest.mark.parametrize("optimizer", [in_memory_order, InMemoryOrder])
@pytest.mark.parametrize("shape", [[4, 3], [2, 3, 4], [2, 3, 4, 5]])
def test_strides_and_reused_gradients_are_written_out(optimizer, shape):
    events = [{"event": "set", "name": "lr", "value": 0.5}]
    played = scenario(link(2, "noise"), link(2, "noise", events=events), shapes=[shape])
    played["tensors"][0]["strided"] = played["reuse_grad"] = True
    assert_moves_as_in_a_check(optimizer, played)


def decoupled(params, lr=0.01, decay=0.0):
    return torch.optim.AdamW(params, lr=lr, weight_decay=decay)


def coupled(params, lr=0.01, decay=0.0):
    return torch.optim.Adam(params, lr=lr, weight_decay=decay)


def overflowing(x, gradient, state):
    state["sums"] = [np.exp(1000 * np.abs(gradient))]
    return x


class Overflowing(torch_bugs.Momentum):
    def rate(self, state, group):
        group["total"] = float("inf")
        return group["lr"]


PLAIN = scenario(link(4, "noise"))
RESUMED = scenario(link(2, "noise"), link(2, "noise", events=[CHECKPOINT]))
TRANSPOSED = {**PLAIN, "tensors": [{**PLAIN["tensors"][0], "shape": [3, 4], "transposed": True}]}
DECAYED = {**PLAIN, "values": {"decay": 0.5}}
FROM_ZERO = {"tensors": [{"shape": [2]}], "links": [link(1, "zero")]}
FIRST_MOVE = (-1e-3 * np.sign(scenarios.noise(0, 1, 12))).tolist()


@pytest.mark.parametrize(
    ("fields", "buggy", "mended"),
    [
        (defect(FROM_ZERO, "runs"), torch_bugs.DividesByItsNorm, torch_bugs.GuardsItsNorm),
        (defect(FROM_ZERO, "runs"), optax_bugs.unguarded, optax_bugs.guarded),
        (defect(PLAIN, "runs", part="sums"), overflowing, heavy_ball),
        (defect(PLAIN, "runs", part="group.total"), Overflowing, torch_bugs.Momentum),
        (
            defect(scenario(link(1, "noise", scale=1e30)), "runs", part="exp_avg_sq"),
            torch.optim.Adam,
            torch.optim.Adamax,
        ),
        (
            defect(scenario(link(1, "noise", scale=1e30)), "runs", part="nu"),
            optax.adam(0.1),
            optax.adamax(0.1),
        ),
        (
            defect(RESUMED, "same", PLAIN, step=3, limit=1e-6),
            torch_bugs.CountsOutsideItsState,
            torch_bugs.Momentum,
        ),
        (
            defect(TRANSPOSED, "same", PLAIN, step=4, summed=True, limit=1e-6),
            numpy_bugs.scaled_by_rows,
            numpy_bugs.scaled_by_size,
        ),
        (
            defect(PLAIN, "same", step=1, limit=1e-6, expected=FIRST_MOVE),
            numpy_bugs.adam_half_corrected,
            numpy_bugs.adam,
        ),
        (defect(DECAYED, "differs", PLAIN), numpy_bugs.decayed_too_late, numpy_bugs.decayed),
        (defect(scenario(link(1, "absent"))), torch_bugs.DecaysFrozenTensors, torch_bugs.Momentum),
        (defect(PLAIN, "bounded", limit=0.01), numpy_bugs.adam_half_corrected, numpy_bugs.adam),
        (
            defect(scenario(link(9, "bowl"), shapes=[[2, 2, 2, 2]]), "descends"),
            torch_bugs.ClimbsOnKernels,
            torch_bugs.Momentum,
        ),
        (defect(DECAYED, "decoupled", PLAIN, step=3, limit=1e-3), coupled, decoupled),
    ],
)
def test_a_script_tells_a_defect_from_its_repair(fields, buggy, mended, capsys):
    for optimizer, verdict in ((buggy, REPRODUCED), (mended, NOT_REPRODUCED)):
        executed(script(fields, optimizer))
        printed = capsys.readouterr()
        assert printed.out.splitlines()[-1] == verdict
        assert "Traceback" not in printed.err


def test_an_error_is_shown_and_counts_as_reproduced(capsys):
    executed(script(defect(scenario(link(1, "absent")), "runs"), torch_bugs.Raises))
    printed = capsys.readouterr()
    assert "KeyError: 'average'" in printed.err
    assert printed.out.splitlines() == [REPRODUCED]


def test_a_script_holds_only_what_its_scenario_uses():
    text = script(defect(FROM_ZERO, "runs"), torch.optim.Adam)
    imports = [line for line in text.splitlines() if "import " in line]
    assert imports == ["import torch", "import traceback"]
    assert "noise" not in text
    assert len(text.splitlines()) < 40


@pytest.mark.usefixtures("quick_workers")
def test_an_optimizer_that_dies_is_not_stepped_by_the_export():
    def step(x, gradient, state):
        os._exit(7)

    text = script(defect(PLAIN, "runs", stop="died"), step)
    ran = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True)
    assert ran.returncode == 7
    assert "this process now ends" in ran.stdout


CELLS = [
    "import torch\nfrom typing import Optional\nRate = Optional[float]\nnoise = 0.5",
    "class Old(torch.optim.SGD):\n    pass",
    """
class scenario(torch.optim.SGD):
    share = 1.0

    def __init__(self, params, lr: Rate = 0.1):
        super().__init__(params, lr=self.halved(lr) * self.share)

    @staticmethod
    def halved(lr):
        return noise * lr
""",
    "class optimizer(scenario):\n    share = 3.0",
    "class optimizer(scenario):\n    share = 2.0",
]


def test_a_notebooks_class_is_copied_even_if_it_has_the_scripts_own_names(monkeypatch):
    notebook = types.ModuleType("notebook")
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    for number, cell in enumerate(CELLS):
        name = f"<cell-{number}>"
        monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
        exec(compile(cell, name, "exec"), vars(notebook))
    text = assert_moves_as_in_a_check(notebook.optimizer, PLAIN)
    assert "share = 2.0" in text
    assert "notebook" not in text
    assert "Old" not in text


def test_objects_of_a_module_are_made_as_the_module_makes_them():
    def step(x, gradient, state):
        LOG.debug("a step")
        return x - TABLE * gradient

    assert "TABLE = np.linspace(0.5, 1, 3)" in assert_moves_as_in_a_check(step, PLAIN)


def test_an_optimizer_whose_copy_would_differ_is_imported(monkeypatch):
    Path("patched.py").write_text(
        "import torch\n"
        "class Plain(torch.optim.SGD):\n"
        "    def __init__(self, params):\n"
        "        super().__init__(params, lr=self.rate)\n"
        "    rate = 0.1\n"
        "Plain.rate = 0.2\n"
    )
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "patched", raising=False)
    text = assert_moves_as_in_a_check(importlib.import_module("patched").Plain, PLAIN)
    assert "import patched" in text


def test_a_missing_optimizer_stops_the_script_and_is_no_verdict():
    text = script(defect(PLAIN, "runs"), eval("lambda x, gradient, state: x - gradient"))
    with pytest.raises(NameError, match="your_optimizer_here"):
        executed(text)
    assert not executed(text.replace("your_optimizer_here", "lambda x, g, state: x"))["failed"]


def test_text_in_a_file_stays_text():
    text = 'a"""\rraise SystemExit\x0c\nraise SystemExit # é\')'
    fields = {**defect(PLAIN, "runs", part=text, stop=text), "summary": text, "key": text}
    for optimizer in (torch.optim.SGD, heavy_ball):
        assert not executed(script(fields, optimizer))["failed"]


@pytest.mark.parametrize(
    "fields",
    [
        defect({**PLAIN, "dtype": "float32); exit("}),
        defect({**PLAIN, "values": {"lr=exit(),a": 1}}),
        defect({**PLAIN, "values": {"lr": ["exit()"]}}),
        defect(scenario(link(1, "exit()"))),
        defect(scenario(link(1, "noise"), shapes=[[-1]])),
        defect(scenario(link(1, "noise", events=[{"event": "add_group"}]))),
        defect(PLAIN, tensor=1),
        defect(PLAIN, "same", step=1),
        defect(PLAIN, "same", PLAIN, step=5),
        defect(PLAIN, "unheard of"),
        {"kind": "scenario"},
    ],
)
def test_a_damaged_file_is_refused(fields):
    with pytest.raises(InputError, match="cannot read the defect"):
        script(fields, torch.optim.SGD)
