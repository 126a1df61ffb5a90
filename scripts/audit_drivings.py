"""How the audit drives the optimizers that need more than parameters, as their docs show."""

from collections.abc import Callable
from typing import Any

import heavyball
import jax
import optax
import pytorch_optimizer
import schedulefree
import timm.optim
import torch


def lookahead(params: Any, lr: float = 1e-3, k: int = 5, alpha: float = 0.5) -> Any:
    return pytorch_optimizer.Lookahead(torch.optim.AdamW(params, lr), k=k, alpha=alpha)


def orthograd(params: Any, lr: float = 1e-3) -> Any:
    return pytorch_optimizer.OrthoGrad(torch.optim.AdamW(params, lr))


def pcgrad(params: Any, lr: float = 1e-3) -> Any:
    return pytorch_optimizer.PCGrad(torch.optim.AdamW(params, lr))


def trac(params: Any, lr: float = 1e-3) -> Any:
    return pytorch_optimizer.TRAC(torch.optim.AdamW(params, lr))


def free_of_schedule(params: Any, lr: float = 1e-3, momentum: float = 0.9) -> Any:
    return pytorch_optimizer.ScheduleFreeWrapper(torch.optim.RMSprop(params, lr), momentum=momentum)


def wsam(model: Any, lr: float = 1e-3, rho: float = 0.05) -> Any:
    return pytorch_optimizer.WSAM(model, model.parameters(), torch.optim.AdamW, rho=rho, lr=lr)


class GSAM(pytorch_optimizer.GSAM):
    def __init__(self, model: Any, lr: float = 1e-3, alpha: float = 0.4) -> None:
        base = torch.optim.AdamW(model.parameters(), lr)
        rates: Any = pytorch_optimizer.CosineScheduler(base, t_max=10_000, max_lr=lr, min_lr=lr)
        radius = pytorch_optimizer.ProportionScheduler(
            rates, lr, lr, max_value=0.05, min_value=0.05
        )
        super().__init__(model.parameters(), base, model, radius, alpha)

    def step(self, closure: Any = None) -> Any:
        return super().step(torch.enable_grad()(lambda: (None, closure())))  # type: ignore[arg-type]


def curvatures(optimizer: Any) -> list[torch.Tensor]:
    return [torch.ones_like(p) for group in optimizer.param_groups for p in group["params"]]


class AdaHessian(pytorch_optimizer.AdaHessian):
    def step(self) -> Any:  # type: ignore[override]
        return super().step(hessian=curvatures(self))


class SophiaH(pytorch_optimizer.SophiaH):
    def step(self) -> Any:  # type: ignore[override]
        return super().step(hessian=curvatures(self))


def join_a_group_of_one() -> None:
    if not torch.distributed.is_initialized():
        store = torch.distributed.HashStore()  # type: ignore[attr-defined]
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)


def demo(params: Any, lr: float = 1e-3, weight_decay: float = 0.0) -> Any:
    join_a_group_of_one()
    return pytorch_optimizer.DeMo(params, lr=lr, weight_decay=weight_decay)


def distributed_muon(params: Any, lr: float = 0.02, weight_decay: float = 0.0) -> Any:
    join_a_group_of_one()
    return pytorch_optimizer.DistributedMuon(params, lr=lr, weight_decay=weight_decay)


class SparseAdam(torch.optim.SparseAdam):
    def step(self) -> None:  # type: ignore[override]
        held = (p for group in self.param_groups for p in group["params"])
        dense = [(p, p.grad) for p in held if p.grad is not None]
        for p, gradient in dense:
            p.grad = gradient.to_sparse()
        super().step()  # type: ignore[no-untyped-call]
        for p, gradient in dense:
            p.grad = gradient


def timm_lookahead(params: Any, lr: float = 1e-3, k: int = 6, alpha: float = 0.5) -> Any:
    return timm.optim.Lookahead(torch.optim.AdamW(params, lr), alpha, k)  # type: ignore[attr-defined, no-untyped-call]


def wrapper(params: Any, lr: float = 1e-3, momentum: float = 0.9) -> Any:
    return schedulefree.ScheduleFreeWrapper(torch.optim.RMSprop(params, lr), momentum=momentum)


