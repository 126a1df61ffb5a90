"""A defect found by optgauntlet."""

# runs/default-bfloat16: On a 4×3 tensor, with torch's default dtype set to bfloat16, given 1 step
# of random gradients, it should run and stay finite, but in its constructor it raises
# NotImplementedError: Expected both inputs to be Half, Float or Double tensors but got BFloat16 and
# BFloat16 (at pytorch_optimizer/optimizer/trac.py:37: self.i: torch.Tensor =
# torch.complex(torch.tensor(0.0), torch.tensor(1.0))).
# Seen with torch 2.16.0+cu132.

from __future__ import annotations
import pytorch_optimizer
import torch
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


def trac(params: Any, lr: float = 1e-3) -> Any:
    return pytorch_optimizer.TRAC(torch.optim.AdamW(params, lr))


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


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    with default_bfloat16():
        i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
        p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
        params = [p0]
        optimizer = trac(params)
        for step in range(1, 2):
            p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
            optimizer.step()
    ends = [flat(p0)]
    print("parameters:", *ends)
    return all(torch.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
