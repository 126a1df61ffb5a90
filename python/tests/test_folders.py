"""Only files that we recorded as ours are ever replaced or removed."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from command_line import command

import optgauntlet
from optgauntlet import InputError

BRIEF = {"pool": "mild", "suite": "quick", "budget": 300, "no_training": True}
BRIEF |= {"no_repairs": True, "no_attractors": True, "no_check": True, "proof_budget": 0}
# Each takes `out`. The size of the work is `size`, so that a late refusal would never come.
WRITERS = {
    "certify": lambda out, size=300: optgauntlet.certify(
        "momentum", out=out, **BRIEF | {"budget": size}
    ),
    "check": lambda out, size=0: optgauntlet.check("adam:eps=0", out=out, budget=min(size, 10**4)),
    "train": lambda out, size=1: optgauntlet.train(
        "sgd", network="least_squares", rates=[0.1], seeds=min(size, 100), out=out
    ),
    "bench": lambda out, size=5: optgauntlet.bench(
        "sgd", suite="tiny", steps=min(size, 10**6), out=out
    ),
    "attractors": lambda out, size=4: optgauntlet.attractors("momentum", runs=4, links=64, out=out),
    "side by side": lambda out, size=30: optgauntlet.certify(
        ["sgd", "adam"], out=out, **BRIEF | {"budget": size}
    ),
}


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("writer", "name"),
    [
        ("certify", "graph.dot"),
        ("certify", "proof-mild.json"),
        ("certify", "summary.md"),
        ("certify", "certificate.json"),
        ("certify", "counterexamples/mild-stall-2.py"),
        ("check", "check.json"),
        ("check", "defects/runs-empty.py"),
        ("train", "networks.csv"),
        ("bench", "index.html"),
        ("attractors", "graph.dot"),
        ("side by side", "comparison.md"),
        ("side by side", "sgd-lr=0.001/summary.md"),
    ],
)
def test_a_users_file_is_refused_before_the_work(writer, name):
    own = Path("out", name)
    own.parent.mkdir(parents=True)
    own.write_text("{}")
    with pytest.raises(InputError, match=f"{name} was not written by optgauntlet"):
        WRITERS[writer]("out", 10**9)
    assert contents() == {own: b"{}"}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_result_is_replaced_with_or_without_its_record_but_not_once_it_is_edited(writer):
    WRITERS[writer]("out")
    Path("out/notes.md").write_text("mine")
    first = contents().keys()
    for _ in range(2):
        WRITERS[writer]("out")
        assert contents().keys() == first
        for record in Path("out").rglob(".optgauntlet-*"):
            record.unlink()
    WRITERS[writer]("out")
    edited = min([*Path("out").glob("*.html"), *Path("out").glob("check.json")])
    edited.write_text("mine")
    with pytest.raises(InputError, match="has been changed"):
        WRITERS[writer]("out")
    assert edited.read_text() == "mine"


def test_a_report_of_format_1_is_replaced_and_only_its_own_files_go(checkout):
    Path("out/counterexamples").mkdir(parents=True)
    shutil.copy(checkout / "tests/data/format-1-certificate.json", "out/certificate.json")
    stale, own = (
        Path(f"out/counterexamples/{name}.json") for name in ("mild-divergence-1", "mine")
    )
    for file in stale, own, Path("out/summary.md"):
        file.write_text("old")
    optgauntlet.certify("sgd", out="out", **BRIEF)
    assert (stale.exists(), own.exists()) == (False, True)
    assert "sgd" in Path("out/summary.md").read_text()


def test_a_record_names_nothing_outside_its_folder():
    WRITERS["check"]("out")
    shutil.copy("out/check.json", "outside.json")
    record = Path("out/.optgauntlet-check")
    line = record.read_text().splitlines()[-1].replace("check.json", "../outside.json")
    record.write_text(record.read_text() + line)
    WRITERS["check"]("out")
    assert Path("outside.json").exists()


def test_a_check_and_a_report_do_not_share_a_folder_but_a_training_may():
    check = WRITERS["check"]("checked")
    report = WRITERS["certify"]("out")
    WRITERS["train"]("out")
    before = contents()
    for save in lambda: check.save("out"), lambda: report.save("checked"):
        with pytest.raises(InputError, match="holds another kind of result"):
            save()
    refused = command("check adam --out out")
    assert (refused.returncode, "(report)" in refused.stderr) == (2, True)
    assert contents() == before


def test_reports_that_are_saved_at_once_do_not_mix():
    reports = [optgauntlet.certify(name, **BRIEF) for name in ("momentum", "sgd")]
    whole = []
    for report in reports:
        report.save("out")
        whole.append(contents())
    with ThreadPoolExecutor(4) as threads:
        for _ in range(5):
            list(threads.map(lambda report: report.save("out"), reports * 2))
            assert contents() in whole


def test_a_link_is_kept_and_its_target_is_written():
    Path("kept").mkdir()
    Path("link.json").symlink_to("kept/snapshot.json")
    for name in "sgd", "adam":
        optgauntlet.check(name, snapshot="link.json", update=True, budget=0)
        assert Path("link.json").is_symlink()
        assert json.loads(Path("kept/snapshot.json").read_text())["optimizer"].startswith(name)
    Path("circle.svg").symlink_to("circle.svg")
    with pytest.raises(InputError, match="circle"):
        optgauntlet.run("sgd", "line", out="circle.svg")
