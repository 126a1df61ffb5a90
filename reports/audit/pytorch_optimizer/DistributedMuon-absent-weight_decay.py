"""A defect found by optgauntlet."""

# absent/weight_decay: On a 4×3 tensor and a 4×3 tensor, with weight_decay=0.1, given 1 step of no
# gradient for parameter 1 and random gradients for parameter 2, it should leave a parameter without
# gradients where it is, but parameter 1 moves by 0.000497.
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
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(1, 0, i1)).to(torch.float32))
    params = as_muon_groups([('blocks.0.mlp.weight', p0), ('blocks.1.mlp.weight', p1)])
    optimizer = distributed_muon(params, weight_decay=0.1)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = None
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x = scenario()
    print("distance moved:", float(torch.linalg.norm(x[-1] - x[0])), "allowed:", 1.1856560123950387e-07)
    failed = not torch.linalg.norm(x[-1] - x[0]) <= 1.1856560123950387e-07
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
