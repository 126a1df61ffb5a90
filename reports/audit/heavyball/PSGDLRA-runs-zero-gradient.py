"""A defect found by optgauntlet."""

# runs/zero-gradient: On a 4×3 tensor, given 1 step of zero gradients, it should run and stay
# finite, but at step 1 it raises PrecondInitError: Grad or HVP is all 0s, causing NaNs in
# precond_init_scale computation. Set it manually using `precond_init_scale=0.1` (at
# heavyball/utils.py:2567: raise PrecondInitError().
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
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = heavyball.PSGDLRA(params)
    for step in range(1, 2):
        p0.grad = torch.zeros_like(p0)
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
