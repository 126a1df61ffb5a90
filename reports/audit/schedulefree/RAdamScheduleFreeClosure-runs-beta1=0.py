"""A defect found by optgauntlet."""

# runs/beta1=0: On a 4×3 tensor, with beta1=0, given 1 step of random gradients, it should run and
# stay finite, but at step 1 it raises ZeroDivisionError: float division by zero (at
# schedulefree/radam_schedulefree_closure.py:178: torch._foreach_lerp_(y, z, weight=1-1/beta1)).
# Seen with torch 2.16.0+cu132.

import schedulefree
import torch
import traceback


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def loss_on(bowls):
    """A loss that has each prescribed gradient where the step began."""
    slopes = ((slope + c * (p.double() - centre), c) for p, slope, c, centre in bowls)
    terms = (slope.square().sum() / (2 * c) for slope, c in slopes)
    return sum(terms, torch.zeros((), dtype=torch.float64, requires_grad=True))


def closure(bowls, reuses_gradients):
    for p, *_ in bowls:
        p.grad = p.grad.zero_() if reuses_gradients and p.grad is not None else None
    (loss := loss_on(bowls)).backward()
    return loss.detach()


def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = schedulefree.RAdamScheduleFreeClosure(params, betas=(0.0, 0.999))
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        bowls = [(p0, noise(0, step, i0), 1.0, p0.detach().double().clone())]
        optimizer.step(lambda: closure(bowls, False).to(torch.float32))
    ends = [flat(p0)]
    print("parameters:", *ends)
    return all(torch.isfinite(end).all() for end in ends)


try:
    failed = not scenario()
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
