"""A defect found by optgauntlet."""

# runs/bfloat16+mixed-formats: On a 4×3 tensor in bfloat16 and a 4×3 tensor, given 1 step of random
# gradients, it should run and stay finite, but at step 1 it raises TypeError: primal and tangent
# arguments to jax.jvp do not match; dtypes must be equal, or in case of int/bool primal dtype the
# tangent dtype must be float0.Got primal dtype float32 and so expected tan (at
# optax/contrib/_sophia.py:78: hvp = jax.jvp(jax.grad(obj_fn), (params,), (random_signs,))[1]).
# Seen with optax 0.2.9, jax 0.10.2.

from __future__ import annotations
import jax
import jax.numpy as jnp
import numpy as np
import optax
import traceback


def sophia(lr: float = 1e-3, b1: float = 0.965, b2: float = 0.99) -> Any:
    def bowl(params: Any) -> Any:
        return sum((leaf**2).sum() for leaf in jax.tree.leaves(params)) / 2

    inner = optax.contrib.sophia(lr, b1, b2)
    return optax.GradientTransformation(
        inner.init, lambda grads, state, params: inner.update(grads, state, params, obj_fn=bowl)
    )


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return np.sin(k * k)


def flat(p):
    return np.array(p, np.float64).ravel()


def scenario():
    i0 = np.arange(12, dtype=np.float64).reshape((4, 3))
    i1 = np.arange(12, dtype=np.float64).reshape((4, 3))
    jax.config.update("jax_enable_x64", False)
    params = {'blocks': {'0': {'mlp': {'weight': jnp.array(0.1 * noise(0, 0, i0), jnp.bfloat16)}}, '1': {'mlp': {'weight': jnp.array(0.1 * noise(1, 0, i1), jnp.float32)}}}}
    optimizer = sophia()
    state = optimizer.init(params)

    @jax.jit
    def update(grads, state, params):
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    for step in range(1, 2):
        grads = {'blocks': {'0': {'mlp': {'weight': jnp.array(noise(0, step, i0), jnp.bfloat16)}}, '1': {'mlp': {'weight': jnp.array(noise(1, step, i1), jnp.float32)}}}}
        params, state = update(grads, state, params)
    ends = [flat(params['blocks']['0']['mlp']['weight']), flat(params['blocks']['1']['mlp']['weight'])]
    print("parameters:", *ends)
    return all(np.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
