import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import optgauntlet

CHATTY = """
def step(x, gradient, state, lr=0.1):
    print("stepping")
    return x - lr * gradient
"""


def command(*arguments):
    line = [sys.executable, "-m", "optgauntlet", *arguments]
    return subprocess.run(line, capture_output=True, text=True, timeout=300)


def test_the_command_and_the_function_give_one_document():
    printed = command("run", "torch.optim.AdamW:lr=1e-2", "cliff", "--dtype", "float16", "--json")
    returned = optgauntlet.run("torch.optim.AdamW:lr=0.01,dtype=float16", "cliff")
    assert json.loads(printed.stdout) == returned.to_dict()


def test_a_module_in_the_folder_runs_and_its_prints_stay_out_of_the_json():
    Path("chatty.py").write_text(CHATTY)
    assert json.loads(command("run", "chatty.step", "line", "--json").stdout)["progress"] > 0


def test_the_script_command_prints_a_script_that_runs():
    Path("chain.json").write_text('{"links": [{"test": "quad_bowl"}]}')
    script = command("script", "chain.json", "--optimizer", "torch.optim.SGD:lr=2").stdout
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "The failure is reproduced." in shown.stdout


def test_bad_input_exits_2_without_a_traceback():
    refused = command("run", "no_such_package.Adam", "line")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "no_such_package" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_built_in_rule_does_not_ignore_a_number_format():
    assert command("run", "adam", "line", "--dtype", "float16").returncode == 2


def test_importing_the_package_imports_no_framework():
    check = "import sys, optgauntlet; assert not {'torch', 'jax', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("optimizer", ["'sgd:lr=0.01'", "lambda x, g, state: x - 0.01 * g"])
def test_ctrl_c_ends_a_search_that_would_take_days(optimizer):
    program = f"""
import signal, threading, optgauntlet
threading.Timer(2, signal.pthread_kill, [threading.get_ident(), {signal.SIGINT.value}]).start()
try:
    optgauntlet.attack({optimizer}, budget=10**9)
except KeyboardInterrupt:
    print(optgauntlet.run("sgd:lr=1", "line")["progress"])
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert ended.stdout.strip() == b"100.0"


def test_results_are_tables_and_notebook_cells():
    name = "my.<script>"
    optgauntlet.bench(lambda x, g, state: x - 10 * g, name=name, tests="quad_bowl")
    rows = optgauntlet.query()
    assert rows["rows"][0]["median_score"] == "-inf"
    assert rows.to_frame()["median_score"].tolist() == [-float("inf")]
    assert "my.&lt;script&gt;" in rows._repr_html_()
