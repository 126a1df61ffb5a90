"""Prints the `spike` margins of a dozen setups on `language_model` and on a model of another build.

That one has two wide blocks with layer norms, biases, rotary positions, GELUs and a tied head.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from kept_margins import margins_of, spelt
from make_network_fixtures import DATA
from paper_findings import print_table
from prediction import correlation

import optgauntlet

SETUPS = [
    "sgd",
    "momentum",
    "adagrad",
    "adadelta",
    "rmsprop",
    "adam",
    "adam:beta2=0.99",
    "adamw:beta2=0.95",
    "adamax",
    "amsgrad",
    "lion",
    "adam:clip=1",
]
AGREEMENT = 3.2
BLOCKS, WIDTH, HEADS, CONTEXT, BATCH = 2, 48, 4, 16, 8
SIGNS, TOKENS = np.unique(np.fromfile(DATA / "text.txt", np.uint8), return_inverse=True)


def make_model(key: jax.Array) -> dict[str, Any]:
    keys = iter(jax.random.split(key, 1 + 4 * BLOCKS))

    def normal(*shape: int) -> jax.Array:
        return 0.02 * jax.random.normal(next(keys), shape)

    def dense(inputs: int, outputs: int) -> dict[str, jax.Array]:
        return {"weight": normal(inputs, outputs), "bias": jnp.zeros(outputs)}

    def norm() -> dict[str, jax.Array]:
        return {"weight": jnp.ones(WIDTH), "bias": jnp.zeros(WIDTH)}

    def block() -> dict[str, Any]:
        return {
            "norms": [norm(), norm()],
            "inputs": dense(WIDTH, 3 * WIDTH),
            "outputs": dense(WIDTH, WIDTH),
            "up": dense(WIDTH, 4 * WIDTH),
            "down": dense(4 * WIDTH, WIDTH),
        }

    blocks = [block() for _ in range(BLOCKS)]
    return {"embed": normal(len(SIGNS), WIDTH), "blocks": blocks, "norm": norm()}


def affine(layer: Any, x: Any) -> Any:
    return x @ layer["weight"] + layer["bias"]


def normed(layer: Any, x: Any) -> Any:
    return jax.nn.standardize(x) * layer["weight"] + layer["bias"]


def rotated(x: Any) -> Any:
    first, second = jnp.split(x, 2, -1)
    speeds = np.geomspace(1, 1e-2, first.shape[-1])
    angles = np.arange(CONTEXT)[:, None, None] * speeds
    cos, sin = np.cos(angles), np.sin(angles)
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], -1)


def loss(model: Any, passages: Any) -> Any:
    x = model["embed"][passages[:, :-1]]
    for block in model["blocks"]:
        inputs = affine(block["inputs"], normed(block["norms"][0], x))
        query, key, value = jnp.split(inputs.reshape(len(x), CONTEXT, 3 * HEADS, -1), 3, 2)
        mixed = jax.nn.dot_product_attention(rotated(query), rotated(key), value, is_causal=True)
        x += affine(block["outputs"], mixed.reshape(x.shape))
        x += affine(block["down"], jax.nn.gelu(affine(block["up"], normed(block["norms"][1], x))))
    odds = jax.nn.log_softmax(normed(model["norm"], x) @ model["embed"].T)
    return -jnp.take_along_axis(odds, passages[:, 1:, None], -1).mean()


def other_model() -> optgauntlet.Network:
    draws, passages = np.random.default_rng(0), np.lib.stride_tricks.sliding_window_view
    training, held_out = np.split(TOKENS, [len(TOKENS) * 9 // 10])
    return optgauntlet.Network(
        make_model,
        loss,
        list(draws.choice(passages(training, CONTEXT + 1), (4000, BATCH))),
        held_out=list(draws.choice(passages(held_out, CONTEXT + 1), (16, BATCH))),
        steps=400,
    )


def main() -> None:
    networks = {"built-in": "language_model", "other": other_model()}
    margins = [
        [
            margins_of(setup, f"spike-{name}/{setup}", stress="spike", network=network)["margins"]
            for name, network in networks.items()
        ]
        for setup in SETUPS
    ]
    spikes = [[each["spike"] for each in pair] for pair in margins]
    rows = [[f"`{setup}`", *map(spelt, pair)] for setup, pair in zip(SETUPS, spikes, strict=True)]
    size = sum(leaf.size for leaf in jax.tree.leaves(make_model(jax.random.key(0))))
    print_table(["setup", "`language_model`", f"the other, of {size:,} parameters"], rows)
    ours, theirs = np.log([[margin["dose"] for margin in pair] for pair in spikes]).T
    agreeing = np.sum(abs(ours - theirs) <= np.log(AGREEMENT))
    print(f"Within a factor of {AGREEMENT}: {agreeing} of {len(SETUPS)}")
    print(f"Rank correlation: {correlation(ours, theirs):.2f}")


if __name__ == "__main__":
    main()
