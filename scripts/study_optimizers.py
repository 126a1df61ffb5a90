"""The optimizers of Wen, Hall, Ma and Liang's study, with clipping at 1 and weight decay.

`warmup` is a multiple of the usual warm-up. At 1 they have no scheduler, and so get the usual one.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

STEPS, CLIP, DECAY = 400, 1.0, 0.1
MARS_GAMMA = 0.025
# The rate of Muon's fallback over its own.
FALLBACK_SHARE = 0.2
STEPS_BETWEEN_BASES = 10

Named = Sequence[tuple[str, Tensor]]


class AdamFamily(torch.optim.Optimizer):
    """AdamW on all tensors at once, which is several times as fast as on each.

    With `nesterov` it is NAdamW. With `gamma` it is MARS, which adds a multiple of the gradient's
    change before it clips. With a `momentum`, Muon takes over the matrices of the blocks. With
    `soap`, every matrix is stepped in the eigenbases of its gradients' rows and columns.
    """

    def __init__(self, named: Named, **values: float) -> None:
        super().__init__([p for _, p in named], values)
        self.by_shape = defaultdict(list)
        for index, (name, p) in enumerate(named):
            if p.ndim == 2 and (values["soap"] or name.startswith("blocks")):
                self.by_shape[p.shape].append(index)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        params, beta1, beta2 = group["params"], group["beta1"], group["beta2"]
        raw, state = torch.cat([p.grad.ravel() for p in params]), self.state[params[0]]
        if not state:
            state |= {key: torch.zeros_like(raw) for key in ("last", "m", "v", "velocity")}
        t = state["t"] = state.get("t", 0) + 1
        g = raw + group["gamma"] * beta1 / (1 - beta1) * (raw - state["last"])
        g *= (CLIP / g.norm()).clamp(max=1)
        state["last"] = raw
        m = state["m"].lerp_(g, 1 - beta1) / (1 - beta1 ** (t + group["nesterov"]))
        v = state["v"].lerp_(g * g, 1 - beta2) / (1 - beta2**t)
        if group["nesterov"]:
            m = m.lerp(g / (1 - beta1**t), 1 - beta1)
        moves = self.split(m / (v.sqrt() + 1e-8) * (FALLBACK_SHARE if group["momentum"] else 1))
        if momentum := group["momentum"]:
            ahead = g + momentum * state["velocity"].mul_(momentum).add_(g)
            self.replace_matrices(moves, orthogonalized, ahead)
        if group["soap"]:
            self.replace_matrices(moves, partial(in_eigenbases, state, beta2), g, m)
        torch._foreach_mul_(params, 1 - group["lr"] * DECAY)
        torch._foreach_sub_(params, moves, alpha=group["lr"])

    def replace_matrices(self, moves: list[Tensor], rule: Any, *inputs: Tensor) -> None:
        pieces = list(map(self.split, inputs))
        for indices in self.by_shape.values():
            stacks = (torch.stack([own[index] for index in indices]) for own in pieces)
            for index, move in zip(indices, rule(*stacks), strict=True):
                moves[index] = move

    def split(self, whole: Tensor) -> list[Tensor]:
        params = self.param_groups[0]["params"]
        pieces = whole.split([p.numel() for p in params])
        return [piece.view_as(p) for piece, p in zip(pieces, params, strict=True)]


def orthogonalized(matrices: Tensor) -> Tensor:
    """By five steps of Newton and Schulz, with Muon's coefficients and scale."""
    _, rows, columns = matrices.shape
    if rows > columns:
        return orthogonalized(matrices.mT).mT * math.sqrt(rows / columns)
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def in_eigenbases(state: Any, beta2: float, g: Tensor, m: Tensor) -> Tensor:
    """SOAP's moves. Its first step only finds the bases."""
    t, grams = state["t"], [g @ g.mT, g.mT @ g]
    if t == 1:
        bases = [torch.linalg.eigh(gram)[1].flip(-1) for gram in grams]
        state[str(g.shape)] = [(1 - beta2) * gram for gram in grams], bases, torch.zeros_like(g)
        return torch.zeros_like(g)
    averages, bases, v = state[str(g.shape)]
    left, right = bases
    size = (v.lerp_((left.mT @ g @ right) ** 2, 1 - beta2) / (1 - beta2 ** (t - 1))).sqrt()
    for side, gram in enumerate(grams):
        averages[side].lerp_(gram, 1 - beta2)
        if t % STEPS_BETWEEN_BASES == 0:
            bases[side] = torch.linalg.qr(averages[side] @ bases[side])[0]
    moves: Tensor = left @ (left.mT @ m @ right / (size + 1e-8)) @ right.mT
    return moves


def scheduled(optimizer: torch.optim.Optimizer, warmup: float) -> object:
    rising = round(warmup * STEPS / 10)

    def factor(t: int) -> float:
        cosine = (1 + math.cos(math.pi * (t - rising) / (STEPS - rising))) / 2
        return (t + 1) / rising if t < rising else cosine

    if warmup == 1:
        return optimizer
    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, factor)


def adamw(
    named_parameters: Named,
    lr: float = 0.01,
    beta1: float = 0.9,
    beta2: float = 0.98,
    warmup: float = 1.0,
    momentum: float = 0.0,
    gamma: float = 0.0,
    nesterov: bool = False,
    soap: bool = False,
) -> object:
    kind = {"momentum": momentum, "gamma": gamma, "nesterov": nesterov, "soap": soap}
    return scheduled(AdamFamily(named_parameters, lr=lr, beta1=beta1, beta2=beta2, **kind), warmup)


OPTIMIZERS: dict[str, object] = {
    "adamw": adamw,
    "nadamw": partial(adamw, nesterov=True),
    "mars": partial(adamw, gamma=MARS_GAMMA),
    "muon": adamw,
    "soap": partial(adamw, soap=True),
}
