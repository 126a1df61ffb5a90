"""A defect found by optgauntlet."""

# runs/zero-gradient: On a 4×3 tensor, given 1 step of zero gradients, it should run and stay
# finite, but at step 1 the parameter turns NaN, and `estim_lr` in its state is NaN.
# Seen with optax 0.2.9, jax 0.10.2.

import jax
import jax.numpy as jnp
import numpy as np
import optax
import optax.contrib
import traceback


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return np.sin(k * k)


def flat(p):
    return np.array(p, np.float64).ravel()


def scenario():
    i0 = np.arange(12, dtype=np.float64).reshape((4, 3))
    jax.config.update("jax_enable_x64", False)
    params = {'blocks': {'0': {'mlp': {'weight': jnp.array(0.1 * noise(0, 0, i0), jnp.float32)}}}}
    optimizer = optax.contrib.prodigy()
    state = optimizer.init(params)

    @jax.jit
    def update(grads, state, params):
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    for step in range(1, 2):
        grads = {'blocks': {'0': {'mlp': {'weight': jnp.array(np.zeros((4, 3)), jnp.float32)}}}}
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
