"""Mutates the source of real optimizers, and prints how many mutants snapshots and laws catch.

Whether a mutant changes behaviour is decided by plain torch loops that do not use optgauntlet.
They step real, dense parameters on the CPU without a closure, and only the lines that they reach
are mutated.
"""

import argparse
import ast
import copy
import importlib
import inspect
import io
import linecache
import math
import multiprocessing
import random
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import torch

import optgauntlet
from optgauntlet.testing import assert_unchanged

Values = Mapping[str, object]
Optimizer = type[torch.optim.Optimizer]


class Target(NamedTuple):
    module: str
    # The oracle tries each of `options` on each of `paths`.
    options: list[Values]
    paths: list[Values]
    # Pairs of old and new text that are equal in exact arithmetic.
    rewrites: list[tuple[str, str]]
    shapes: tuple[tuple[int, ...], ...] = ((), (5,), (3, 6), (6, 3), (2, 3, 2, 2))
    # The largest gap that is put down to rounding, as a share of a tensor's largest move.
    tolerance: float = 1e-6


FOREACH: list[Values] = [{"foreach": False}, {"foreach": True}]
COMMON: list[Values] = [
    {},
    {"lr": 0.03, "betas": (0.6, 0.8)},
    {"weight_decay": 0.3},
    {"weight_decay": 0.3, "maximize": True},
]
DECAYS: list[Values] = [
    {"weight_decay": 0.3, "weight_decouple": False},
    {"weight_decay": 0.03, "fixed_decay": True},
]
TARGETS = {
    "Adam": Target(
        "torch.optim.adam",
        [
            *COMMON,
            {"eps": 0.01},
            {"amsgrad": True, "betas": (0.9, 0.8)},
            {"weight_decay": 0.3, "decoupled_weight_decay": True},
        ],
        [*FOREACH, {"fused": True}],
        [
            (
                "exp_avg.lerp_(grad, 1 - device_beta1)",
                "exp_avg.mul_(device_beta1).add_(grad, alpha=1 - device_beta1)",
            ),
            (
                "(exp_avg_sq.sqrt() / bias_correction2_sqrt).add_(eps)",
                "(exp_avg_sq / bias_correction2).sqrt().add_(eps)",
            ),
            ("param.mul_(1 - lr * weight_decay)", "param.sub_(param * (lr * weight_decay))"),
        ],
    ),
    "Yogi": Target(
        "pytorch_optimizer.optimizer.yogi",
        [*COMMON, *DECAYS, {"eps": 1e-8, "initial_accumulator": 0.1}, {"adam_debias": True}],
        FOREACH,
        [
            (
                "exp_avg.lerp_(grad, weight=1.0 - beta1)",
                "exp_avg.mul_(beta1).add_(grad, alpha=1.0 - beta1)",
            ),
            (
                "p.addcdiv_(exp_avg, de_nom, value=-step_size)",
                "p.sub_(exp_avg * (step_size / de_nom))",
            ),
        ],
    ),
    "Lion": Target(
        "pytorch_optimizer.optimizer.lion",
        [*COMMON, *DECAYS, {"use_gc": True}, {"cautious": True}, {"adanorm": True}],
        FOREACH,
        [
            (
                "exp_avg.lerp(grad, weight=1.0 - beta1)",
                "(exp_avg * beta1 + grad * (1.0 - beta1))",
            ),
            (
                "exp_avg.lerp_(s_grad, weight=1.0 - beta2)",
                "exp_avg.mul_(beta2).add_(s_grad, alpha=1.0 - beta2)",
            ),
        ],
    ),
    "Muon": Target(
        "torch.optim._muon",
        [
            {},
            {"lr": 0.03, "momentum": 0.6, "weight_decay": 0.0},
            {"weight_decay": 2.0},
            {"nesterov": False},
            {"eps": 0.1},
            {"ns_steps": 2, "ns_coefficients": (1.5, -0.5, 0.0)},
            {"adjust_lr_fn": "original"},
            {"adjust_lr_fn": "match_rms_adamw"},
            {"adjust_lr_fn": "spectral_unclamped"},
        ],
        [{}],
        [
            (
                "buf.lerp_(grad, 1 - momentum)",
                "buf.mul_(momentum).add_(grad, alpha=1 - momentum)",
            ),
            ("param.mul_(1 - lr * weight_decay)", "param.sub_(param * (lr * weight_decay))"),
            (
                "torch.addmm(ortho_grad, gram_update, ortho_grad, beta=a)",
                "a * ortho_grad + gram_update @ ortho_grad",
            ),
        ],
        shapes=((1, 5), (4, 4), (3, 8), (8, 3)),
        # It orthogonalizes in bfloat16, whatever the parameters' dtype.
        tolerance=0.15,
    ),
}


