"""A defect found by optgauntlet."""

# maximize/mirror+momentum: On a 4×3 tensor, with maximize=true, momentum=0.5, given 1 step of
# random gradients, it should move as it does on the opposite gradients with maximize switched back,
# but at step 1 the parameter moves by 0 instead of 0.00173, a gap of 100%; its state differs in
# `momentum_buffer`, `pre_cond_0`, `inv_pre_cond_0`.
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
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = [p0]
    optimizer = pytorch_optimizer.Shampoo(params, maximize=True, momentum=0.5)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(-1.0 * noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = [p0]
    optimizer = pytorch_optimizer.Shampoo(params, momentum=0.5)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[1] - x[0]
    expected = y[1] - y[0]
    print("move in step 1:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 1.8506065781644314e-06)
    failed = not torch.linalg.norm(move - expected) <= 1.8506065781644314e-06
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
