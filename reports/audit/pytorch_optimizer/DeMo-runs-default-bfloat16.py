"""A defect found by optgauntlet."""

# runs/default-bfloat16: On a 4×3 tensor, with torch's default dtype set to bfloat16, given 1 step
# of random gradients, it should run and stay finite, but in its constructor it raises
# NotImplementedError: Unsupported dtype BFloat16 (at pytorch_optimizer/optimizer/demo.py:161: vc =
# torch.view_as_real(torch.fft.fft(v, dim=1))).
# Seen with torch 2.16.0+cu132.

from __future__ import annotations
import pytorch_optimizer
import torch
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


def join_a_group_of_one() -> None:
    if not torch.distributed.is_initialized():
        store = torch.distributed.HashStore()  # type: ignore[attr-defined]
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)


def demo(params: Any, lr: float = 1e-3, weight_decay: float = 0.0) -> Any:
    join_a_group_of_one()
    return pytorch_optimizer.DeMo(params, lr=lr, weight_decay=weight_decay)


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
        optimizer = demo(params)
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