def source_of(name: str) -> str:
    return inspect.getsource(importlib.import_module(TARGETS[name].module))


def file_name(name: str) -> str:
    return f"mutated_{name.lower()}.py"


def load(name: str, source: str) -> Optimizer:
    """The class that `source` defines, as a sibling of the installed module."""
    module, file = ModuleType(f"{TARGETS[name].module}_mutated"), file_name(name)
    module.__package__ = module.__name__.rpartition(".")[0]
    sys.modules[module.__name__] = module
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), vars(module))
    loaded: Optimizer = getattr(module, name)
    return loaded


# The oracle

STEPS, CHECKPOINT, RATE_HALVED = 12, 6, 9
SCALES = (1.0, 1e-7, 1e3)


def train(optimizer_class: Any, target: Target, values: Values, scale: float) -> list[torch.Tensor]:
    """For each tensor, its move at each step."""
    generator = torch.Generator().manual_seed(0)

    def draw(shape: tuple[int, ...]) -> torch.Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float64)

    parameters = [torch.nn.Parameter(draw(shape)) for shape in target.shapes]

    def build() -> Any:
        groups = [{"params": parameters[:-1]}, {"params": parameters[-1:], "lr": 0.02}]
        return optimizer_class(groups, **values)

    optimizer = build()
    places = [[parameter.detach().clone()] for parameter in parameters]
    for step in range(STEPS):
        if step == CHECKPOINT:
            saved = io.BytesIO()
            torch.save(optimizer.state_dict(), saved)
            optimizer = build()
            optimizer.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
        if step == RATE_HALVED:
            optimizer.param_groups[0]["lr"] /= 2
        for index, parameter in enumerate(parameters):
            size = scale * (1.0, 3.0, 0.1, 0.0, 0.5)[(step + index) % 5]
            is_absent = (step + 2 * index) % 7 == 2
            parameter.grad = None if is_absent else size * draw(parameter.shape)
        optimizer.step()
        for place, parameter in zip(places, parameters, strict=True):
            place.append(parameter.detach().clone())
    return [torch.stack(place).reshape(STEPS + 1, -1).diff(dim=0) for place in places]


def settings(target: Target) -> Iterator[tuple[Values, float]]:
    for scale, options, path in product(SCALES, target.options, target.paths):
        yield {**options, **path}, scale


class Original(NamedTuple):
    moves: list[list[torch.Tensor]]
    reached_lines: set[int]


@cache
def original(name: str) -> Original:
    target, optimizer, file = TARGETS[name], load(name, source_of(name)), file_name(name)
    lines: set[int] = set()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename != file:
            return None
        lines.add(frame.f_lineno)
        return trace

    # Tracing would slow the imports that the first step sets off.
    train(optimizer, target, {}, 1.0)
    sys.settrace(trace)
    try:
        return Original([train(optimizer, target, *each) for each in settings(target)], lines)
    finally:
        sys.settrace(None)


class Difference(NamedTuple):
    text: str
    raises: bool = False


def first_difference(name: str, source: str) -> Difference | None:
    target, optimizer = TARGETS[name], load(name, source)
    for (values, scale), before in zip(settings(target), original(name).moves, strict=True):
        setting = f"with {values} and gradients of {scale:g}"
        try:
            now = train(optimizer, target, values, scale)
        except Exception as error:
            return Difference(f"raises {type(error).__name__} {setting}", raises=True)
        for shape, old, new in zip(target.shapes, before, now, strict=True):
            gap = (new - old).norm(dim=1).max().nan_to_num(math.inf)
            size = old.norm(dim=1).max()
            # The parameters are near 1, so a move is known to no more than some 1e-15.
            if gap > target.tolerance * size + 1e-13:
                return Difference(f"moves differ by {gap / size:.2g} on {shape} {setting}")
    return None


