"""Drives `optax.lookahead`, which needs two sets of parameters, as any other transformation."""

from typing import Any

import jax
import optax


def holds(state: object, kind: type) -> bool:
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, kind))
    return any(isinstance(node, kind) for node in nodes)


def looks_ahead(transformation: Any, params: Any) -> bool:
    try:
        state = jax.eval_shape(transformation.init, optax.LookaheadParams.init_synced(params))
    except Exception:  # Others need not accept such parameters.
        return False
    return holds(state, optax.LookaheadState)


def on_fast_weights(lookahead: Any) -> Any:
    """The transformation that steps the fast weights, and keeps the slow ones in its state."""

    def init(params: Any) -> Any:
        return {"slow": params, "inner": lookahead.init(optax.LookaheadParams.init_synced(params))}

    def update(grads: Any, state: Any, params: Any, **extra: Any) -> Any:
        both = optax.LookaheadParams(fast=params, slow=state["slow"])
        updates, inner = lookahead.update(grads, state["inner"], both, **extra)
        return updates.fast, {"slow": optax.apply_updates(both.slow, updates.slow), "inner": inner}

    return optax.GradientTransformationExtraArgs(init, update)
