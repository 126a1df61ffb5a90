"""A defect found by optgauntlet."""

# maximize/mirror+beta1=0: On a 4×3 tensor, with beta1=0, maximize=true, given 1 step of random
# gradients, it should move as it does on the opposite gradients with maximize switched back, but at
# step 1 the parameter moves by 1.55e-5 instead of 0.000109, a gap of 86%; its state differs in
# `exp_avg_sq`, `exp_avg_diff`, `group.gsq_weighted`.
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
    p0 = torch.nn.Parameter((noise(8, 0, i0)).to(torch.float32))
    params = [p0]
    optimizer = pytorch_optimizer.DAdaptAdan(params, betas=(0.0, 0.92, 0.99), maximize=True)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(-1.0 * noise(8, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((noise(8, 0, i0)).to(torch.float32))
    params = [p0]
    optimizer = pytorch_optimizer.DAdaptAdan(params, betas=(0.0, 0.92, 0.99))
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(8, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[1] - x[0]
    expected = y[1] - y[0]
    print("move in step 1:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 1.378305628688996e-06)
    failed = not torch.linalg.norm(move - expected) <= 1.378305628688996e-06
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
