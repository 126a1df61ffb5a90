"""A defect found by optgauntlet."""

# bounded/constant-gradient+large-gradient+wide: On a 3×5 tensor, given 2 steps of a constant
# gradient of size 1e6, it should keep every step within 100 times its usual one, but at step 2 a
# coordinate of the parameter moves by 5980, where 0.00595 is usual. That is in float32, and not so
# in float64.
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
    i0 = torch.arange(15, dtype=torch.float64).reshape((3, 5))
    p0 = torch.nn.Parameter((0.1 * noise(3, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.SOAP(params)
    x = [flat(p0)]
    for step in range(1, 3):
        p0.grad = torch.empty_like(p0).copy_(1000000.0 * noise(3, 1, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x = scenario()
    largest = max(float(abs(after - before).max()) for before, after in zip(x, x[1:]))
    print("largest move of a coordinate in one step:", largest, "allowed:", 0.5954953725449741)
    failed = not largest <= 0.5954953725449741
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
