"""A defect found by optgauntlet."""

# groups/nesterov: On a 4×3 tensor in 1 group (group 1 has nesterov=false), given 2 steps of random
# gradients, it should move that group as it does when the whole optimizer has that nesterov, but at
# step 2 the parameter moves by 0.00508 instead of 0.00511, in another direction; its state differs
# in `0`, `self.mapping`, `self.mapping_inverse`.
# Seen with torch 2.16.0+cu132.

import heavyball
import random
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
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(2, 0, i0)).to(torch.float32))
    params = [{"params": [p0], "nesterov": False}]
    optimizer = heavyball.MuonAdamW(params)
    x = [flat(p0)]
    for step in range(1, 3):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(2, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(2, 0, i0)).to(torch.float32))
    params = [{"params": [p0]}]
    optimizer = heavyball.MuonAdamW(params, nesterov=False)
    x = [flat(p0)]
    for step in range(1, 3):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(2, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[2] - x[1]
    expected = y[2] - y[1]
    print("move in step 2:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 0.00036528806551574774)
    failed = not torch.linalg.norm(move - expected) <= 0.00036528806551574774
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
