"""A defect found by optgauntlet."""

# runs/4d: On a 4×2×3×3 tensor, given 1 step of random gradients, it should run and stay finite, but
# at step 1 it raises EinopsError: Error while processing rearrange-reduction pattern "(y h) (x w)
# -> y h x w". Input tensor shape: torch.Size([4, 2, 3, 3]). Additional info: {'h': 4, 'w': 2} (at
# pytorch_optimizer/optimizer/demo.py:68: x = rearrange(x, '(y h) (x w) -> y h x w', h=n1, w=n2)).
# Seen with torch 2.16.0+cu132.

from __future__ import annotations
import pytorch_optimizer
import torch
import traceback


def join_a_group_of_one() -> None:
    if not torch.distributed.is_initialized():
        store = torch.distributed.HashStore()  # type: ignore[attr-defined]
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)


def demo(params: Any, lr: float = 1e-3, weight_decay: float = 0.0) -> Any:
    join_a_group_of_one()
    return pytorch_optimizer.DeMo(params, lr=lr, weight_decay=weight_decay)


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(72, dtype=torch.float64).reshape((4, 2, 3, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = [p0]
    optimizer = demo(params)
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
    ends = [flat(p0)]
    print("parameters:", *ends)
    return all(torch.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
