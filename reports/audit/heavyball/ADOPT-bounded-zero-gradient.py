"""A defect found by optgauntlet."""

# bounded/zero-gradient: On a 4×3 tensor, given 1 step of zero gradients, then 1 step of random
# gradients, it should keep every step within 100 times its usual one, but at step 2 a coordinate of
# the parameter moves by 246000, where 0.0568 is usual.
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
    p0 = torch.nn.Parameter((0.1 * noise(30, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = heavyball.ADOPT(params)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.zeros_like(p0)
        optimizer.step()
        x.append(flat(p0))
    for step in range(2, 3):
        p0.grad = torch.empty_like(p0).copy_(noise(30, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x = scenario()
    largest = max(float(abs(after - before).max()) for before, after in zip(x, x[1:]))
    print("largest move of a coordinate in one step:", largest, "allowed:", 5.684297904372215)
    failed = not largest <= 5.684297904372215
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
