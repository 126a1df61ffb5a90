"""The built-in networks and the phases of their training, restated for torch and JAX.

Exported scripts include this source, so it imports only NumPy and the standard library.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

Tensors = Mapping[str, Any]
Batch = tuple[Any, Any]
"""The examples that give the inputs, and those that give the targets."""


def child(key: Any, index: Any) -> Any:
    """SplitMix64's output number `index`, from the state `key`. Either may be an array."""
    u64 = np.uint64
    with np.errstate(over="ignore"):
        bits = u64(key) + (u64(index) + u64(1)) * u64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


def named(key: Any, purpose: str) -> Any:
    for byte in purpose.encode():
        key = child(key, byte)
    return key


def run_key(seed: int, run: int) -> int:
    """Draws a run's start. Its child number `stream` draws the batches of a link."""
    return int(child(child(0, seed), run))


def warm_up_and_decay(steps: int, cold: bool) -> list[float]:
    """What the rate is multiplied by at each step of a course."""
    warm_up = steps // 10
    rising = [1 if cold else (step + 1) / warm_up for step in range(warm_up)]
    decay = steps - warm_up
    return rising + [(1 + math.cos(math.pi * step / decay)) / 2 for step in range(decay)]


def uniforms(seed: Any, count: int) -> Any:
    return ((child(child(0, seed), np.arange(count)) >> np.uint64(12)) + 0.5) / 2**52


class BuiltIn:
    """`xp` and `nn` are `torch` and `torch.nn.functional`, or `jax.numpy` and `jax.nn`.

    `data` is the content of the network's `file`, and `dtype` one of `xp`'s.
    """

    file: ClassVar[str]
    shapes: ClassVar[dict[str, tuple[int, ...]]]
    # Two parts of training examples come first, and then the held-out ones, `stride` apart.
    part: ClassVar[int]
    held_out: ClassVar[int]
    stride = 1
    batch_size = 16
    steps = 500
    embedding_deviation = 1.0
    # A run of `train` is this many equal links, whose streams count from 0.
    stretches = 10

    def __init__(self, data: bytes, xp: Any, nn: Any, dtype: Any) -> None:
        self.xp, self.nn, self.dtype = xp, nn, dtype
        self.inputs, self.targets = (
            xp.asarray(table, dtype=dtype if table.dtype.kind == "f" else None)
            for table in self.read(data)
        )

    def read(self, data: bytes) -> tuple[Any, Any]:
        """The inputs and the targets, with a row for each example."""
        raise NotImplementedError

    def outputs(self, tensors: Tensors, inputs: Any) -> Any:
        raise NotImplementedError

    def start(self, run: int) -> dict[str, Any]:
        """The parameters that a run begins from, given its `run_key`."""
        sizes = [math.prod(shape) for shape in self.shapes.values()]
        draws = np.split(2 * uniforms(named(run, "start"), sum(sizes)) - 1, np.cumsum(sizes)[:-1])
        return {
            name: self.xp.asarray(self._initial(name, centred).reshape(shape), dtype=self.dtype)
            for (name, shape), centred in zip(self.shapes.items(), draws, strict=True)
        }

    def _initial(self, name: str, centred: Any) -> Any:
        if name.startswith("embed"):
            return centred * math.sqrt(3) * self.embedding_deviation
        if name.endswith("norm.weight"):
            return np.ones_like(centred)
        return centred / math.sqrt(math.prod(self.shapes[name.replace(".bias", ".weight")][1:]))

    def loss(self, tensors: Tensors, batch: Batch) -> Any:
        outputs, targets = self.outputs(tensors, self.inputs[batch[0]]), self.targets[batch[1]]
        if outputs.shape == targets.shape:
            return ((outputs - targets) ** 2).mean()
        is_label = self.nn.one_hot(targets, outputs.shape[-1])
        return -(self.nn.log_softmax(outputs, -1) * is_label).sum(-1).mean()

    def held_out_loss(self, tensors: Tensors) -> Any:
        examples = 2 * self.part + self.stride * np.arange(self.held_out)
        return self.loss(tensors, (examples, examples))


