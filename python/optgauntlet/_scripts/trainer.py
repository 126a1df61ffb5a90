"""The part of an exported script that drives the optimizer, for each framework."""

from textwrap import dedent, indent

from .._formats import parameter_shape
from .._subject.subject import Subject
from .source import UNKNOWN, Source


def trainer(
    subject: Subject, source: Source | None, expression: str | None, dims: int, checkpoints: bool
) -> tuple[str, str]:
    """The imports, and the source of a class `Trainer` after whatever it needs."""
    adapter = subject.adapter
    source = source or Source(expression or UNKNOWN)
    shape = parameter_shape(adapter.layout, dims)
    framework = adapter.packages[0]
    if framework == "torch":
        imports, methods = {"import torch"}, _torch(subject, source.expression, shape, checkpoints)
    elif framework == "optax":
        imports = {"import jax", "import jax.numpy as jnp", "import optax"}
        methods = _optax(subject, source.expression, shape)
    else:
        imports, methods = {"import numpy as np"}, _numpy(subject, source.expression, shape)
    if framework == "numpy" and adapter.dtype == "bfloat16":
        imports.add("import ml_dtypes")
    if checkpoints:
        imports.add("import copy")
    body = indent("\n".join(dedent(method).lstrip("\n") for method in methods), "    ")
    preamble = source.preamble() and source.preamble() + "\n\n\n"
    return "\n".join(sorted(imports | source.imports)), f"{preamble}class Trainer:\n{body}"


def _lines(*lines: str) -> str:
    """A method. Lines after the first are its body, and empty ones are left out."""
    return "\n    ".join(filter(None, lines)) + "\n"


def _torch(subject: Subject, made: str, shape: tuple[int, ...], checkpoints: bool) -> list[str]:
    adapter, has_eval_point = subject.adapter, subject.traits.has_eval_point
    schedulers, params = subject.loaded.schedulers, "[self.p]"
    if getattr(adapter, "takes_model", False):
        params = "torch.nn.ParameterList([self.p])"
    elif adapter.layout == "muon":
        params = '[{"params": [self.p], "use_muon": True}]'
    parts = ["self.optimizer", *(f"self.scheduler_{n + 1}" for n in range(len(schedulers)))]
    reads_loss = adapter.closure or "ReduceLROnPlateau" in schedulers
    methods = [
        _lines(
            "def __init__(self, x):",
            "torch.manual_seed(0)",
            "self.p = torch.nn.Parameter(self.tensor(x))",
            f"params = {params}",
            f"{', '.join(parts)} = {made}",
            "self.optimizer.train()" * has_eval_point,
        ),
        _lines(
            "def tensor(self, x):",
            f"return torch.tensor(x, dtype=torch.{adapter.dtype}).view{shape}",
        ),
        _lines("def x(self):", "return self.p.flatten().tolist()"),
        _lines("def move_to(self, x):", "self.p.data.copy_(self.tensor(x))"),
        _lines(
            "def step(self, evaluate):",
            *(
                [
                    "def closure():",
                    "    loss, gradient = evaluate(self.x())",
                    "    self.p.grad = self.tensor(gradient)",
                    "    return torch.tensor(loss, dtype=self.p.dtype)",
                    "closure()",
                ]
                if reads_loss
                else ["self.p.grad = self.tensor(evaluate(self.x())[1])"]
            ),
            f"self.optimizer.step({'closure' if adapter.closure else ''})",
            *(
                f"{part}.step({'float(closure())' * (kind == 'ReduceLROnPlateau')})"
                for part, kind in zip(parts[1:], schedulers, strict=True)
            ),
        ),
        _lines("def state(self):", "return dict(self.optimizer.state[self.p])"),
        _lines(
            "def is_finite(self):",
            "held = [self.p, *self.state().values()]",
            "for group in self.optimizer.param_groups:",
            '    held += group.values() if group["params"] else []',
            "numbers = [item for item in held if isinstance(item, (float, torch.Tensor))]",
            "return all(torch.as_tensor(item).isfinite().all() for item in numbers)",
        ),
    ]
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
    if checkpoints:
        states = ", ".join(f"{part}.state_dict()" for part in parts)
        loads = (f"{part}.load_state_dict(saved[{index}])" for index, part in enumerate(parts))
        saved = f"saved = copy.deepcopy([{states}])"
        methods.append(_lines("def resume(self):", saved, "self.__init__(self.x())", *loads))
    return methods


def _optax(subject: Subject, made: str, shape: tuple[int, ...]) -> list[str]:
    adapter = subject.adapter
    extra = {
        None: "",
        "value": ", value=self.array([loss] * self.p.size).ravel()[0]",
        "value_fn": ", value=value_fn(self.p), grad=gradient, value_fn=value_fn",
        "grad_fn": ", grad_fn=lambda p, _: self.array(evaluate(p.ravel().tolist())[1])",
    }[adapter.closure]
    value_fn = [
        "def ask(p):",
        "    loss, gradient = evaluate(p.ravel().tolist())",
        "    return jnp.array(loss, p.dtype), self.array(gradient)",
        "value_fn = jax.custom_vjp(lambda p: ask(p)[0])",
        "value_fn.defvjp(ask, lambda gradient, weight: (weight * gradient,))",
    ]
    methods = [
        _lines(
            "def __init__(self, x):",
            'jax.config.update("jax_enable_x64", True)' * (adapter.dtype == "float64"),
            'jax.config.update("jax_disable_jit", True)' * (adapter.closure == "value_fn"),
            f"self.p, self.optimizer = self.array(x), {made}",
            "self.held = self.optimizer.init(self.p)",
            "self.update = "
            + ("self.optimizer.update" if adapter.closure else "jax.jit(self.optimizer.update)"),
        ),
        _lines("def array(self, x):", f"return jnp.array(x, jnp.{adapter.dtype}).reshape{shape}"),
        _lines("def x(self):", "return self.p.ravel().tolist()"),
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
            "return all(jnp.isfinite(leaf).all() for leaf in jax.tree.leaves([self.p, self.held]))",
        ),
    ]
    if subject.traits.has_eval_point:
        methods.append(
            _lines(
                "def eval_x(self):",
                "found = lambda node: isinstance(node, optax.contrib.ScheduleFreeState)",
                "state = next(filter(found, jax.tree.leaves(self.held, is_leaf=found)))",
                "return optax.contrib.schedule_free_eval_params(state, self.p).ravel().tolist()",
            )
        )
    return methods


def _numpy(subject: Subject, made: str, shape: tuple[int, ...]) -> list[str]:
    return [
        _lines(
            "def __init__(self, x):",
            "np.random.seed(0)",
            "self.p, self.held = self.array(x), {}",
        ),
        _lines(
            "def array(self, x):",
            f'return np.array(x).astype("{subject.adapter.dtype}").reshape{shape}',
        ),
        _lines("def x(self):", "return self.p.astype(float).ravel().tolist()"),
        _lines("def move_to(self, x):", "self.p = self.array(x)"),
        _lines(
            "def step(self, evaluate):",
            f"self.p = self.array({made}(self.p, self.array(evaluate(self.x())[1]), self.held))",
        ),
        _lines("def state(self):", "return self.held"),
        _lines(
            "def is_finite(self):",
            "return all(np.isfinite(item).all() for item in [self.p, *self.held.values()])",
        ),
    ]
