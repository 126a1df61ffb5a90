"""optax transformations with one bug each, and their mended twins."""

import jax
import jax.numpy as jnp
import optax


def normalized(eps, lr):
    def scale(updates, params):
        return jax.tree.map(lambda g: g / (jnp.sqrt(jnp.sum(g * g)) + eps), updates)

    return optax.chain(optax.stateless(scale), optax.scale(-lr))


def guarded(lr=0.01):
    return normalized(1e-6, lr)


def unguarded(lr=0.01):
    return normalized(0.0, lr)


def warmup(lr=0.01):
    return optax.sgd(optax.linear_schedule(lr / 4, lr, 3))


def warmup_in_python(lr=0.01):
    """The count is traced once, so under jit the warm-up never ends."""
    count = 0

    def init(params):
        nonlocal count
        count = 0
        return optax.EmptyState()

    def update(updates, state, params=None):
        nonlocal count
        count += 1
        return jax.tree.map(lambda g: -lr * min(1, count / 4) * g, updates), state

    return optax.GradientTransformation(init, update)
