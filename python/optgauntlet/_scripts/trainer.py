"""The part of an exported script that drives the optimizer, for each framework."""

from textwrap import dedent, indent
from typing import Any

import numpy as np

from .._adapters import Adapter
from .._adapters.plateau import positive_loss
from .._formats import Shape, Shapes, parameter_shape
from .copies import copy_of
from .source import Source


def trainer(adapter: Adapter, source: Source, dims: int, checkpoints: bool) -> tuple[set[str], str]:
    """The imports, and the source of a class `Trainer` after whatever it needs.

    Its points are lists for a test, and arrays if the adapter has the shapes of a network.
    """
    shape = parameter_shape(adapter.layout, dims)
    framework = adapter.packages[0]
    with adapter.session():
        instance = adapter.start(np.zeros((adapter.packing(dims).size, 1)))
    helpers: list[Any] = []
    if framework == "torch":
        imports = {"import torch"}
        helpers, methods = _torch(instance, adapter, source, shape, checkpoints)
    elif framework == "optax":
        imports = {"import jax", "import jax.numpy as jnp", "import optax"}
        helpers, methods = _optax(instance, adapter, source.expression, shape)
    else:
        imports, methods = {"import numpy as np"}, _numpy(adapter, source.expression, shape)
    if adapter.shapes:
        imports.add("import numpy as np")
        methods.append(_split(adapter.shapes))
    if framework == "numpy" and adapter.dtype == "bfloat16":
        imports.add("import ml_dtypes")
    if checkpoints:
        imports.add("import copy")
    body = indent("\n".join(dedent(method).lstrip("\n") for method in methods), "    ")
    blocks = [source.preamble(), *map(copy_of, helpers), f"class Trainer:\n{body}"]
    return imports | source.imports, "\n\n\n".join(filter(None, blocks))


def _split(shapes: Shapes) -> str:
    return _lines(
        "def split(self, x):",
        f"shapes = {list(shapes)}",
        "pieces = np.split(x, np.cumsum([int(np.prod(shape)) for shape in shapes]))",
        "return [piece.reshape(shape) for piece, shape in zip(pieces, shapes)]",
    )


def _lines(*lines: str) -> str:
    """A method. Lines after the first are its body, and empty ones are left out."""
    return "\n    ".join(filter(None, lines)) + "\n"


