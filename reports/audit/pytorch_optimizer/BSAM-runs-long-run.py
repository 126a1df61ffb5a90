"""A defect found by optgauntlet."""

# runs/long-run: On a 4×3 tensor, given 906 steps of a quadratic bowl, it should run and stay
# finite, but at step 906 the parameter turns NaN, and `s` in its state is NaN. That is in float32,
# and not so in float64.
# Seen with torch 2.16.0+cu132.

import pytorch_optimizer
import random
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
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.BSAM(params, num_data=1000)
    start0 = p0.detach().double().clone()
    for step in range(1, 907):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, 1, i0) + 1.0 * (p0.detach().double().clone() - start0))
        bowls = [(p0, noise(0, 1, i0), 1.0, start0)]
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
