"""A defect found by optgauntlet."""

# absent/neighbours: On a 4×3 tensor and a 4×3 tensor, given 1 step of no gradient for parameter 1
# and random gradients for parameter 2, then 1 step of random gradients, it should move a tensor as
# it does when the others have gradients too, but at step 2 parameter 2 moves by 0 instead of
# 0.00866.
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
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(1, 0, i1)).to(torch.float32))
    params = iter([p0, p1])
    optimizer = heavyball.SUDSAdamW(params)
    x = [flat(p1)]
    for step in range(1, 2):
        p0.grad = None
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        optimizer.step()
        x.append(flat(p1))
    for step in range(2, 3):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        optimizer.step()
        x.append(flat(p1))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(1, 0, i1)).to(torch.float32))
    params = iter([p0, p1])
    optimizer = heavyball.SUDSAdamW(params)
    x = [flat(p1)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        optimizer.step()
        x.append(flat(p1))
    for step in range(2, 3):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        optimizer.step()
        x.append(flat(p1))
    return x


try:
    x, y = scenario(), twin()
    move = x[2] - x[1]
    expected = y[2] - y[1]
    print("move in step 2:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 8.769235804564106e-06)
    failed = not torch.linalg.norm(move - expected) <= 8.769235804564106e-06
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
