"""A defect found by optgauntlet."""

# runs/added-group: On a 4×3 tensor and a 4×3 tensor in 2 groups, given 1 step of random gradients
# for parameter 1 and no gradient for parameter 2, then the last group added and 1 step of random
# gradients, it should run and stay finite, but at step 2 it raises KeyError: Parameter containing:
# tensor([[-0.0964, -0.0322, 0.0468], [ 0.0993, 0.0850, -0.1004], [-0.0111, -0.0540, -0.0156],
# [-0.0922, -0.0954, 0.0320]], requires_grad=True) (at pytorch_optimizer/optimizer/trac.py:233:
# theta_ref = self.state['trac'][p]).
# Seen with torch 2.16.0+cu132.

from __future__ import annotations
import pytorch_optimizer
import torch
import traceback


def trac(params: Any, lr: float = 1e-3) -> Any:
    return pytorch_optimizer.TRAC(torch.optim.AdamW(params, lr))


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(2, 0, i1)).to(torch.float32))
    params = [{"params": [p0]}]
    optimizer = trac(params)
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = None
        optimizer.step()
    optimizer.add_param_group({"params": [p1]})
    for step in range(2, 3):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(2, step, i1))
        optimizer.step()
    ends = [flat(p0), flat(p1)]
    print("parameters:", *ends)
    return all(torch.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