def _torch(
    instance: Any, adapter: Adapter, source: Source, shape: Shape, checkpoints: bool
) -> tuple[list[Any], list[str]]:
    """The functions that the methods call, and the methods."""
    from .._adapters.torch_optim import is_optimizer
    from .._adapters.torch_schedulers import can_end, has_ended, plateau_metric, reads_the_loss

    has_eval_point, schedulers = instance.has_eval_point, instance.schedulers
    parts = ["self.optimizer", *(f"self.scheduler_{n + 1}" for n in range(len(schedulers)))]
    further = [part for part, each in zip(parts[1:], schedulers, strict=True) if is_optimizer(each)]
    optimizers = ["self.optimizer", *further]
    has_plateau = any(map(reads_the_loss, schedulers))
    reads_loss = adapter.closure or has_plateau
    helpers: list[Any] = [positive_loss, plateau_metric] if has_plateau else []
    helpers += [has_ended] * any(map(can_end, schedulers))
    dtype = f"torch.{adapter.dtype}"
    if adapter.shapes:
        listed, made_p = "self.p", "[torch.nn.Parameter(t) for t in self.tensor(x)]"
        tensor = f"[torch.tensor(piece, dtype={dtype}) for piece in self.split(x)]"
        x = "np.concatenate([p.detach().double().numpy() for p in self.p], None)"
        move = "for p, t in zip(self.p, self.tensor(x)): p.data.copy_(t)"
        give = "for p, t in zip(self.p, self.tensor({})): p.grad = t"
        state = "{(k, id(p)): v for p in self.p for k, v in self.optimizer.state[p].items()}"
    else:
        listed, made_p = "[self.p]", "torch.nn.Parameter(self.tensor(x))"
        tensor, x = f"torch.tensor(x, dtype={dtype}).view{shape}", "self.p.flatten().tolist()"
        move, give = "self.p.data.copy_(self.tensor(x))", "self.p.grad = self.tensor({})"
        state = "dict(self.optimizer.state[self.p])"
    if further:
        state = " | ".join(state.replace("self.optimizer", each) for each in optimizers)

    def step(part: str, argument: str) -> str:
        if adapter.scales_rate:
            return f"self.step_at_rate({', '.join(filter(None, [part, argument]))})"
        return f"{part}.step({argument})"

    def scheduler_step(part: str, scheduler: object) -> str:
        if reads_the_loss(scheduler):
            return step(part, f"plateau_metric({part}, float(closure()), {bool(adapter.shapes)})")
        return f"if not has_ended({part}): " * can_end(scheduler) + step(part, "")

    methods = [
        _lines(
            "def __init__(self, x):",
            "torch.manual_seed(0)",
            f"self.p = {made_p}",
            f"params = {_torch_params(adapter, listed)}",
            *source.resets,
            f"{', '.join(parts)} = {source.expression}",
            "self.optimizer.train()" * has_eval_point,
        ),
        _lines("def tensor(self, x):", f"return {tensor}"),
        _lines("def x(self):", f"return {x}"),
        _lines("def move_to(self, x):", move),
        _lines(
            "def step(self, evaluate):",
            *(
                [
                    "def closure():",
                    "    loss, gradient = evaluate(self.x())",
                    f"    {give.format('gradient')}",
                    f"    return torch.tensor(loss, dtype={dtype})",
                    "closure()",
                ]
                if reads_loss
                else [give.format("evaluate(self.x())[1]")]
            ),
            step("self.optimizer", "closure" if adapter.closure else ""),
            *map(scheduler_step, parts[1:], schedulers),
        ),
        _lines("def state(self):", f"return {state}"),
        _lines(
            "def is_finite(self):",
            f"held = [{'*' * bool(adapter.shapes)}self.p, *self.state().values()]",
            f"for group in {' + '.join(f'{each}.param_groups' for each in optimizers)}:",
            '    held += group.values() if group["params"] else []',
            "numbers = [item for item in held if isinstance(item, (float, torch.Tensor))]",
            "return all(torch.as_tensor(item).isfinite().all() for item in numbers)",
        ),
    ]
    if adapter.scales_rate:
        methods.append(
            _lines(
                "def step_at_rate(self, part, *arguments):",
                'groups = getattr(part, "param_groups", []) if self.rate != 1 else []',
                'rates = [(group, group["lr"], group["lr"] * self.rate) for group in groups]',
                "for group, _, scaled in rates:",
                '    group["lr"] = scaled',
                "part.step(*arguments)",
                "for group, own, scaled in rates:",
                '    group["lr"] = own if group["lr"] is scaled else group["lr"]',
            )
        )
    if has_eval_point:
        methods.append(
            _lines(
                "def eval_x(self):",
                "x = self.x()",
                "self.optimizer.eval()",
                "evaluated = self.x()",
                "self.optimizer.train()",
                "self.move_to(x)",
                "return evaluated",
            )
        )
    if checkpoints and not instance.has_checkpoints:
        methods.append(_lines("def resume(self):", "pass  # Not every part has a state_dict."))
    elif checkpoints:
        states = ", ".join(f"{part}.state_dict()" for part in parts)
        loads = (f"{part}.load_state_dict(saved[{index}])" for index, part in enumerate(parts))
        saved = f"saved = copy.deepcopy([{states}])"
        methods.append(_lines("def resume(self):", saved, "self.__init__(self.x())", *loads))
    return helpers, methods


def _torch_params(adapter: Adapter, listed: str) -> str:
    if getattr(adapter, "takes_model", False):
        return f"torch.nn.ParameterList({listed})"
    if adapter.layout != "muon":
        return f"list({listed})" if adapter.shapes else listed
    if not adapter.shapes:
        return f'[{{"params": {listed}, "use_muon": True}}]'
    uses = sorted({len(shape) >= 2 for shape in adapter.shapes}, reverse=True)
    held = f"[p for p in {listed} if (p.ndim >= 2) == use]"
    return f'[{{"params": {held}, "use_muon": use}} for use in {uses}]'


