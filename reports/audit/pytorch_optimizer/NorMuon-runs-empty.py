"""A defect found by optgauntlet."""

# runs/empty: On a 0×3 tensor, given 1 step of random gradients, it should run and stay finite, but
# at step 1 it raises ZeroDivisionError: integer division or modulo by zero (at
# pytorch_optimizer/optimizer/muon/base.py:63: rows, columns = p.size(0), p.numel() // p.size(0)).
# Seen with torch 2.16.0+cu132.

import pytorch_optimizer
import torch
import traceback
from typing import Any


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
    optimizer = pytorch_optimizer.NorMuon(params)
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