def oracle(name: str, source: str) -> Difference | None:
    """Runs in a fork, since a mutant can crash a fused kernel."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(first_difference, name, source).result()
        except BrokenProcessPool:
            return Difference("kills its process", raises=True)


# The mutations

NOT_STEPPING = re.compile(r"__\w+__")
OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
# Names are alike if they are the same without these parts.
NAME_VARIATION = re.compile(r"\d|^max_|^s_|_sqrt|_sq|_p(?=\d)")
CALLS = [("add", "sub"), ("mul", "div"), ("addcmul", "addcdiv"), ("maximum", "minimum")]
OTHER_CALL = dict(CALLS) | {second: first for first, second in CALLS} | {"zeros": "ones"}


@dataclass(frozen=True)
class Edit:
    text: str
    source: str


def changed(node: ast.AST, **fields: object) -> ast.AST:
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def replacements(node: ast.AST, names: set[str]) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op):
            yield from (changed(node, op=other()) for other in OPERATORS.get(type(op), []))
        case ast.Compare(ops=[comparison]):
            others = OPERATORS.get(type(comparison), [])
            yield from (changed(node, ops=[other()]) for other in others)
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(value=float(value)):
            yield from (ast.Constant(2 * value or 1.0), ast.Constant(0.99 * value or 0.01))
        case ast.Name(id=name, ctx=ast.Load()):
            stem = NAME_VARIATION.sub("", name)
            alike = (other for other in names - {name} if NAME_VARIATION.sub("", other) == stem)
            yield from map(ast.Name, sorted(alike))
        case ast.Call(func=ast.Attribute(value=receiver, attr=method) as function):
            if method.endswith("_"):
                yield changed(node, func=changed(function, attr=method[:-1]))
            swapped = "_".join(OTHER_CALL.get(word, word) for word in method.split("_"))
            if swapped != method:
                yield changed(node, func=changed(function, attr=swapped))
            if ast.unparse(receiver) not in ("self", "torch", "math", "group", "state"):
                yield receiver
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Continue):
        yield ast.Pass()


def walk(node: ast.AST) -> Iterator[ast.AST]:
    """Leaves out docstrings and annotations, which do nothing."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    yield node
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None):
            yield from walk(child)


def spliced(source: str, node: ast.expr | ast.stmt, new: ast.AST) -> Edit:
    lines = source.encode().splitlines(keepends=True)
    assert node.end_lineno is not None
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
    text = ast.unparse(new)
    return Edit(
        f"line {node.lineno}: `{ast.unparse(node):.90}` -> `{text:.90}`",
        before.decode() + (f"({text})" if isinstance(new, ast.expr) else text) + after.decode(),
    )


