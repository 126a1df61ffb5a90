"""A scenario's lines for an optax transformation."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, ClassVar

from .loops import Loop, indented
from .scenario import Event, Link, Tensor

_EXTRA_ARGUMENTS = {
    None: "",
    "value": ", value=loss(params)",
    "value_fn": ", value=loss(params), grad=grads, value_fn=loss",
    "grad_fn": ", grad_fn=lambda point, _: jax.grad(loss)(point)",
}

_FINITE = """def finite(value):
    leaves = map(jnp.asarray, jax.tree.leaves(value))
    return all(jnp.isfinite(x).all() for x in leaves if jnp.issubdtype(x.dtype, jnp.inexact))"""

_NAMED = '''def named(state, name):
    """The arrays of the state that have this name in their path."""
    leaves = jax.tree.leaves_with_path(state)
    paths = [jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in leaves]
    return [leaf for path, (_, leaf) in zip(paths, leaves) if f".{name}." in f".state.{path}."]'''


class OptaxLoop(Loop):
    helpers: ClassVar[dict[str, str]] = {
        **Loop.helpers,
        "jax": "import jax",
        "jnp": "import jax.numpy as jnp",
        "optax": "import optax",
        "finite": _FINITE,
        "named": _NAMED,
    }

    def parameter(self, tensor: Tensor) -> str:
        return f"params{self._fast}" + "".join(f"[{key!r}]" for key in tensor.path.split("."))

    def state_part(self, part: str) -> str:
        return f"named(state, {part!r})"

    @property
    def _fast(self) -> str:
        return ".fast" * self.maker.built.looks_ahead

    def _arrays(self, formulas: Iterable[str]) -> str:
        pairs = zip(formulas, map(self.format_of, self.tensors), strict=True)
        return self._tree(f"jnp.array({formula}, jnp.{dtype})" for formula, dtype in pairs)

    def _transformation(self) -> str:
        call = partial(self.maker.call, self.scenario.values)
        rate = self.maker.recipe.with_values(self.scenario.values).rate
        match self.scenario.practice:
            case "conditional":
                return f"under_cond({call()})"
            case "multi-steps":
                return f"optax.MultiSteps({call()}, 1)"
            case "inject-hyperparams":
                return f"optax.inject_hyperparams(lambda rate: {call(rate='rate')})({rate})"
            case "scheduled-rate":
                return call(rate=f"optax.constant_schedule({rate})")
        return call()

    def _tree(self, leaves: Iterable[str]) -> str:
        """The nested dict that has one of these expressions for each tensor."""
        from .._drivers.optax_driver import nested

        def written(node: Any) -> str:
            if not isinstance(node, dict):
                return listed[int(node)]
            return (
                "{" + ", ".join(f"{key!r}: {written(inner)}" for key, inner in node.items()) + "}"
            )

        listed: list[str] = list(leaves)
        return written(nested([tensor.path for tensor in self.tensors]))

    def _start(self) -> Iterator[str]:
        closure = self.maker.recipe.way.closure
        starts = (tensor.start_formula() or self._zeros(tensor) for tensor in self.tensors)
        yield f'jax.config.update("jax_enable_x64", {self.dtype == "float64"})'
        yield f"params = {self._arrays(starts)}"
        if self.maker.built.looks_ahead:
            yield "params = optax.LookaheadParams.init_synced(params)"
        yield f"optimizer = {self._transformation()}"
        yield "state = optimizer.init(params)"
        yield ""
        if not self.scenario.eager:
            yield "@jax.jit"
        yield f"def update(grads, state, params{', bowls' * bool(closure)}):"
        loss = [
            "def loss(points):",
            "    term = lambda p, b: jnp.sum((b[0] + b[1] * (p - b[2])) ** 2) / (2 * b[1])",
            f"    return sum(jax.tree.leaves(jax.tree.map(term, points{self._fast}, bowls)))",
            "",
        ]
        yield from indented(loss if closure else [])
        extra = _EXTRA_ARGUMENTS[closure]
        yield f"    updates, state = optimizer.update(grads, state, params{extra})"
        yield "    return optax.apply_updates(params, updates), state"
        yield ""

    def _event(self, event: Event) -> Iterator[str]:
        yield "# Save a checkpoint, and fill a new state from it."
        yield "saved = pickle.dumps(jax.tree.leaves(state))"
        yield "state = jax.tree.structure(optimizer.init(params)).unflatten(pickle.loads(saved))"

    def _step(self, link: Link) -> Iterator[str]:
        given, has_closure = list(self._given(link)), bool(self.maker.recipe.way.closure)
        yield f"grads = {self._arrays(self._gradient(*each) for each in given)}"
        if has_closure:
            yield f"bowls = {self._tree(f'({self._bowl(*each)})' for each in given)}"
            yield f"bowls = jax.tree.map(lambda term: jnp.array(term, jnp.{self.dtype}), bowls)"
        yield f"params, state = update(grads, state, params{', bowls' * has_closure})"
