"""A user's own model as a network."""

import itertools
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import optgauntlet
from optgauntlet import InputError, Network
from optgauntlet._networks.loaded import LoadedNetwork

INPUTS = np.random.default_rng(0).standard_normal((20, 16, 4)).astype(np.float32)
ARRAYS = [(x, np.sin(x[:, :1] - x[:, 1:2])) for x in INPUTS]
TENSORS = [tuple(map(torch.from_numpy, batch)) for batch in ARRAYS]
BRIEF = {"rates": [1e-5, 0.03], "seeds": 1}
SHOCKS = {"pool": "networks", "budget": 20, "max_steps": 20}


def perceptron():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))


def squared_error(model, batch):
    return (model(batch[0]) - batch[1]).square().mean()


def jax_parameters(key):
    first, second = jax.random.split(key)
    return {
        "hidden": {"weight": jax.random.normal(first, (4, 8)) / 2, "bias": jnp.zeros(8)},
        "head": jax.random.normal(second, (8, 1)) / 3,
    }


def jax_loss(params, batch):
    hidden = jnp.tanh(batch[0] @ params["hidden"]["weight"] + params["hidden"]["bias"])
    return jnp.mean((hidden @ params["head"] - batch[1]) ** 2)


IN_TORCH = Network(perceptron, squared_error, TENSORS, steps=60)
IN_JAX = Network(jax_parameters, jax_loss, ARRAYS, steps=60, name="in_jax")


@pytest.mark.parametrize("optimizer", ["adam", "torch.optim.Adam", "optax.adam:lr=0.01"])
def test_any_optimizer_trains_any_network(optimizer, capsys):
    trained = optgauntlet.train(optimizer, network=[IN_TORCH, IN_JAX], **BRIEF)
    assert trained["best_lr"] == 0.03
    assert [network["name"] for network in trained["networks"]] == ["model", "in_jax"]
    for slow, good in (network["rates"] for network in trained["networks"]):
        assert good["loss"] < slow["loss"] / 2
    assert capsys.readouterr().err.count("will take about") == 2


@pytest.mark.parametrize("network", [IN_TORCH, IN_JAX], ids=str)
def test_a_counterexample_on_a_network_replays_only_with_that_network(network):
    attack = optgauntlet.attack("momentum:lr=0.05", network=network, find="divergence", **SHOCKS)
    file = attack.counterexample.save("found.json")
    assert optgauntlet.replay(attack.counterexample)["failed"]
    assert optgauntlet.replay(file, network=network)["failed"]
    with pytest.raises(InputError, match="--network"):
        optgauntlet.replay(file)


def test_the_command_imports_a_network():
    Path("mine.py").write_text(
        "import optgauntlet, torch\n"
        "net = optgauntlet.Network(lambda: torch.nn.Linear(2, 1), "
        "lambda model, x: model(x).square().mean(), [torch.eye(2)] * 3, steps=20, name='tiny')"
    )
    command = ["-m", "optgauntlet", "train", "sgd", "--network=mine.net", "--seeds=1", "--json"]
    ran = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert json.loads(ran.stdout)["networks"][0]["name"] == "tiny"
    assert "will take about" in ran.stderr


def test_a_network_on_an_iterator_goes_to_an_executor():
    network = Network(perceptron, squared_error, itertools.cycle(TENSORS), steps=10)
    brief = {"pool": "mild", "suite": "tiny", "budget": 10, "no_repairs": True, "no_check": True}
    with ThreadPoolExecutor(1) as executor:
        made = optgauntlet.certify("sgd", network=network, executor=executor, **brief)
    assert [each["name"] for each in made["training"]["networks"]] == ["model"]
    assert f"Try lr={made['training']['best_lr']:g}." in repr(made)
    assert "that you use with AdamW" not in repr(made)


def frozen():
    return perceptron().requires_grad_(False)


@pytest.mark.parametrize(
    ("model", "loss", "batches", "message"),
    [
        (perceptron, lambda *given: squared_error(*given) * np.nan, TENSORS, "NaN from the start"),
        (jax_parameters, lambda *given: jax_loss(*given) * np.nan, ARRAYS, "NaN from the start"),
        (frozen, squared_error, TENSORS, "no trainable parameters"),
        ({"count": np.arange(3)}, jax_loss, ARRAYS, "no trainable parameters"),
        (perceptron, squared_error, iter(TENSORS), "ran out of batches after 20 of its 500"),
        (perceptron, squared_error, [], "no batches"),
        (perceptron, lambda model, batch: model(batch[0]), TENSORS, r"scalar.*\[16, 1\]"),
        (jax_parameters, lambda params, batch: params["head"], ARRAYS, r"scalar.*\[8, 1\]"),
        (perceptron, lambda _, batch: squared_error(perceptron(), batch), TENSORS, "must use the"),
        (lambda: nn.Linear(4, 1, dtype=torch.cfloat), squared_error, TENSORS, "complex64 param"),
        (perceptron, lambda model, batch: batch[2], TENSORS, "raised IndexError"),
    ],
)
def test_a_model_that_cannot_be_trained_gets_a_message_that_says_why(model, loss, batches, message):
    with pytest.raises(InputError, match=message):
        optgauntlet.train("adam", network=Network(model, loss, batches), **BRIEF)


def test_names_must_tell_networks_apart():
    for name in ["classifier", "least_squares", "autoencoder", "transformer", "a:b", ""]:
        with pytest.raises(InputError, match="name"):
            Network(perceptron, squared_error, TENSORS, name=name)
    with pytest.raises(InputError, match="two networks are called `model`"):
        optgauntlet.train("adam", network=[IN_TORCH, Network(perceptron, squared_error, TENSORS)])