def reference_wrapper(params: Any, lr: float = 1e-3, momentum: float = 0.9) -> Any:
    base = torch.optim.RMSprop(params, lr)
    return schedulefree.ScheduleFreeWrapperReference(base, momentum=momentum)


def split(params: Any, lr: float = 1e-3) -> Any:
    parts = {heavyball.AdamW: 0, heavyball.LaProp: 1}.items()
    held = [(kind, [p for p in params if (p.ndim >= 2) == side]) for kind, side in parts]
    return heavyball.SplitOpt([{"params": own, "optimizer": kind, "lr": lr} for kind, own in held])


class SAMWrapper(heavyball.SAMWrapper):  # type: ignore[misc]
    """Its `train()` and `eval()` are only for a wrapped optimizer that has them."""

    def train(self, mode: bool = True) -> None:
        pass


def dpsgd(lr: float = 1e-3, momentum: float = 0.9) -> Any:
    as_one_example = optax.stateless(lambda grads, _: jax.tree.map(lambda g: g[None], grads))
    return optax.chain(as_one_example, optax.contrib.dpsgd(lr, 1.0, 0.01, 0, momentum=momentum))


def schedule_free(lr: float = 1e-3) -> Any:
    return optax.contrib.schedule_free(optax.rmsprop(lr), lr)


def sophia(lr: float = 1e-3, b1: float = 0.965, b2: float = 0.99) -> Any:
    def bowl(params: Any) -> Any:
        return sum((leaf**2).sum() for leaf in jax.tree.leaves(params)) / 2

    inner = optax.contrib.sophia(lr, b1, b2)
    return optax.GradientTransformation(
        inner.init, lambda grads, state, params: inner.update(grads, state, params, obj_fn=bowl)
    )


def sam(lr: float = 1e-3, rho: float = 0.05) -> Any:
    ascent = optax.chain(optax.contrib.normalize(), optax.sgd(rho))
    return optax.contrib.sam(optax.adam(lr), ascent)


ON_ADAMW = "base_optimizer=torch.optim.AdamW,lr=0.001"
# A string is the values that it needs.
DRIVINGS: dict[str, str | Callable[..., Any]] = {
    "torch.optim.SparseAdam": SparseAdam,
    "optax.contrib.dpsgd": dpsgd,
    "optax.contrib.sam": sam,
    "optax.contrib.schedule_free": schedule_free,
    "optax.contrib.sophia": sophia,
    "pytorch_optimizer.AdaHessian": AdaHessian,
    "pytorch_optimizer.BSAM": "num_data=1000",
    "pytorch_optimizer.DeMo": demo,
    "pytorch_optimizer.DistributedMuon": distributed_muon,
    "pytorch_optimizer.FriendlySAM": ON_ADAMW,
    "pytorch_optimizer.GSAM": GSAM,
    "pytorch_optimizer.LookSAM": ON_ADAMW,
    "pytorch_optimizer.Lookahead": lookahead,
    "pytorch_optimizer.OrthoGrad": orthograd,
    "pytorch_optimizer.PCGrad": pcgrad,
    "pytorch_optimizer.Ranger21": "num_iterations=2000",
    "pytorch_optimizer.SAM": ON_ADAMW,
    "pytorch_optimizer.ScheduleFreeWrapper": free_of_schedule,
    "pytorch_optimizer.SophiaH": SophiaH,
    "pytorch_optimizer.TRAC": trac,
    "pytorch_optimizer.WSAM": wsam,
    "timm.optim.Lookahead": timm_lookahead,
    "timm.optim.SGDP": "lr=0.01",
    "heavyball.SAMWrapper": SAMWrapper,
    "heavyball.SplitOpt": split,
    "schedulefree.ScheduleFreeWrapper": wrapper,
    "schedulefree.ScheduleFreeWrapperReference": reference_wrapper,
}
# Scenarios give one gradient for each tensor, of any shape, and then call `step()`.
OUT_OF_REACH = {
    "pytorch_optimizer.AdaLOMO": "it updates during the backward pass",
    "pytorch_optimizer.LOMO": "it updates during the backward pass",
    "pytorch_optimizer.SafeFP16Optimizer": "it runs the backward pass itself",
    "timm.optim.Adahessian": "it differentiates the gradients",
    "torchao.optim.CPUOffloadOptimizer": "it needs a GPU",
}
