"""A defect found by optgauntlet."""

# runs/constant-gradient+large-gradient+vector: On a length-5 vector, given 5 steps of a constant
# gradient of size 1000, it should run and stay finite, but at step 5 the parameter turns NaN, and
# `inv_pre_cond_0` in its state is infinite. That is in float32, and not so in float64.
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
    i0 = torch.arange(5, dtype=torch.float64)
    p0 = torch.nn.Parameter((0.1 * noise(28, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.Shampoo(params)
    for step in range(1, 6):
        p0.grad = torch.empty_like(p0).copy_(1000.0 * noise(28, 1, i0))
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
