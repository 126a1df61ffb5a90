"""A defect found by optgauntlet."""

# tensor_rate/tensor-rate: On a 4×3 tensor, with its rate given as a tensor, given 3 steps of random
# gradients, it should move as it does without that, but at step 3 the parameter moves by 0.0339
# instead of 0.00758; its state differs in `group.lr`.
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
    params = iter([p0])
    optimizer = pytorch_optimizer.SOAP(params, lr=torch.tensor(0.003))
    x = [flat(p0)]
    for step in range(1, 4):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.SOAP(params)
    x = [flat(p0)]
    for step in range(1, 4):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[3] - x[2]
    expected = y[3] - y[2]
    print("move in step 3:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 0.00021523955737831808)
    failed = not torch.linalg.norm(move - expected) <= 0.00021523955737831808
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
