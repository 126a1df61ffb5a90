"""Every command, flag, Python name, keyword and JSON field that the manual shows exists."""

import ast
import inspect
import json
import pkgutil
import re
import typing
from pathlib import Path

import pytest
from command_line import command, flags_of, help_of
from examples_of_optimizers import heavy_ball
from test_docs import CHECKOUT, PAGES, blocks

import optgauntlet
import optgauntlet.testing

MANUAL = "\n".join(page.read_text() for page in PAGES)
FIELDS = dict(
    re.findall(
        r"^\| (`.*?`) \| (.*) \|$",
        (CHECKOUT / "docs/formats.md").read_text().partition("| command | main fields |")[2],
        re.MULTILINE,
    )
)
BRIEF = "--pool mild --suite tiny --budget 30 --no-training --no-check --no-repairs --no-attractors"
# Together, the lines for a row of that table print all of its fields.
EXAMPLES = {
    "`check`": ["check adam:eps=0 --budget 0"],
    "`train`": [
        f"train {names} --network least_squares --seeds 1 --rates 0.01"
        for names in ("adam", "adam sgd")
    ],
    "`margins`": ["margins adam --network classifier --stress spike"],
    "`certify`": [f"certify sgd adam {BRIEF}"],
    "`attack`": [
        "attack momentum --suite quick --budget 300",
        "attack sgd:lr=0.1 --network least_squares --budget 2 --max-steps 20",
    ],
    "`replay`": [
        f"replay {CHECKOUT}/tests/data/chains{file}" for file in ("", "/adagrad-stalls.json")
    ],
    "`compare`": ["compare adam sgd", "compare sgd sgd:clip=1e4"],
    "`frontier`": ["frontier sgd --suite tiny --budget 30 --values 0.01"],
    "`attractors`": [
        "attractors sgd --on quad_bowl --starts 4",
        "attractors momentum --runs 4 --links 64",
    ],
    "`prove`, `verify`": ["prove sgd --tests quad_bowl --out proof.json", "verify proof.json"],
    "`script`": ["script chain.json --optimizer mine.step"],
    "`bench`": ["bench sgd --suite tiny"],
    "`query`": ["bench sgd --suite tiny", "query"],
    "`run`": ["run sgd line"],
    "`show`": ["show line"],
    "`list`": ["list tests", "list optimizers"],
}


def keys_of(value):
    if isinstance(value, dict):
        return value.keys() | keys_of(list(value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def test_the_commands_and_their_flags():
    shell = [block for page in PAGES for kind in ("sh", "shell") for block in blocks(page, kind)]
    code = "\n".join([*shell, *re.findall(r"`(optgauntlet [^`]*)`", MANUAL)])
    lines = re.findall(r"^optgauntlet (list \w+|[a-z]+)([^#|\n]*)", code, re.MULTILINE)
    assert len(lines) > 30
    for name, rest in lines:
        assert set(re.findall(r" --([\w-]+)", rest)) <= flags_of(name), name + rest


def test_the_flags_that_are_named_alone():
    names = re.findall(r"^  ([a-z]+)  ", help_of(""), re.MULTILINE)
    known = set().union(*(flags_of(name) for name in names if name != "help"))
    of_pytest = {"dist"}
    assert (
        set(re.findall(r"`(?:[a-z]+ )?--([\w-]+)", MANUAL.replace("`cargo ", ""))) - known
        <= of_pytest
    )


def test_the_python_names():
    pages = (page.read_text() for page in PAGES if page.name != "architecture.md")
    names = set(re.findall(r"(?<![\w/])optgauntlet\.[\w.]*\w", "\n".join(pages)))
    assert "optgauntlet.certify" in names
    for name in names:
        pkgutil.resolve_name(name)


def test_the_keywords_in_the_examples():
    public = vars(optgauntlet) | vars(optgauntlet.testing)
    code = [block for page in PAGES for kind in ("py", "python") for block in blocks(page, kind)]
    seen = set()
    for node in (node for block in code for node in ast.walk(ast.parse(block))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("optgauntlet"):
            assert {alias.name for alias in node.names} <= public.keys()
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if name.startswith(("optgauntlet.", "assert_", "parametrize_with")):
            known = dict(inspect.signature(public[name.split(".")[-1]]).parameters)
            if "options" in known:
                known |= typing.get_args(known["options"].annotation)[0].__annotations__
            used = {keyword.arg for keyword in node.keywords} - {None}
            assert used <= known.keys(), name
            seen |= used
    assert "dtype" in seen


def test_what_the_results_offer():
    brief = {"suite": "tiny", "pool": "mild", "budget": 10}
    results = {
        "result": optgauntlet.run("sgd", "line"),
        "check": optgauntlet.check("sgd", budget=0),
        "attack": optgauntlet.attack(heavy_ball, **brief),
        "certificate": optgauntlet.certify("sgd", no_training=True, no_attractors=True, **brief),
    }
    shown = re.findall(rf"`({'|'.join(results)})\.(?!json)(\w+)", MANUAL)
    assert len(shown) > 5
    assert [pair for pair in shown if not hasattr(results[pair[0]], pair[1])] == []


@pytest.mark.parametrize("row", FIELDS)
def test_the_json_fields(row):
    Path("mine.py").write_text("def step(x, gradient, state):\n    return x - gradient\n")
    Path("chain.json").write_text('{"links": [{"test": "quad_bowl"}]}')
    printed = keys_of([json.loads(command(f"{line} --json").stdout) for line in EXAMPLES[row]])
    spans = re.findall(r"`([^`]*)`", FIELDS[row])
    fields = {
        word for span in spans if not {"-", "."} & set(span) for word in re.findall(r"\w+", span)
    }
    assert fields
    assert fields - printed == set()
