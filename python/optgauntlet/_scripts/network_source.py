"""The part of an exported script that gives a network's start, gradients and held-out loss."""

import base64
import lzma
import sys

from .. import _native, _pickling
from .._networks.network import Network
from . import networks

# Of a user's pickled network, beyond which the script leaves a blank.
_MOST_BYTES = 5_000_000

_BUILT_IN = """DATA = {data}
{precision}network = {kind}(lzma.decompress(base64.b85decode(DATA)), {framework})
{precision_of_block}START = np.concatenate(list(network.start(RUN).values()), None)
SIZES = {{name: math.prod(shape) for name, shape in network.shapes.items()}}


def tensors_at(x):
    pieces = zip(network.shapes.items(), np.split(x, np.cumsum(list(SIZES.values()))))
    return {{name: {array}(piece.reshape(shape)) for (name, shape), piece in pieces}}
"""

_IN_TORCH = """

def loss_and_gradient(x, phase, stream, step):
    tensors = {name: tensor.requires_grad_() for name, tensor in tensors_at(x).items()}
    with torch.enable_grad():
        loss = network.loss(tensors, phase.draw(network, RUN, stream, step))
    return loss.item(), np.concatenate(torch.autograd.grad(loss, list(tensors.values())), None)


def held_out_loss(x):
    return network.held_out_loss(tensors_at(x)).item()
"""

_IN_JAX = """
COMPILED_LOSS = jax.jit(jax.value_and_grad(network.loss))


def loss_and_gradient(x, phase, stream, step):
    with jax.enable_x64(True):
        loss, gradients = COMPILED_LOSS(tensors_at(x), phase.draw(network, RUN, stream, step))
    return float(loss), np.concatenate([gradients[name] for name in SIZES], None)


def held_out_loss(x):
    with jax.enable_x64(True):
        return float(network.held_out_loss(tensors_at(x)))
"""


def built_in(name: str, in_jax: bool) -> tuple[set[str], str]:
    """The imports and the code. The network computes in float64, as most of the engine's do."""
    kind = networks.NETWORKS[name]
    precision = "with jax.enable_x64(True):\n    " * in_jax
    code = _BUILT_IN.format(
        data=_literal(_native.network_data(kind.file)),
        kind=kind.__name__,
        precision=precision,
        precision_of_block="    " * in_jax,
        framework="jnp, jax.nn, jnp.float64"
        if in_jax
        else "torch, torch.nn.functional, torch.float64",
        array="jnp.asarray" if in_jax else "torch.tensor",
    )
    imports = {"import base64", "import lzma", "import jax" if in_jax else "import torch"}
    return imports, code + (_IN_JAX if in_jax else _IN_TORCH)


def own(network: Network, path: str | None) -> tuple[set[str], str]:
    """The imports, and an expression for a user's network."""
    if path := path or _import_path(network):
        return {f"import {path.rpartition('.')[0]}"}, path
    if (pickled := _pickled(network)) is None:
        return set(), "your_network_here"
    imports = {"import base64", "import lzma", "import pickle"}
    return imports, f"pickle.loads(lzma.decompress(base64.b85decode({_literal(pickled)})))"


def _literal(data: bytes) -> str:
    return f'"{base64.b85encode(lzma.compress(data)).decode()}"'


def _import_path(network: Network) -> str | None:
    """A module that defines the loss or the model often holds the network too."""
    for function in (network.loss, network.make_model):
        module = str(getattr(function, "__module__", None))
        if module != "__main__" and module in sys.modules:
            for name, value in vars(sys.modules[module]).items():
                if value is network:
                    return f"{module}.{name}"
    return None


def _pickled(network: Network) -> bytes | None:
    try:
        pickled: bytes = _pickling.dumps(network)
    except Exception:
        return None
    return pickled if len(pickled) <= _MOST_BYTES else None
