"""The part of an exported script that gives a network's start, gradients and held-out loss."""

import ast
import base64
import inspect
import lzma
import re
import sys

from .. import _native, _pickling
from .._networks.network import Network
from . import networks
from .assembly import used_by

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

_OWN = """network = LoadedNetwork({network})
START = network.start(int(named(RUN, "start")))
SIZES = {{name.lower(): math.prod(shape) for name, shape in network.tensors}}
held_out_loss = network.held_out_loss


def loss_and_gradient(x, phase, stream, step):
    return network.gradient(x, phase.seed(RUN, stream, step))
"""


def built_in(name: str, in_jax: bool) -> tuple[set[str], str]:
    """The imports and the code. The network computes in float64, as the engine's does."""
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
    """Only this package can pick a user's batches and dropout as it did, so it is imported."""
    imports = {"from optgauntlet._networks.loaded import LoadedNetwork"}
    if path := path or _import_path(network):
        return imports | {f"import {path.rpartition('.')[0]}"}, _OWN.format(network=path)
    if (pickled := _pickled(network)) is None:
        return imports, _OWN.format(network="your_network_here")
    loaded = _OWN.format(network="pickle.loads(lzma.decompress(base64.b85decode(DATA)))")
    imports |= {"import base64", "import lzma", "import pickle"}
    return imports, f"# The Network with its batches.\nDATA = {_literal(pickled)}\n{loaded}"


def with_definitions(code: str) -> tuple[set[str], str]:
    """`code` after as much of `networks.py` as it uses, and the imports of that."""
    # `draw` would bring in the built-in networks, which a user's own does not need.
    unused = {"parse"} if ".draw(" in code else {"parse", "draw"}
    text = inspect.getsource(networks)
    lines, definitions, imports = text.split("\n"), {}, set()
    for node in ast.parse(text).body:
        match node:
            case ast.Import() | ast.ImportFrom():
                imports.add(ast.unparse(node))
            case ast.Assign([ast.Name(name)]):
                definitions[name] = ast.unparse(node)
            case ast.FunctionDef(name) | ast.ClassDef(name):
                numbers = set(_line_numbers(node))
                for method in node.body if name == "Phase" else []:
                    if isinstance(method, ast.FunctionDef) and method.name in unused:
                        numbers -= set(_line_numbers(method))
                kept = "\n".join(lines[number - 1] for number in sorted(numbers))
                definitions[name] = re.sub(r"\n{3,}", "\n\n", kept).strip()
    return imports, "\n\n\n".join([*used_by(code, definitions), code])


def _line_numbers(node: ast.FunctionDef | ast.ClassDef) -> range:
    first = min(each.lineno for each in [node, *node.decorator_list])
    return range(first, (node.end_lineno or first) + 1)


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
