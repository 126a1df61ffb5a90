"""A defect found by optgauntlet."""

# groups/new-lr: On a 4×3 tensor and a length-5 vector and a 4×2×3×3 tensor, given 3 steps of random
# gradients, then lr set to 0.001 and 13 steps of random gradients, it should obey the new value,
# but every step is the same to the last bit.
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
    i1 = torch.arange(5, dtype=torch.float64)
    i2 = torch.arange(72, dtype=torch.float64).reshape((4, 2, 3, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(1, 0, i1)).to(torch.float32))
    p2 = torch.nn.Parameter((0.1 * noise(2, 0, i2)).to(torch.float32))
    params = [p0, p1, p2]
    optimizer = pytorch_optimizer.ApolloDQN(params)
    for step in range(1, 4):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        optimizer.step()
    for group in optimizer.param_groups:
        group["lr"] = 0.001
    for step in range(4, 17):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        optimizer.step()
    return [flat(p0), flat(p1), flat(p2)]


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(5, dtype=torch.float64)
    i2 = torch.arange(72, dtype=torch.float64).reshape((4, 2, 3, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(1, 0, i1)).to(torch.float32))
    p2 = torch.nn.Parameter((0.1 * noise(2, 0, i2)).to(torch.float32))
    params = [p0, p1, p2]
    optimizer = pytorch_optimizer.ApolloDQN(params)
    for step in range(1, 4):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        optimizer.step()
    for step in range(4, 17):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        optimizer.step()
    return [flat(p0), flat(p1), flat(p2)]


try:
    failed = all((first == second).all() for first, second in zip(scenario(), twin()))
    print("both runs end with the same parameters:", failed)
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
