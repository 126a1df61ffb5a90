"""A file replays as it was found, and a wrong file is told apart."""

import json
from pathlib import Path

import pytest
from command_line import command

import optgauntlet
from optgauntlet import InputError

# In float16 its eps is 0, so a gradient of 0 gives NaN. So it does in any format at a high rate.
MINE = """
import numpy as np

def step(x, gradient, state, lr=0.01):
    eps = np.asarray(1e-12 if lr < 0.5 else 0, x.dtype)
    return x - lr * gradient / (abs(gradient) + eps)
"""
ALL_FAIL = pytest.mark.parametrize(
    ("found_with", "mended_with"),
    [("mine.step --dtype float16", " --dtype float32"), ("mine.step:lr=1", ":lr=0.01")],
)


def replayed(line):
    replays = json.loads(command(f"replay {line} --json").stdout)["replays"]
    return [each["failed"] for each in replays if each["law"] == "runs"]


@ALL_FAIL
def test_a_defect_keeps_its_format_and_rate_unless_others_are_given(found_with, mended_with):
    Path("mine.py").write_text(MINE)
    assert command(f"check {found_with} --budget 0 --out found").returncode == 1
    assert set(replayed("found --optimizer mine.step")) == {True}
    assert set(replayed(f"found --optimizer mine.step{mended_with}")) == {False}

    scope = {}
    exec(MINE, scope)
    file = next(Path("found/defects").glob("runs-*zero*.json"))
    assert optgauntlet.replay(file, scope["step"])["failed"]
    exec(json.loads(command(f"script {file} --optimizer mine.step --json").stdout)["script"], scope)
    assert scope["failed"]


def test_a_chain_keeps_its_format_and_rate():
    def descent(x, gradient, state, lr=0.01):
        return x - lr * gradient

    chain = {"optimizer": "old.descent:lr=2", "links": [{"test": "quad_bowl"}]}
    Path("chain.json").write_text(json.dumps(chain | {"facts": {"dtype": "bfloat16"}}))
    result = optgauntlet.replay("chain.json", descent)
    assert result["failed"]
    assert {"lr=2.0", "dtype=bfloat16"} == set(result["optimizer"].split(":")[1].split(","))
    given = optgauntlet.replay("chain.json", descent, values={"lr": 0.01}, dtype="float32")
    assert (given["failed"], given["optimizer"]) == (False, "python.descent:lr=0.01")
    other = repr(optgauntlet.replay("chain.json", "sgd"))
    assert "on another optimizer, at lr=2" in other
    assert "found in bfloat16" in other


@pytest.mark.parametrize(("given", "rate"), [(None, 0.5), ("sgd", 0.5), ("sgd:lr=0.25", 0.25)])
def test_a_chain_on_a_network_has_the_rate_of_its_facts(given, rate):
    links = [{"test": "network/least_squares", "steps": 100}]
    chain = {"optimizer": "sgd", "links": links, "facts": {"lr": "0.5"}}
    Path("chain.json").write_text(json.dumps(chain))
    assert optgauntlet.replay("chain.json", given)["optimizer"] == f"sgd:lr={rate}"


def test_what_cannot_be_replayed_is_named():
    optgauntlet.check("sgd", budget=0, out="clean", snapshot="moves.json", update=True)
    for path, cause in [
        ("clean", "a check with no defect"),
        ("clean/check.json", "the result of a check"),
        ("moves.json", "a snapshot"),
    ]:
        with pytest.raises(InputError, match=cause):
            optgauntlet.replay(path)


@pytest.mark.parametrize("key", ["optimizer", "kind", "relation", "stream"])
def test_a_misspelt_key_in_a_defect_is_refused(checkout, key):
    text = (checkout / "tests/data/format-1-defect.json").read_text()
    Path("defect.json").write_text(text.replace(f'"{key}"', f'"{key}x"', 1))
    with pytest.raises(InputError, match=f"unknown field `{key}x`.* line"):
        optgauntlet.replay("defect.json", "adam")


def test_a_snapshot_tells_of_another_format_and_of_what_an_update_changed():
    def descent(x, gradient, state, lr=0.01):
        return x - lr * gradient

    brief = {"snapshot": "moves.json", "budget": 0}
    assert "moves as in" not in repr(optgauntlet.check("sgd:lr=0.01", update=True, **brief))
    other = optgauntlet.check(descent, dtype="float16", **brief)
    assert "taken in float64, and this run is in float16" in repr(other)
    updated = optgauntlet.check("sgd:lr=0.02", update=True, **brief)
    assert updated.passed
    assert "It differed from the snapshot" in repr(updated)
    assert "It moves as in the snapshot" in repr(optgauntlet.check("sgd:lr=0.02", **brief))
