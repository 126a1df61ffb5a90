"""A defect found by optgauntlet."""

# groups/lr: On a 4×3 tensor in 1 group (group 1 has lr=0.001), given 1 step of random gradients, it
# should move that group as it does when the whole optimizer has that lr, but at step 1 the
# parameter moves by 0.00823 instead of 0.00329; its state differs in `self.lr`.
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
    p0 = torch.nn.Parameter((0.1 * noise(2, 0, i0)).to(torch.float32))
    params = [{"params": [p0], "lr": 0.001}]
    optimizer = pytorch_optimizer.ApolloDQN(params)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(2, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(2, 0, i0)).to(torch.float32))
    params = [{"params": [p0]}]
    optimizer = pytorch_optimizer.ApolloDQN(params, lr=0.001)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(2, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[1] - x[0]
    expected = y[1] - y[0]
    print("move in step 1:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 1.0724751591688374e-05)
    failed = not torch.linalg.norm(move - expected) <= 1.0724751591688374e-05
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
