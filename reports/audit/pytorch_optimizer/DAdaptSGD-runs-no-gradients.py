"""A defect found by optgauntlet."""

# runs/no-gradients: On a 4×3 tensor, given 2 steps of random gradients, then 1 step of no gradient,
# it should run and stay finite, but by step 3 `group.d` in its state is infinite.
# Seen with torch 2.16.0+cu132.

import collections
import pytorch_optimizer
import torch
import traceback


def finite(value, depth=6):
    if isinstance(value, (float, torch.Tensor)):
        return bool(torch.as_tensor(value, dtype=torch.float64).isfinite().all())
    if not isinstance(value, (dict, list, tuple, collections.deque)):
        value = getattr(value, "__dict__", ())
    items = value.values() if hasattr(value, "values") else value
    return depth == 0 or all(finite(item, depth - 1) for item in items)


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(1, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.DAdaptSGD(params)
    for step in range(1, 3):
        p0.grad = torch.empty_like(p0).copy_(noise(1, step, i0))
        optimizer.step()
    for step in range(3, 4):
        p0.grad = None
        optimizer.step()
    ends = [flat(p0)]
    print("parameters:", *ends)
    part = [group.get('d') for group in optimizer.param_groups]
    print('group.d:', part)
    return all(torch.isfinite(end).all() for end in ends) and finite(part)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
