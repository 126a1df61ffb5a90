"""A defect found by optgauntlet."""

# runs/bfloat16: On a 4×3 tensor in bfloat16, given 1 step of random gradients, it should run and
# stay finite, but at step 1 it raises RuntimeError: expected scalar type BFloat16 but found Float
# (at heavyball/utils.py:3219: q_ = q_ - (covariance_PP @ q_ - target_energy * q_) / ell_b *
# precond_lr).
# Seen with torch 2.16.0+cu132.

import heavyball
import torch
import traceback
from collections.abc import Sequence


def check_formats(parameters: Sequence[torch.Tensor], formats: Sequence[torch.dtype]) -> None:
    for p, dtype in zip(parameters, formats, strict=True):
        if p.dtype != dtype:
            raise TypeError(f"the step has turned a {dtype} parameter into {p.dtype}")


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.bfloat16))
    params = iter([p0])
    optimizer = heavyball.PSGDPRO(params)
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        check_formats([p0], [torch.bfloat16])
    ends = [flat(p0)]
    print("parameters:", *ends)
    return all(torch.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
