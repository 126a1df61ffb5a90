"""A defect found by optgauntlet."""

# runs/group-lr: On a 4×3 tensor and a 4×3 tensor in 2 groups (group 2 has lr=0.1), given 1 step of
# random gradients, it should run and stay finite, but at step 1 it raises RuntimeError: Setting
# different lr values in different parameter groups is only supported for values of 0 (at
# prodigyopt/prodigy.py:152: raise RuntimeError(f"Setting different lr values in different parameter
# groups is only supported for values of 0")).
# Seen with torch 2.16.0+cu132.

import prodigyopt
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
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(2, 0, i1)).to(torch.float32))
    params = [{"params": [p0]}, {"params": [p1], "lr": 0.1}]
    optimizer = prodigyopt.Prodigy(params)
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(2, step, i1))
        optimizer.step()
    ends = [flat(p0), flat(p1)]
    print("parameters:", *ends)
    return all(torch.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
