"""How else a training loop uses an optax transformation, where a scenario asks for it."""

from typing import Any

import jax
import jax.numpy as jnp
import optax


def under_cond(inner: Any) -> Any:
    """As in accumulating or skipping steps, where both branches must have the same types."""

    def update(grads: Any, state: Any, params: Any) -> Any:
        def stepped() -> Any:
            updates, later = inner.update(grads, state, params)
            # Whoever keeps whole arrays of state in float32 means the updates to be so too.
            if any(x.ndim and x.dtype == jnp.float32 for x in jax.tree.leaves(later)):
                updates = jax.tree.map(lambda move, p: move.astype(p.dtype), updates, params)
            return updates, later

        return jax.lax.cond(True, stepped, lambda: (jax.tree.map(jnp.zeros_like, params), state))

    return optax.GradientTransformation(inner.init, update)
