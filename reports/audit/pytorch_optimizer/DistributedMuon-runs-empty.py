"""A defect found by optgauntlet."""

# runs/empty: On a 0×3 tensor, given 1 step of random gradients, it should run and stay finite, but
# at step 1 it raises RuntimeError: cannot reshape tensor of 0 elements into shape [0, -1] because
# the unspecified dimension size -1 can be any value and is ambiguous (at
# pytorch_optimizer/optimizer/muon/base.py:117: matrices = [update.reshape(update.size(0), -1) for
# update in updates]).
# Seen with torch 2.16.0+cu132.

from __future__ import annotations
import pytorch_optimizer
import torch
import traceback
from typing import Any


def join_a_group_of_one() -> None:
    if not torch.distributed.is_initialized():
        store = torch.distributed.HashStore()  # type: ignore[attr-defined]
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)


def distributed_muon(params: Any, lr: float = 0.02, weight_decay: float = 0.0) -> Any:
    join_a_group_of_one()
    return pytorch_optimizer.DistributedMuon(params, lr=lr, weight_decay=weight_decay)


Named = list[tuple[str, Any]]


def as_muon_groups(named: Named) -> list[dict[str, object]]:
    groups = {use: [p for _, p in named if (p.ndim >= 2) == use] for use in (True, False)}
    return [{"params": held, "use_muon": use} for use, held in groups.items() if held]


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(0, dtype=torch.float64).reshape((0, 3))
    p0 = torch.nn.Parameter((0.1 * noise(1, 0, i0)).to(torch.float32))
    params = as_muon_groups([('blocks.0.mlp.weight', p0)])
    optimizer = distributed_muon(params)
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(1, step, i0))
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
