"""A defect found by optgauntlet."""

# groups/beta3: On a 4×3 tensor and a 4×3 tensor in 2 groups (group 2 has beta3=0.941), given 1 step
# of random gradients, it should move that group as it does when the whole optimizer has that beta3,
# but at step 1 parameter 2 moves by 9.97e-7 instead of 4.1e-7.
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
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(2, 0, i1)).to(torch.float32))
    params = [{"params": [p0]}, {"params": [p1], "betas": (0.98, 0.92, 0.941)}]
    optimizer = pytorch_optimizer.DAdaptAdan(params)
    x = [flat(p1)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(2, step, i1))
        optimizer.step()
        x.append(flat(p1))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(2, 0, i1)).to(torch.float32))
    params = [{"params": [p0]}, {"params": [p1]}]
    optimizer = pytorch_optimizer.DAdaptAdan(params, betas=(0.98, 0.92, 0.941))
    x = [flat(p1)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(2, step, i1))
        optimizer.step()
        x.append(flat(p1))
    return x


try:
    x, y = scenario(), twin()
    move = x[1] - x[0]
    expected = y[1] - y[0]
    print("move in step 1:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 1.1912296338147697e-07)
    failed = not torch.linalg.norm(move - expected) <= 1.1912296338147697e-07
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
