"""A defect found by optgauntlet."""

# runs/validating: On a 4×3 tensor, with eval() and train() called before each step, given 1 step of
# random gradients, it should run and stay finite, but at step 1 it raises KeyError: 'ema' (at
# pytorch_optimizer/optimizer/splus.py:93: p.lerp_(state['ema'], weight=1.0).mul_(1.0 / (1.0 -
# group['ema_rate'] ** group['step']))).
# Seen with torch 2.16.0+cu132.

import pytorch_optimizer
import torch
import traceback
from typing import Any


def validate(*optimizers: Any) -> None:
    for optimizer in filter(lambda each: hasattr(each, "eval"), optimizers):
        optimizer.eval()
        optimizer.train()


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.SPlus(params)
    optimizer.train()
    for step in range(1, 2):
        validate(optimizer)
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
