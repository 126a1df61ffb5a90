"""A defect found by optgauntlet."""

# runs/large-gradient+rank-one+zero-gradient: On a 4×3 tensor, given 3 steps of zero gradients, then
# 1 step of rank-one gradients of size 1000, it should run and stay finite, but at step 4 the
# parameter turns NaN, and `inv_pre_cond_0` in its state is infinite.
# Seen with torch 2.16.0+cu132.

import pytorch_optimizer
import torch
import traceback


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(14, 0, i0)).to(torch.float32))
    params = [p0]
    optimizer = pytorch_optimizer.Shampoo(params)
    for step in range(1, 4):
        p0.grad = torch.zeros_like(p0)
        optimizer.step()
    for step in range(4, 5):
        p0.grad = torch.empty_like(p0).copy_(1000.0 * (noise(14, step, i0 // 3) * noise(14, step, 4 + i0 % 3)))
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
