"""`Network` against the loop that a user would write, on the same batches and initial weights."""

import itertools
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

import optgauntlet
from optgauntlet._scripts.networks import Phase, named, run_key

STEPS, RATE = 20, 0.02
INPUTS = np.random.default_rng(0).standard_normal((10, 16, 4)).astype(np.float32)
ARRAYS = [(x, np.sin(x[:, :1] - x[:, 1:2])) for x in INPUTS]
TENSORS = [tuple(map(torch.from_numpy, batch)) for batch in ARRAYS]
TRAINING = 8

RUN = run_key(seed=0, run=0)
START_SEED = int(named(RUN, "start"))
# A run is ten stretches, each with a stream of batches of its own.
STEP_SEEDS = [
    Phase().seed(RUN, stream, step)
    for stream, step in itertools.product(range(10), range(STEPS // 10))
]


def by_network(optimizer, make_model, loss, batches):
    network = optgauntlet.Network(
        make_model, loss, batches[:TRAINING], held_out=batches[TRAINING:], steps=STEPS
    )
    (trained,) = optgauntlet.train(optimizer, network=network, rates=[RATE], seeds=1)["networks"]
    return trained["loss"]


def by_torch_loop(make_optimizer, make_model, loss, keeps_modes=False):
    torch.manual_seed(START_SEED)
    model = make_model()
    if not keeps_modes:
        model.train()
    optimizer = make_optimizer(model, RATE)
    for seed in STEP_SEEDS:

        def closure(seed=seed):
            torch.manual_seed(seed)
            model.zero_grad()
            value = loss(model, TENSORS[seed % TRAINING])
            value.backward()
            return value

        optimizer.step(closure)
    model.eval()
    return np.mean([loss(model, batch).item() for batch in TENSORS[TRAINING:]])


def squared_error(model, batch):
    return (model(batch[0]) - batch[1]).square().mean()


def around(*middle, first=None):
    return nn.Sequential(first or nn.Linear(4, 8), *middle, nn.Tanh(), nn.Linear(8, 1))


def batch_norm():
    # A bias before batch norm has a gradient of rounding errors, which Adam would blow up.
    return around(nn.BatchNorm1d(8), first=nn.Linear(4, 8, bias=False))


def frozen_by_eval():
    model = batch_norm()
    model[1].eval().requires_grad_(False)
    return model


class FrozenByTrain(nn.Sequential):
    def __init__(self):
        super().__init__(*batch_norm())

    def train(self, mode=True):
        super().train(mode)
        self[1].eval()
        return self


def hooked():
    def prune(weight):
        weight.grad[:, 4:] = 0

    model = around()
    model[0].weight.register_hook(lambda gradient: gradient.clamp(min=0))
    model[2].weight.register_post_accumulate_grad_hook(prune)
    model[0].register_forward_hook(lambda _, inputs, output: 2 * output)
    return model


def hooked_on_itself():
    model = around()
    model[1].register_forward_hook(lambda _, inputs, output: setattr(model, "hidden", output))
    return model


def with_hidden_penalty(model, batch):
    return squared_error(model, batch) + model.hidden.abs().mean()


class UnusedHead(nn.Module):
    """Its spare head only judges, so any weight decay on it would show."""

    def __init__(self):
        super().__init__()
        self.body, self.spare = around(), nn.Linear(4, 1)

    def forward(self, x):
        return self.body(x) + (0 if self.training else self.spare(x))


def tied():
    model = around(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))
    model[3].weight = model[1].weight
    return model


class TiedByView(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 8), nn.Linear(4, 1))
        self.decoder = self[0].weight.t()

    def forward(self, x):
        return self[1](self[0](x).tanh() @ self.decoder.t())


def checkpointed(reentrant):
    def loss(model, batch):
        hidden = checkpoint(model[1:-1], model[0](batch[0]), use_reentrant=reentrant)
        return (model[-1](hidden) - batch[1]).square().mean()

    return lambda: around(nn.Linear(8, 8), nn.Dropout(0.2)), loss


class Embedded(nn.Sequential):
    def __init__(self, **options):
        super().__init__(nn.Embedding(12, 2, **options), nn.Flatten(), nn.Linear(8, 1))

    def forward(self, x):
        return super().forward((2 * x + 6).clamp(0, 11).long())


class Recurrent(nn.Sequential):
    def __init__(self):
        super().__init__(nn.GRU(4, 8), nn.Linear(8, 1))

    def forward(self, x):
        return self[1](self[0](x)[0])


class MixedFormats(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 8), nn.Linear(8, 1).double())

    def forward(self, x):
        return self[1](self[0](x).tanh().double())


def shared(make_model):
    """One module for every call, but for the plain loop, which may ruin a module of its own."""

    def seeded():
        with torch.random.fork_rng():
            torch.manual_seed(1)
            return make_model()

    seeded.module = seeded()
    return seeded


def weight_norm():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return around(first=nn.utils.weight_norm(nn.Linear(4, 8)))


