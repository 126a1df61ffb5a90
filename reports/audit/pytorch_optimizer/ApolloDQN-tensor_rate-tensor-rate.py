"""A defect found by optgauntlet."""

# tensor_rate/tensor-rate: On a 4×3 tensor, with its rate given as a tensor, given lr set to 0.001
# and 1 step of random gradients, it should move as it does without that, but at step 1 the
# parameter moves by 0.00319 instead of 0.00799; its state differs in `self.lr`.
# Seen with torch 2.16.0+cu132.

import pytorch_optimizer
import torch
import traceback
from typing import Any


def set_value(group: dict[str, Any], key: str, value: Any) -> None:
    """As torch's schedulers do, which keep a tensor and change its number."""
    if isinstance(group.get(key), torch.Tensor):
        group[key].fill_(value)
    else:
        group[key] = value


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
    optimizer = pytorch_optimizer.ApolloDQN(params, lr=torch.tensor(0.01))
    x = [flat(p0)]
    for group in optimizer.param_groups:
        set_value(group, "lr", 0.001)
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.ApolloDQN(params)
    x = [flat(p0)]
    for group in optimizer.param_groups:
        group["lr"] = 0.001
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
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 9.359429976903706e-06)
    failed = not torch.linalg.norm(move - expected) <= 9.359429976903706e-06
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