def affine(tensors: Tensors, layer: str, inputs: Any) -> Any:
    weight = tensors[f"{layer}.weight"]
    return inputs @ weight.reshape(len(weight), -1).T + tensors[f"{layer}.bias"]


def digits(data: bytes) -> tuple[Any, Any]:
    rows = np.frombuffer(data, np.uint8).reshape(-1, 65).astype(np.int64)
    return (rows[:, :64] - 5) * 0.15625, rows[:, 64]


class LeastSquares(BuiltIn):
    file, part, held_out = "tumours.bin", 180, 64
    shapes: ClassVar = {"weight": (64, 32)}

    def read(self, data: bytes) -> tuple[Any, Any]:
        rows = np.frombuffer(data, "<f4").reshape(-1, 32).astype(float)
        inputs, optimum = 2 * rows[:-64], 0.125 * rows[-64:]
        return inputs, inputs @ optimum.T

    def outputs(self, tensors: Tensors, inputs: Any) -> Any:
        return inputs @ tensors["weight"].T


class Classifier(BuiltIn):
    file, part, held_out = "digits.bin", 750, 256
    shapes: ClassVar = {
        "conv.weight": (8, 1, 4, 4),
        "conv.bias": (8,),
        "hidden.weight": (24, 72),
        "hidden.bias": (24,),
        "head.weight": (10, 24),
        "head.bias": (10,),
    }

    def read(self, data: bytes) -> tuple[Any, Any]:
        """An input is the nine patches that a 4 by 4 kernel meets at a stride of 2."""
        images, labels = digits(data)
        windows = np.lib.stride_tricks.sliding_window_view(images.reshape(-1, 8, 8), (4, 4), (1, 2))
        return windows[:, ::2, ::2].reshape(-1, 9, 16), labels

    def outputs(self, tensors: Tensors, inputs: Any) -> Any:
        features = self.nn.relu(affine(tensors, "conv", inputs)).mT.reshape(len(inputs), -1)
        return affine(tensors, "head", self.nn.relu(affine(tensors, "hidden", features)))


class Autoencoder(BuiltIn):
    file, part, held_out = "digits.bin", 750, 256
    shapes: ClassVar = {
        "encoder.weight": (16, 64),
        "encoder.bias": (16,),
        "decoder.weight": (64, 16),
        "decoder.bias": (64,),
    }

    def read(self, data: bytes) -> tuple[Any, Any]:
        images, _ = digits(data)
        return images, images

    def outputs(self, tensors: Tensors, inputs: Any) -> Any:
        return affine(tensors, "decoder", self.xp.tanh(affine(tensors, "encoder", inputs)))


class Transformer(BuiltIn):
    file, part, held_out, stride, batch_size = "text.txt", 48_000, 128, 64, 8
    context, heads = 6, 2
    shapes: ClassVar = {
        "embedding.tokens.weight": (32, 16),
        "embedding.positions.weight": (context, 16),
        "attention.inputs.weight": (48, 16),
        "attention.outputs.weight": (16, 16),
        "mlp.up.weight": (32, 16),
        "mlp.down.weight": (16, 32),
        "head.norm.weight": (16,),
        "head.weight": (32, 16),
    }

    def read(self, data: bytes) -> tuple[Any, Any]:
        tokens = np.array([b"abcdefghijklmnopqrstuvwxyz ,.'?!".index(sign) for sign in data])
        passages = np.lib.stride_tricks.sliding_window_view(tokens, self.context + 1)
        return passages[:, :-1].copy(), passages[:, 1:].copy()

    def outputs(self, tensors: Tensors, inputs: Any) -> Any:
        normed = self._normed
        stream = tensors["embedding.tokens.weight"][inputs] + tensors["embedding.positions.weight"]
        mixed = self._attend(normed(stream) @ tensors["attention.inputs.weight"].T)
        stream = stream + mixed @ tensors["attention.outputs.weight"].T
        hidden = self.nn.relu(normed(stream) @ tensors["mlp.up.weight"].T)
        stream = stream + hidden @ tensors["mlp.down.weight"].T
        return (normed(stream) * tensors["head.norm.weight"]) @ tensors["head.weight"].T

    def _normed(self, x: Any) -> Any:
        return x / self.xp.sqrt((x * x).mean(-1)[..., None] + 1e-6)

    def _attend(self, inputs: Any) -> Any:
        by_head = inputs.reshape(len(inputs), self.context, 3, self.heads, -1)
        query, key, value = (by_head[:, :, index].swapaxes(1, 2) for index in range(3))
        is_seen = self.xp.asarray(np.tri(self.context, dtype=bool))
        scores = self.xp.where(is_seen, query @ key.mT / math.sqrt(key.shape[-1]), -math.inf)
        mixed = self.nn.softmax(scores, -1) @ value
        return mixed.swapaxes(1, 2).reshape(len(inputs), self.context, -1)