MODELS = {
    "dropout": lambda: around(nn.Dropout(0.3)),
    "batch norm": batch_norm,
    "batch norm, loaded in eval mode": lambda: batch_norm().eval(),
    "batch norm, frozen by eval()": frozen_by_eval,
    "batch norm, frozen in train()": FrozenByTrain,
    "spectral norm": lambda: around(parametrizations.spectral_norm(nn.Linear(8, 8))),
    "weight norm": lambda: around(parametrizations.weight_norm(nn.Linear(8, 8))),
    "weight norm by hooks": weight_norm,
    "hooks": hooked,
    "a hook that refers to its model": (hooked_on_itself, with_hidden_penalty),
    "unused head": UnusedHead,
    "tied weights": tied,
    "activation checkpoint": checkpointed(False),
    "reentrant checkpoint": checkpointed(True),
    "an embedding that limits its own norm": lambda: Embedded(max_norm=1.0),
    "recurrent": Recurrent,
    "mixed formats": MixedFormats,
    "lazy layers": lambda: around(nn.LazyBatchNorm1d(), first=nn.LazyLinear(8, bias=False)),
    "one module with hooks": shared(hooked),
    "one module with weight norm": shared(weight_norm),
    "one module with a view": shared(TiedByView),
}


def adamw(model, lr=1e-3):
    return torch.optim.AdamW(model.parameters(), lr, weight_decay=0.5)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "optimizer",
    [
        "adamw:weight_decay=0.5",
        "torch.optim.AdamW:weight_decay=0.5",
    ],
)
def test_a_torch_model_trains_as_in_a_plain_loop(name, optimizer):
    make_model, loss = (
        MODELS[name] if isinstance(MODELS[name], tuple) else (MODELS[name], squared_error)
    )

    def materialised():
        model = make_model()
        if name == "lazy layers":
            model.eval()(TENSORS[0][0])
        return model

    expected = by_torch_loop(adamw, materialised, loss, keeps_modes=make_model is frozen_by_eval)
    given = getattr(make_model, "module", make_model)
    assert by_network(optimizer, given, loss, TENSORS) == pytest.approx(expected, rel=1e-5)


def routed_by_name(model, lr=1e-3):
    named = dict(model.named_parameters())
    head = [named.pop(name) for name in list(named) if name.startswith("3.")]
    weights = [p for name, p in named.items() if name.endswith("weight")]
    return torch.optim.SGD([{"params": head, "lr": 5 * lr}, {"params": weights}], lr, momentum=0.9)


def sparse_adagrad(model, lr=1e-3):
    return torch.optim.Adagrad(model.parameters(), lr)


def lbfgs(model, lr=1.0):
    return torch.optim.LBFGS(model.parameters(), lr, max_iter=2)


@pytest.mark.parametrize(
    ("optimizer", "make_model"),
    [
        (routed_by_name, batch_norm),
        (sparse_adagrad, lambda: Embedded(sparse=True)),
        (lbfgs, batch_norm),
    ],
)
def test_a_torch_optimizer_is_built_on_the_model_itself(optimizer, make_model):
    expected = by_torch_loop(optimizer, make_model, squared_error)
    got = by_network(optimizer, make_model, squared_error, TENSORS)
    assert got == pytest.approx(expected, rel=1e-5)


def nested(key):
    first, second = jax.random.split(key)
    hidden = {"kernel": jax.random.normal(first, (4, 8)) / 2, "bias": jnp.full(8, 0.1)}
    return {"backbone": {"dense": hidden}, "head": {"kernel": jax.random.normal(second, (8, 1))}}


def jax_loss(params, batch):
    dense = params["backbone"]["dense"]
    hidden = jnp.tanh(batch[0] @ dense["kernel"] + dense["bias"])
    return jnp.mean((hidden @ params["head"]["kernel"] - batch[1]) ** 2)


def clipped_adam(learning_rate=1e-3):
    return optax.chain(optax.clip_by_global_norm(0.5), optax.adam(learning_rate))


def decay_on_kernels(learning_rate=1e-3):
    def is_kernel(params):
        return jax.tree.map_with_path(lambda path, _: path[-1].key == "kernel", params)

    return optax.adamw(learning_rate, weight_decay=0.5, mask=is_kernel)


def frozen_backbone(learning_rate=1e-3):
    parts = {"frozen": optax.set_to_zero(), "trained": optax.sgd(learning_rate, 0.9)}
    return optax.multi_transform(parts, {"backbone": "frozen", "head": "trained"})


@pytest.mark.parametrize(
    "make",
    [
        clipped_adam,
        decay_on_kernels,
        frozen_backbone,
    ],
)
def test_optax_trains_nested_dicts_as_in_a_plain_loop(make):
    params, optimizer = nested(jax.random.key(START_SEED % 2**31)), make(RATE)
    state = optimizer.init(params)
    for seed in STEP_SEEDS:
        gradient = jax.grad(jax_loss)(params, ARRAYS[seed % TRAINING])
        updates, state = optimizer.update(gradient, state, params)
        params = optax.apply_updates(params, updates)
    expected = np.mean([jax_loss(params, batch) for batch in ARRAYS[TRAINING:]])
    assert by_network(make, nested, jax_loss, ARRAYS) == pytest.approx(expected, rel=1e-5)
