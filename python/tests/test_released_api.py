"""A program written against the Python API of commit 8818261, which must keep running.

It uses every public function, class, method and keyword of that commit. Add no newer ones.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import optgauntlet
from optgauntlet.testing import assert_robust

COMMON = {"seed": 1, "threads": 1, "suite": "tiny", "diverged_below": -0.2, "origin": 0.0}
SETUP = {
    "values": {"lr": 0.01},
    "dtype": "float64",
    "layout": "vector",
    "name": "my.descent",
    "batched": True,
    **COMMON,
}
SIZE = {"links": 2, "max_steps": 100, "budget": 20}
POOL = {"pool": "mild", "tests": ["quad_bowl", "line"]}
HUNT = {"find": "divergence", "strategy": "random", **POOL, **SIZE}
BRIEF = {"no_rates": True, "no_repairs": True, "no_attractors": True}


def descent(x, gradient, state, lr=0.1):
    return x - lr * gradient


def heavy_ball(x, gradient, state, lr=0.01):
    state["velocity"] = 0.99 * state.get("velocity", 0) + gradient
    return x - lr * state["velocity"]


def test_version_and_errors():
    assert optgauntlet.__version__[0].isdigit()
    assert issubclass(optgauntlet.InputError, ValueError)
    with pytest.raises(optgauntlet.InputError):
        optgauntlet.run("no_such_rule", "line")


def test_setup_run_and_result():
    fields = {key: SETUP[key] for key in ("values", "dtype", "layout", "name", "batched")}
    setup = optgauntlet.Setup(optimizer=descent, **fields)
    assert setup.optimizer is descent
    assert {key: getattr(setup, key) for key in fields} == fields

    result = optgauntlet.run(optimizer=setup, test="line", steps=5, run=1, out="run.svg", **SETUP)
    assert isinstance(result, optgauntlet.Result)
    assert result["progress"] == result.to_dict()["progress"] == pytest.approx(0.05)
    assert len(result.to_frame()) == len(result.to_frame(field="trajectory")) == 6
    assert "my.descent" in repr(result)
    assert "<table>" in result._repr_html_()
    assert Path("run.svg").exists()
    built = optgauntlet.Result(document='{"rows": [{"a": 1}]}', text="one row", table="rows")
    assert built.to_frame()["a"].tolist() == [1]


def test_attack_counterexample_and_replay():
    hunt = {**HUNT, "tests": ["line*", "quad_bowl"], "budget": 100}
    attack = optgauntlet.attack(optimizer=heavy_ball, out="found.json", **hunt, **SETUP)
    assert isinstance(attack, optgauntlet.Attack)
    assert "<pre>" in attack._repr_html_()
    found = attack.counterexample
    assert isinstance(found, optgauntlet.Counterexample)
    assert found.to_dict() == json.loads(found.save(path="chain.json").read_text())
    assert repr(found).startswith("divergence")
    assert found.save("chain.py").read_text() == found.script()
    assert "other_step(" in found.script(optimizer="other_step")
    for given in (found, "found.json"):
        assert optgauntlet.replay(counterexample=given, optimizer=heavy_ball, **SETUP)["failed"]


def test_certify_and_certificate():
    brief = {**POOL, **SIZE, **BRIEF, "no_training": True}
    gate = {"require": "mild", "min_score": 1e9}
    made = optgauntlet.certify(
        optimizer=descent, out="first", executor=None, proof_budget=0, **gate, **brief, **SETUP
    )
    assert isinstance(made, optgauntlet.Certificate)
    assert made.gate_failed
    assert isinstance(made.counterexamples, dict)
    assert made.save(folder="second").read_text() == Path("first/report.html").read_text()
    assert "<iframe" in made._repr_html_()
    assert not optgauntlet.certify(descent, baseline="first", **brief, **SETUP).gate_failed

    with ThreadPoolExecutor(1) as executor:
        rules = ["sgd:lr=0.01", "sgd:lr=0.02"]
        both = optgauntlet.certify(
            rules, out="both", executor=executor, prove=True, **brief, **COMMON
        )
    assert [each["optimizer"] for each in both] == rules
    assert Path("both/index.html").exists()


def test_bench_and_query():
    Path("sweep.txt").write_text("adam:lr=0.1/0.2")
    size = {"tests": "quad_bowl", "runs": 2, "steps": 5}
    options = {"sweep": "sweep.txt", "paper": False, "db": "all.db", "out": "maps", **size}
    with ThreadPoolExecutor(1) as executor:
        summary = optgauntlet.bench(
            optimizers=[descent], executor=executor, palette="paper", **options, **SETUP
        )
    assert summary["computed"] == summary["experiments"] == 3
    assert (
        optgauntlet.bench(paper=True, shard="1/1", db="paper.db", **size, **COMMON)["setups"] > 100
    )

    anything = dict.fromkeys(["shape", "noise", "scale", "drift"], "*")
    colours = ["red", "violet", "orange", "yellow", "green", "blue"]
    filters = {"optimizer": "adam*", "dimension": 1, "colour": colours, **anything, **size}
    assert len(optgauntlet.query(db="all.db", limit=1, **filters, **COMMON)["rows"]) == 1
    assert optgauntlet.query("all.db", value="lr=0.2", rerun=1, run=1)["trajectory"]


def test_frontier_rarity_and_compare():
    frontier = optgauntlet.frontier(
        optimizer=descent, vary="lr", among=[0.01, 10], out="rates.svg", **HUNT, **SETUP
    )
    assert {0.01, 10} <= set(frontier.to_frame()["value"])
    assert "my.descent" in optgauntlet.rarity(optimizer=descent, **HUNT, **SETUP)["optimizer"]
    compared = optgauntlet.compare(
        first=descent, second=heavy_ball, on="line", steps=5, tolerance=1e-6, **SETUP
    )
    assert compared["parting"]["step"] == 2


def test_prove_and_verify():
    options = {"find": "divergence", "max_steps": 100, "budget": 10_000, **POOL, **COMMON}
    optgauntlet.prove(optimizer="sgd", values={"lr": 0.01}, out="proof.json", **options)
    assert optgauntlet.verify(proof="proof.json", **COMMON)["valid"]
    setup = {"dtype": "float64", "layout": None, "name": None, "batched": True}
    optgauntlet.prove("sgd:lr=0.01", find="resonance", curvatures=[1, 2], out="loop.json", **setup)
    assert optgauntlet.verify("loop.json")["valid"]


def test_attractors():
    chained = optgauntlet.attractors(
        optimizer=heavy_ball, runs=4, links=32, dims=1, out="long", **POOL, **SETUP
    )
    assert "my.descent" in chained["optimizer"]
    assert Path("long/attractors.html").exists()
    alone = {"on": "quad_bowl", "steps": 2048, **COMMON}
    assert optgauntlet.attractors("sgd:lr=0.1", starts=4, region=(-1, 1), **alone)["attractors"]
    for values in ({"among": [0.1, 0.2]}, {"between": (0.1, 0.2)}):
        assert optgauntlet.attractors("sgd:lr=0.1", at=[0.3], vary="lr", **values, **alone)[
            "attractors"
        ]


def test_assert_robust():
    assert_robust(optimizer=descent, corpus="corpus", **HUNT, **SETUP)
    with pytest.raises(AssertionError):
        assert_robust("sgd:lr=10", **HUNT, **COMMON)


def test_slices():
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(model.weight)
    options = {"directions": "axis", "count": 1, "radius": 2.0, "points": 21, "seed": 1}
    slices = optgauntlet.slice_model(model=model, loss=lambda m: m.weight.square().sum(), **options)
    (only,) = slices.slices
    names = ("name", "direction", "nearest", "misfit", "positions", "losses", "slopes")
    fields = {name: getattr(only, name) for name in names}
    assert optgauntlet.Slices(slices=[optgauntlet.Slice(**fields)]) == slices
    assert fields.items() <= slices.to_dict()["slices"][0].items()
    assert slices.to_frame()["nearest"].tolist() == ["quad_bowl"]
    assert "quad_bowl" in repr(slices)
    assert "quad_bowl" in slices._repr_html_()
    assert slices.plot(path="slices.png").axes
    assert optgauntlet.run("sgd", only.name, suite=slices.save(path="model.toml"))["progress"] > 0


def test_the_flags_and_the_command_that_python_adds():
    Path("mine.py").write_text("def step(x, gradient, state):\n    return x - gradient\n")
    Path("chain.json").write_text('{"links": [{"test": "quad_bowl"}]}')
    line = "script chain.json --optimizer mine.step --dtype float16 --layout matrix"
    command = [sys.executable, "-m", "optgauntlet", *line.split()]
    script = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert '.astype("float16").reshape(1, 1)' in script
