"""A defect found by optgauntlet."""

# runs/empty: On a 0×3 tensor, given 2 steps of random gradients, it should run and stay finite, but
# at step 2 it raises ValueError: ref dim 3 (excluding bucket axis) does not match Q length 1 (at
# heavyball/utils.py:877: raise ValueError(f"ref dim {ref.dim()} (excluding bucket axis) does not
# match Q length {len(Q)}")).
# Seen with torch 2.16.0+cu132.

import heavyball
import torch
import traceback


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(0, dtype=torch.float64).reshape((0, 3))
    p0 = torch.nn.Parameter((0.1 * noise(1, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = heavyball.SOAP(params)
    for step in range(1, 3):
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