def mutants(name: str) -> Iterator[Edit]:
    source, reached = source_of(name), original(name).reached_lines
    for function in ast.walk(ast.parse(source)):
        if not isinstance(function, ast.FunctionDef) or NOT_STEPPING.fullmatch(function.name):
            continue
        nodes = [node for statement in function.body for node in walk(statement)]
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        conditions = [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
        for node in nodes:
            if isinstance(node, ast.expr | ast.stmt) and node.lineno in reached:
                yield from (spliced(source, node, new) for new in replacements(node, names))
                if isinstance(node, ast.expr) and node in conditions:
                    yield spliced(source, node, ast.UnaryOp(ast.Not(), node))


def harmless_edits(name: str) -> Iterator[Edit]:
    source = source_of(name)
    yield Edit("a new comment", f"# A comment that moves every line.\n{source}")
    for old, new in TARGETS[name].rewrites:
        if old not in source:
            raise SystemExit(f"the installed {name} no longer has `{old}`; update its rewrites")
        yield Edit(f"`{old}` -> `{new}`", source.replace(old, new))


# The benchmark


class Trial(NamedTuple):
    edit: Edit
    difference: Difference | None
    # The snapshot's complaint, if it went red.
    complaint: str | None
    # None if the laws were not run.
    new_defects: set[str] | None = None


def complaint(name: str, source: str, snapshot: Path) -> str | None:
    try:
        assert_unchanged(load(name, source), snapshot, threads=1)
    except AssertionError as error:
        lines = str(error).splitlines()
        return next((line.strip() for line in lines if "scenario `" in line), lines[0])
    except optgauntlet.InputError as error:
        return f"InputError: {error}"
    return None


def defect_keys(name: str, source: str) -> set[str]:
    try:
        return {each["key"] for each in optgauntlet.check(load(name, source), threads=1)["defects"]}
    except optgauntlet.InputError as error:
        print(f"{name} was refused, which counts as no defect: {error}", file=sys.stderr)
        return set()


def benchmark(name: str, size: int, laws: int, seed: int) -> tuple[list[Trial], list[Trial]]:
    """The trials of the sampled mutants, and of the harmless edits."""
    source, sample = source_of(name), list(mutants(name))
    # A shuffle makes each sample the beginning of any larger one.
    random.Random(f"{seed} {name}").shuffle(sample)
    print(f"{name} has {len(sample)} mutants", file=sys.stderr)
    known = defect_keys(name, source) if laws else set()
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder, "snapshot.json")
        assert_unchanged(load(name, source), snapshot, update=True, threads=1)

        def tried(edit: Edit, with_laws: bool = False) -> Trial:
            trial = Trial(edit, oracle(name, edit.source), complaint(name, edit.source, snapshot))
            if with_laws and trial.difference:
                trial = trial._replace(new_defects=defect_keys(name, edit.source) - known)
            print(name, edit.text, *trial[1:], sep=" | ", file=sys.stderr)
            return trial

        harmless = [tried(edit) for edit in harmless_edits(name)]
        trials: list[Trial] = []
        for edit in sample[:size]:
            trials.append(tried(edit, sum(each.new_defects is not None for each in trials) < laws))
    return trials, harmless


def share(hits: list[object]) -> str:
    count = sum(map(bool, hits))
    return f"{count}/{len(hits)} ({count / len(hits):.0%})" if hits else "-"


def figures(trials: list[Trial], harmless: list[Trial]) -> dict[str, object]:
    changing = [each for each in trials if each.difference]
    silent = [each for each in changing if each.difference and not each.difference.raises]

    def by_laws(some: list[Trial]) -> str:
        return share([each.new_defects for each in some if each.new_defects is not None])

    return {
        "mutants": len(trials),
        "change behaviour": len(changing),
        "snapshot catches": share([each.complaint for each in changing]),
        "snapshot, of those that do not raise": share([each.complaint for each in silent]),
        "laws catch": by_laws(changing),
        "laws, of those that do not raise": by_laws(silent),
        "red, though the oracle passes": sum(
            bool(each.complaint) for each in trials if not each.difference
        ),
        "harmless edits that stay green": share([not each.complaint for each in harmless]),
    }


def report(results: Mapping[str, tuple[list[Trial], list[Trial]]]) -> None:
    columns = {name: figures(*result) for name, result in results.items()}
    columns["all"] = figures(
        [each for trials, _ in results.values() for each in trials],
        [each for _, harmless in results.values() for each in harmless],
    )
    rows = [[label, *(str(each[label]) for each in columns.values())] for label in columns["all"]]
    for cells in [["", *columns], ["---"] * (len(columns) + 1), *rows]:
        print(f"| {' | '.join(cells)} |")
    print()
    for name, (trials, harmless) in results.items():
        for edit, difference, red, _ in trials:
            if difference and not red:
                print(f"- Survivor in {name}, {edit.text}: {difference.text}")
            if red and not difference:
                print(f"- Red, though the oracle passes, in {name}, {edit.text}: {red}")
        for edit, difference, red, _ in harmless:
            if red:
                print(f"- Red on a harmless edit of {name}, {edit.text}: {red}")
            if difference:
                print(f"- The oracle fails a harmless edit of {name}, {edit.text}: {difference[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, help="how many mutants of each optimizer to try")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--laws",
        type=int,
        metavar="N",
        help="run the laws on only the first N mutants of each optimizer that change behaviour",
    )
    parser.add_argument("--optimizers", nargs="+", choices=TARGETS, default=list(TARGETS))
    given = parser.parse_args()
    laws = given.size if given.laws is None else given.laws
    if given.size < 0 or laws < 0:
        parser.error("size and --laws cannot be negative")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    report({name: benchmark(name, given.size, laws, given.seed) for name in given.optimizers})


if __name__ == "__main__":
    main()
