import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import optgauntlet

TESTS = "quad_bowl*"
RATES = {"lr": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]}


def descent(scale=1.0):
    return lambda x, gradient, state, lr=0.01: x - scale * lr * gradient


def stored(database):
    with closing(sqlite3.connect(database)) as connection:
        columns = "setup, test, colour, progress"
        return connection.execute(f"SELECT {columns} FROM experiments ORDER BY 1, 2").fetchall()


def test_local_processes_and_threads_give_what_one_process_does():
    common = {"values": RATES, "tests": TESTS}
    alone = optgauntlet.bench(descent(), db="alone.db", threads=1, **common)
    shared = optgauntlet.bench(descent(), db="shared.db", threads=2, **common)
    with ThreadPoolExecutor(2) as executor:
        optgauntlet.bench(descent(), db="threads.db", executor=executor, **common)
    assert stored("alone.db") == stored("shared.db") == stored("threads.db")
    assert shared["computed"] == alone["computed"] == len(stored("alone.db")) > 0


def test_stored_rows_are_reused_until_the_optimizer_is_edited():
    def computed(optimizer):
        return optgauntlet.bench(optimizer, name="mine", tests="quad_bowl")["computed"]

    assert [computed(descent()), computed(descent()), computed(descent(0.5))] == [1, 0, 1]


def test_ranges_and_lists_are_swept_and_lambdas_told_apart():
    optimizers = ["torch.optim.SGD:lr=1e-3..1e-1", descent(), descent(0.5), "adam"]
    assert optgauntlet.bench(optimizers, tests="line", threads=1)["setups"] == 6
    assert optgauntlet.query().to_frame()["optimizer"].nunique() == 6


def test_a_suite_file_and_a_slow_optimizer_are_shared_out():
    Path("mine.toml").write_text('[[family]]\nshapes = ["abs", "line", "cliff"]\n')
    options = {"suite": "mine.toml", "batched": False}
    optgauntlet.bench(descent(), db="alone.db", threads=1, **options)
    with ThreadPoolExecutor(2) as executor:
        optgauntlet.bench(descent(), db="shared.db", executor=executor, **options)
    assert stored("alone.db") == stored("shared.db")
    assert len(stored("shared.db")) == 3


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(folder)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


def test_a_dask_worker_killed_midway_loses_nothing(client, tmp_path):
    home, grave = os.getpid(), str(tmp_path / "killed")

    def dies_once(x, gradient, state, lr=0.01):
        state["step"] = state.get("step", 0) + 1
        if lr == 0.03 and state["step"] == 50 and os.getpid() != home and not os.path.exists(grave):
            os.mkdir(grave)
            os.kill(os.getpid(), 9)
        return x - lr * gradient

    common = {"values": RATES, "tests": TESTS, "name": "mine"}
    on_dask = optgauntlet.bench(dies_once, db="dask.db", executor=client.get_executor(), **common)
    optgauntlet.bench(dies_once, db="alone.db", threads=1, **common)
    assert os.path.exists(grave)
    assert stored("dask.db") == stored("alone.db")
    assert on_dask["computed"] == on_dask["experiments"]


def test_a_worker_with_an_old_module_gives_no_stale_rows(client, tmp_path, monkeypatch):
    source = "def step(x, gradient, state):\n    return x - RATE * gradient\n\nRATE = 0.001\n"
    Path("edited.py").write_text(source)
    client.wait_for_workers(2)
    client.upload_file("edited.py")
    monkeypatch.syspath_prepend(tmp_path)
    import edited

    monkeypatch.setattr(edited, "RATE", 0.002)
    with pytest.warns(UserWarning, match="other code"):
        optgauntlet.bench(edited.step, tests="line", executor=client)
    assert optgauntlet.query()["rows"][0]["median_score"] == pytest.approx(2e-4, rel=1e-4)
