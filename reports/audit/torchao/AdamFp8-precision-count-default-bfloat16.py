"""A defect found by optgauntlet."""

# precision/count-default-bfloat16: On a 4×3 tensor, with torch's default dtype set to bfloat16,
# given 300 steps of random gradients, it should keep counting its steps, but `step` in its state
# sticks at 256.
# Seen with torch 2.16.0+cu132.

import torch
import torchao.optim
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def default_bfloat16() -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.bfloat16)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def scenario():
    with default_bfloat16():
        i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
        p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
        params = iter([p0])
        optimizer = torchao.optim.AdamFp8(params)
        for step in range(1, 301):
            p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
            optimizer.step()
    return max(float(count) for count in [held.get('step') for held in (optimizer.state, *optimizer.state.values()) if isinstance(held, dict)] if count is not None)


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = torchao.optim.AdamFp8(params)
    for step in range(1, 301):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
    return max(float(count) for count in [held.get('step') for held in (optimizer.state, *optimizer.state.values()) if isinstance(held, dict)] if count is not None)


try:
    count = scenario()
    print("its count of the steps:", count)
    failed = count == 256
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
