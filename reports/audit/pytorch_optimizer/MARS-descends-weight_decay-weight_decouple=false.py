"""A defect found by optgauntlet."""

# descends/weight_decay+weight_decouple=false: On a 4×3 tensor, with weight_decay=0.1,
# weight_decouple=false, given 2 steps of zero gradients, it should be pulled towards 0 by
# weight_decay, but the parameter grows by 0.28%.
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
    p0 = torch.nn.Parameter((noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.MARS(params, weight_decay=0.1, weight_decouple=False)
    x = [flat(p0)]
    for step in range(1, 3):
        p0.grad = torch.zeros_like(p0)
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x = scenario()
    print("its norm before:", float(torch.linalg.norm(x[0])), "and after:", float(torch.linalg.norm(x[-1])))
    failed = not torch.linalg.norm(x[-1]) <= torch.linalg.norm(x[0])
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
