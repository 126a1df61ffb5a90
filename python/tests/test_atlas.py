import json
import subprocess
import sys
from pathlib import Path

import pytest

import optgauntlet

ATLAS = Path(__file__).parents[2] / "reports"


def entries(part):
    return sorted(folder for folder in (ATLAS / part).iterdir() if folder.is_dir())


@pytest.mark.parametrize("entry", entries("built-in"), ids=lambda entry: entry.name)
def test_the_counterexamples_of_a_built_in_rule_replay_to_the_bit(entry):
    for replay in optgauntlet.replay(entry)["replays"]:
        assert (replay["failed"], replay["same_as_recorded"]) == (True, True), replay["file"]


@pytest.mark.parametrize("entry", entries("torch"), ids=lambda entry: entry.name)
def test_the_counterexamples_of_a_torch_optimizer_replay(entry):
    for replay in optgauntlet.replay(entry, f"torch.optim.{entry.name}")["replays"]:
        if "law" in replay:
            assert replay["failed"], json.dumps(replay)
            continue
        # A shrunk chain only just fails, and torch's last bits vary with the CPU.
        recorded = float(json.loads(Path(replay["file"]).read_text())["score"])
        is_close = float(replay["score"]) == pytest.approx(recorded, rel=0.01)
        assert replay["failed"] or is_close, json.dumps(replay)


def test_the_atlas_has_every_rule_and_stays_small():
    listed = subprocess.check_output(
        [sys.executable, "-m", "optgauntlet", "list", "optimizers", "--json"]
    )
    assert len(entries("built-in")) == len(json.loads(listed)["optimizers"])
    assert sum(file.stat().st_size for file in ATLAS.rglob("*")) < 5_000_000