class LanguageModel(Transformer):
    context, heads, steps, embedding_deviation = 16, 3, 400, 0.1
    shapes: ClassVar = {
        "embed.weight": (32, 24),
        "embed.positions.weight": (context, 24),
        **{
            f"blocks.{block}.{layer}.weight": shape
            for block in range(3)
            for layer, shape in [
                ("norm", (24,)),
                ("attention.inputs", (72, 24)),
                ("attention.outputs", (24, 24)),
                ("mlp.norm", (24,)),
                ("mlp.gate", (56, 24)),
                ("mlp.up", (56, 24)),
                ("mlp.down", (24, 56)),
            ]
        },
        "norm.weight": (24,),
        "head.weight": (32, 24),
    }

    def outputs(self, tensors: Tensors, inputs: Any) -> Any:
        def linear(layer: str, x: Any) -> Any:
            return x @ tensors[f"{layer}.weight"].T

        def normed(layer: str, x: Any) -> Any:
            return self._normed(x) * tensors[f"{layer}.weight"]

        stream = tensors["embed.weight"][inputs] + tensors["embed.positions.weight"]
        for block in ("blocks.0", "blocks.1", "blocks.2"):
            x = linear(f"{block}.attention.inputs", normed(f"{block}.norm", stream))
            stream = stream + linear(f"{block}.attention.outputs", self._attend(x))
            x = normed(f"{block}.mlp.norm", stream)
            hidden = self.nn.silu(linear(f"{block}.mlp.gate", x)) * linear(f"{block}.mlp.up", x)
            stream = stream + linear(f"{block}.mlp.down", hidden)
        return linear("head", normed("norm", stream))


NETWORKS: dict[str, type[BuiltIn]] = {
    "least_squares": LeastSquares,
    "classifier": Classifier,
    "autoencoder": Autoencoder,
    "transformer": Transformer,
    "language_model": LanguageModel,
}


@dataclass(frozen=True)
class Phase:
    """How a network is trained for a while. The fields are the options in a phase's name."""

    repeat: int | None = None
    part: int | None = None
    batch: int | None = None
    wrong_labels: bool = False
    loss_scale: float = 1
    frozen: str | None = None
    rate: float = 1
    cold: bool = False

    @classmethod
    def parse(cls, name: str) -> "Phase":
        """Reads a name as results spell it: `network/NAME[:option,...]`."""
        kinds = {"loss_scale": float, "frozen": str, "rate": float}
        kinds |= {"wrong_labels": bool, "cold": bool}
        options = (option.partition("=") for option in name.partition(":")[2].split(",") if option)
        return cls(**{key: kinds.get(key, int)(value or True) for key, _, value in options})

    def seed(self, run: int, stream: int, step: int) -> int:
        """Picks the batch of a link's step, counted from 0. `run` is a `run_key`."""
        return int(child(child(run, stream), step % self.repeat if self.repeat else step))

    def draw(self, network: BuiltIn, run: int, stream: int, step: int) -> Batch:
        first, parts = (self.part - 1, 1) if self.part else (0, 2)
        draws = uniforms(self.seed(run, stream, step), 2 * (self.batch or network.batch_size))
        examples = first * network.part + (draws * (parts * network.part)).astype(np.int64)
        return examples[::2], examples[int(self.wrong_labels) :: 2]

    def is_frozen(self, tensor: str) -> bool:
        """Whether the tensor gets a gradient of 0, and is not moved."""
        return tensor.partition(".")[0] == self.frozen