def _optax(instance: Any, adapter: Adapter, made: str, shape: Shape) -> tuple[list[Any], list[str]]:
    from .._adapters.optax_lookahead import on_fast_weights

    helpers: list[Any] = []
    loss = "loss"
    if instance.needs_positive_loss:
        helpers, loss = [positive_loss], "positive_loss(loss)"
    if instance.looks_ahead:
        helpers, made = [*helpers, on_fast_weights], f"on_fast_weights({made})"
    dtype = f"jnp.{adapter.dtype}"
    array, flat = f"jnp.array(x, {dtype}).reshape{shape}", "{}.ravel().tolist()"
    if adapter.shapes:
        array = f"[jnp.array(piece, {dtype}) for piece in self.split(x)]"
        flat = "np.concatenate([np.asarray(t, float) for t in {}], None)"
    extra = {
        None: "",
        "value": f", value=jnp.array({loss}, {dtype})",
        "value_fn": ", value=value_fn(self.p), grad=gradient, value_fn=value_fn",
        "grad_fn": f", grad_fn=lambda p, _: self.array(evaluate({flat.format('p')})[1])",
    }[adapter.closure]
    calls_back = adapter.closure in ("value_fn", "grad_fn")
    value_fn = [
        "def ask(p):",
        f"    loss, gradient = evaluate({flat.format('p')})",
        f"    return jnp.array(loss, {dtype}), self.array(gradient)",
        "value_fn = jax.custom_vjp(lambda p: ask(p)[0])",
        "value_fn.defvjp(ask, lambda slope, weight: (jax.tree.map(lambda t: weight * t, slope),))",
    ]
    methods = [
        _lines(
            "def __init__(self, x):",
            'jax.config.update("jax_enable_x64", True)' * (adapter.dtype == "float64"),
            'jax.config.update("jax_disable_jit", True)' * (adapter.closure == "value_fn"),
            f"self.p, self.optimizer = self.array(x), {made}",
            "self.held = self.optimizer.init(self.p)",
            "self.update = "
            + ("self.optimizer.update" if calls_back else "jax.jit(self.optimizer.update)"),
        ),
        _lines("def array(self, x):", f"return {array}"),
        _lines("def x(self):", f"return {flat.format('self.p')}"),
        _lines("def move_to(self, x):", "self.p = self.array(x)"),
        _lines(
            "def step(self, evaluate):",
            *(value_fn if adapter.closure == "value_fn" else []),
            "loss, gradient = evaluate(self.x())",
            "gradient = self.array(gradient)",
            f"updates, self.held = self.update(gradient, self.held, self.p{extra})",
            "self.p = optax.apply_updates(self.p, updates)",
        ),
        _lines("def state(self):", "return self.held"),
        _lines(
            "def is_finite(self):",
            "held = map(jnp.asarray, jax.tree.leaves([self.p, self.held]))",
            "numbers = [leaf for leaf in held if jnp.issubdtype(leaf.dtype, jnp.inexact)]",
            "return all(jnp.isfinite(leaf).all() for leaf in numbers)",
        ),
    ]
    if instance.has_eval_point:
        methods.append(
            _lines(
                "def eval_x(self):",
                "found = lambda node: isinstance(node, optax.contrib.ScheduleFreeState)",
                "state = next(filter(found, jax.tree.leaves(self.held, is_leaf=found)))",
                "point = optax.contrib.schedule_free_eval_params(state, self.p)",
                f"return {flat.format('point')}",
            )
        )
    return helpers, methods


def _numpy(adapter: Adapter, made: str, shape: Shape) -> list[str]:
    cast, gradient = f'np.array(x).astype("{adapter.dtype}")', "self.array(evaluate(self.x())[1])"
    if adapter.shapes:
        held, array = f"[{{}} for _ in range({len(adapter.shapes)})]", f"self.split({cast})"
        x = "np.concatenate(self.p, None).astype(float)"
        moved = f"np.concatenate(list(map({made}, self.p, {gradient}, self.held)), None)"
        items = "[*self.p, *(item for held in self.held for item in held.values())]"
    else:
        held, array, x = "{}", f"{cast}.reshape{shape}", "self.p.astype(float).ravel().tolist()"
        moved, items = f"{made}(self.p, {gradient}, self.held)", "[self.p, *self.held.values()]"
    return [
        _lines(
            "def __init__(self, x):",
            "np.random.seed(0)",
            f"self.p, self.held = self.array(x), {held}",
        ),
        _lines("def array(self, x):", f"return {array}"),
        _lines("def x(self):", f"return {x}"),
        _lines("def move_to(self, x):", "self.p = self.array(x)"),
        _lines("def step(self, evaluate):", f"self.p = self.array({moved})"),
        _lines("def state(self):", "return self.held"),
        _lines("def is_finite(self):", f"return all(np.isfinite(item).all() for item in {items})"),
    ]