def test_a_loss_that_raises_after_a_blow_up_counts_as_nan():
    def checked(model, batch):
        assert all(p.abs().max() < 100 for p in model.parameters())
        return squared_error(model, batch)

    network = Network(perceptron, checked, TENSORS, steps=30)
    assert optgauntlet.train("sgd", network=network, rates=[0.1, 1e3], seeds=1)["best_lr"] == 0.1


def noisy():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1))


def test_the_held_out_loss_does_not_disturb_a_run():
    class Counting(nn.Sequential):
        def __init__(self):
            super().__init__(*noisy())
            self.calls = 0
            self.register_buffer("seen", torch.zeros(()))

        def forward(self, x):
            self.calls += 1
            self.seen += x.mean()
            return super().forward(x) / self.calls + self.seen

    network = LoadedNetwork(Network(Counting, squared_error, TENSORS))
    judged, left_alone = network.make(2**64 - 1), network.make(2**64 - 1)
    x = judged.start
    assert np.array_equal(x, left_alone.start)
    assert not np.array_equal(x, network.make(1).start)
    for step in range(3):
        assert network.held_out_loss_of(judged, x) == network.held_out_loss_of(judged, x)
        first, second = (network.gradient_of(model, x, step) for model in (judged, left_alone))
        assert first.loss == second.loss
    # A control takes over the buffers and counters too.
    assert network.held_out_loss_of(judged.copy(), x) == network.held_out_loss_of(judged, x)
    assert network.held_out_loss_of(judged.another(), x) != network.held_out_loss_of(judged, x)


def test_a_control_of_sgd_ends_where_its_chain_does():
    network = Network(noisy, squared_error, TENSORS, steps=20)
    links = [{"test": "network/model", "steps": 30}, {"test": "network/model"}]
    Path("chain.json").write_text(json.dumps({"optimizer": "sgd:lr=0.05", "links": links}))
    replay = optgauntlet.replay("chain.json", network=network)
    assert replay["score"] == replay["control_score"]


def test_a_lazy_model_is_trained_and_stays_lazy():
    model = nn.Sequential(nn.LazyLinear(8), nn.LazyBatchNorm1d(), nn.Linear(8, 1))
    trained = optgauntlet.train(
        "adam", network=Network(model, squared_error, TENSORS, steps=30), **BRIEF
    )
    assert trained["networks"][0]["shapes"][0] == [8, 4]
    assert model[0].has_uninitialized_params()


def test_a_loss_may_change_its_batch():
    def changing(model, batch):
        return (model(batch["x"].mul_(2)) - batch.pop("y")).square().mean()

    batches = [{"x": x / 2, "y": y} for x, y in TENSORS]
    network = Network(perceptron, changing, batches, steps=60)
    ours, pure = (optgauntlet.train("adam", network=n, **BRIEF) for n in (network, IN_TORCH))
    assert ours["networks"] == pure["networks"]


def test_batches_in_shared_memory_are_not_kept_there():
    """A DataLoader's workers send such batches, each of which holds a file open."""
    sent = ([tensor.clone().share_memory_() for tensor in batch] for batch in TENSORS)
    batches = Network(perceptron, squared_error, sent, steps=4)._gathered()
    assert not any(tensor.is_shared() for batch in batches.training for tensor in batch)


def test_held_out_examples_are_never_trained_on():
    loader = DataLoader(TensorDataset(torch.arange(100)), batch_size=5, shuffle=True)
    batches = Network(perceptron, squared_error, loader)._gathered()
    training, held_out = (
        {int(example) for (batch,) in each for example in batch}
        for each in (batches.training, batches.held_out)
    )
    assert (len(training), len(held_out), len(training | held_out)) == (80, 20, 100)


@pytest.mark.parametrize("optimizer", ["adam", "torch.optim.Adam"])
@pytest.mark.parametrize("use", ["whole", "as a backbone", "for its memory"])
def test_the_caller_is_left_as_it_was(use, optimizer):
    def make():
        if use == "for its memory":
            made = noisy()
            made.load_state_dict(model.state_dict(), assign=True)
            return made
        return model if use == "whole" else nn.Sequential(model, nn.Linear(1, 1))

    def observed():
        held = [tensor.tolist() for tensor in model.state_dict().values()]
        draws = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        assert all(parameter.grad is None for parameter in model.parameters())
        return held, model.training, draws, torch.get_num_threads()

    torch.manual_seed(0)
    model, threads = noisy().eval(), torch.get_num_threads()
    loader = DataLoader(TensorDataset(*TENSORS[0]), batch_size=4, shuffle=True)
    network = Network(make, squared_error, loader, held_out=loader, steps=20)
    torch.set_num_threads(2)
    try:
        before = observed()
        optgauntlet.train(optimizer, network=network, **BRIEF)
        assert observed() == before
    finally:
        torch.set_num_threads(threads)


def test_a_script_reproduces_what_an_attack_found():
    network = Network(lambda: nn.Linear(4, 1), squared_error, TENSORS, steps=60)
    options = {"network": network, "find": "spike", **SHOCKS}
    attack = optgauntlet.attack("torch.optim.SGD:lr=0.05,momentum=0.9", **options)
    scope = {"__name__": "script"}
    exec(attack.counterexample.save("bug.py").read_text(), scope)
    assert scope["failed"]
    assert scope["result"]["score"] == pytest.approx(attack["counterexample"]["score"])
