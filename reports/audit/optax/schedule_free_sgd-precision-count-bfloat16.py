"""A defect found by optgauntlet."""

# precision/count-bfloat16: On a 4×3 tensor in bfloat16, given 300 steps of random gradients, it
# should keep counting its steps, but `weight_sum` in its state sticks at 256.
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


def named(state, name):
    """The arrays of the state that have this name in their path."""
    leaves = jax.tree.leaves_with_path(state)
    paths = [jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in leaves]
    return [leaf for path, (_, leaf) in zip(paths, leaves) if f".{name}." in f".state.{path}."]


def scenario():
    i0 = np.arange(12, dtype=np.float64).reshape((4, 3))
    jax.config.update("jax_enable_x64", False)
    params = {'blocks': {'0': {'mlp': {'weight': jnp.array(0.1 * noise(0, 0, i0), jnp.bfloat16)}}}}
    optimizer = optax.contrib.schedule_free_sgd()
    state = optimizer.init(params)

    @jax.jit
    def update(grads, state, params):
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    for step in range(1, 301):
        grads = {'blocks': {'0': {'mlp': {'weight': jnp.array(noise(0, step, i0), jnp.bfloat16)}}}}
        params, state = update(grads, state, params)
    return max(float(count) for count in named(state, 'weight_sum') if count is not None)


def twin():
    i0 = np.arange(12, dtype=np.float64).reshape((4, 3))
    jax.config.update("jax_enable_x64", False)
    params = {'blocks': {'0': {'mlp': {'weight': jnp.array(0.1 * noise(0, 0, i0), jnp.float32)}}}}
    optimizer = optax.contrib.schedule_free_sgd()
    state = optimizer.init(params)

    @jax.jit
    def update(grads, state, params):
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    for step in range(1, 301):
        grads = {'blocks': {'0': {'mlp': {'weight': jnp.array(noise(0, step, i0), jnp.float32)}}}}
        params, state = update(grads, state, params)
    return max(float(count) for count in named(state, 'weight_sum') if count is not None)


try:
    count = scenario()
    print("its count of the steps:", count)
    failed = count == 256
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
