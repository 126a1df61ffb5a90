"""A defect found by optgauntlet."""

# runs/empty: On a 0×3 tensor, given 1 step of random gradients, it should run and stay finite, but
# at step 1 it raises ValueError: zero-size array to reduction operation max which has no identity
# (at optax/_src/transform.py:1244: return jnp.max(g, axis=other_axes(i, g.ndim))).
# Seen with optax 0.2.9, jax 0.10.2.

import jax
import jax.numpy as jnp
import numpy as np
import optax
import traceback


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return np.sin(k * k)


def flat(p):
    return np.array(p, np.float64).ravel()


def scenario():
    i0 = np.arange(0, dtype=np.float64).reshape((0, 3))
    jax.config.update("jax_enable_x64", False)
    params = {'blocks': {'0': {'mlp': {'weight': jnp.array(0.1 * noise(1, 0, i0), jnp.float32)}}}}
    optimizer = optax.sm3(learning_rate=0.001)
    state = optimizer.init(params)

    @jax.jit
    def update(grads, state, params):
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    for step in range(1, 2):
        grads = {'blocks': {'0': {'mlp': {'weight': jnp.array(noise(1, step, i0), jnp.float32)}}}}
        params, state = update(grads, state, params)
    ends = [flat(params['blocks']['0']['mlp']['weight'])]
    print("parameters:", *ends)
    return all(np.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
