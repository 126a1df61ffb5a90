"""Values and transformations as users write them."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import torch
from test_scripts import executed, exported, relay

import optgauntlet
from optgauntlet import Setup
from optgauntlet._commands.call import operand
from optgauntlet._subject.subject import Subject

CHAIN = relay(("abs", 7), ("quad_bowl", 100))
KEY = jax.random.key(3)


def noisy(key):
    return optax.chain(optax.add_noise(0.01, 0.55, key=key), optax.sgd(0.05))


def looking_ahead(lr=0.05):
    return optax.lookahead(optax.sgd(lr), sync_period=2, slow_step_size=0.5)


@pytest.mark.parametrize(
    "optimizer",
    [
        noisy(KEY),
        Setup(noisy, values={"key": KEY}),
        looking_ahead,
        optax.chain(optax.clip(1.0), looking_ahead()),
    ],
)
def test_typed_keys_and_lookahead_run_and_export(optimizer):
    script, replay = exported(CHAIN, optimizer)
    scope = executed(script)
    assert -scope["loss"] / 0.25 == pytest.approx(replay["score"], rel=1e-4)


def test_a_typed_key_draws_what_its_seed_does():
    scores = [exported(CHAIN, noisy(key))[1]["score"] for key in (KEY, 3)]
    assert scores[0] == scores[1]


def test_lookahead_goes_halfway_back_at_each_synchronisation():
    batch, x = Subject(Setup(looking_ahead, values={"lr": 1.0})).batch(1, 3), np.zeros((1, 3))
    path = [(x := batch.step(x, np.ones((1, 3)), None))[0, 2] for _ in range(4)]
    assert path == [-1, -1, -2, -2]


@pytest.mark.parametrize("number", [np.float32, np.float64, np.float16, np.array, jnp.float32])
def test_a_scalar_of_an_array_library_is_its_number(number):
    values = {"lr": number(0.125), "betas": (number(0.5), 0.75), "amsgrad": np.True_}
    name = operand(torch.optim.Adam, {"values": values}).name
    assert name == "torch.optim.Adam:lr=0.125,betas=(0.5,0.75),amsgrad=true"
    assert operand("adam", {"values": {"lr": number(0.125)}}) == "adam:lr=0.125"


@pytest.mark.parametrize("optimizer", ["sgd", torch.optim.SGD])
def test_an_array_of_rates_is_swept(optimizer):
    brief = {"suite": "tiny", "runs": 1, "steps": 2, "threads": 1, "out": "rows"}
    rates = np.array([0.125, 0.25], np.float32)
    assert optgauntlet.bench(optimizer, values={"lr": rates}, **brief)["computed"] > 0
    assert optgauntlet.bench(optimizer, values={"lr": [0.125, 0.25]}, **brief)["computed"] == 0


@pytest.mark.parametrize(
    "optimizer", [torch.optim.Rprop, lambda params, **values: torch.optim.Rprop(params, **values)]
)
def test_torchs_rprop_takes_the_built_in_names_too(optimizer):
    values = {"eta_minus": 0.4, "eta2": 1.5, "min_step": 0.001, "max_step": 0.2}
    keywords = Subject(Setup(optimizer, values=values)).recipe.keywords
    assert keywords == {"etas": (0.4, 1.5), "step_sizes": (0.001, 0.2)}
