"""A defect found by optgauntlet."""

# tensor_rate/tensor-rate: On a 4×3 tensor, with its rate given as a tensor, given 1 step of random
# gradients, it should move as it does without that, but at step 1 the parameter turns NaN.
# Seen with torch 2.16.0+cu132.

import schedulefree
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
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = schedulefree.RAdamScheduleFree(params, lr=torch.tensor(0.0025))
    optimizer.train()
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
    ends = [flat(p0)]
    print("parameters:", *ends)
    return all(torch.isfinite(end).all() for end in ends)


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = schedulefree.RAdamScheduleFree(params)
    optimizer.train()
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
