"""A defect found by optgauntlet."""

# runs/large-gradient: On a 4×3 tensor, given 1 step of random gradients of size 1e6, it should run
# and stay finite, but by step 1 `exp_avg::scales` in its state is infinite.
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
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.FlashAdamW(params)
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(1000000.0 * noise(0, step, i0))
        optimizer.step()
    ends = [flat(p0)]
    print("parameters:", *ends)
    part = [held.get('exp_avg::scales') for held in (optimizer.state, *optimizer.state.values()) if isinstance(held, dict)]
    print('exp_avg::scales:', part)
    return all(torch.isfinite(end).all() for end in ends) and finite(part)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
