"""A defect found by optgauntlet."""

# runs/beta1=0+validating: On a 4×3 tensor, with beta1=0, with eval() and train() called before each
# step, given 2 steps of random gradients, it should run and stay finite, but at step 2 it raises
# ZeroDivisionError: float division by zero (at schedulefree/adamw_schedulefree.py:87:
# p.lerp_(end=state['z'].to(p.device), weight=1-1/beta1)).
# Seen with torch 2.16.0+cu132.

import schedulefree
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
    optimizer = schedulefree.AdamWScheduleFree(params, betas=(0.0, 0.999))
    optimizer.train()
    for step in range(1, 3):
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
