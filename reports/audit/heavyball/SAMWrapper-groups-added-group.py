"""A defect found by optgauntlet."""

# groups/added-group: On a 4×3 tensor and a 4×3 tensor in 2 groups, given the last group added and 1
# step of random gradients, it should move as it does when the constructor gets that group, but at
# step 1 parameter 2 moves by 0 instead of 0.00866; its state differs in `group.lr`, `group.eps`,
# `group.betas`.
# Seen with torch 2.16.0+cu132.

import heavyball
import torch
import traceback


class SAMWrapper(heavyball.SAMWrapper):  # type: ignore[misc]
    """Its `train()` and `eval()` are only for a wrapped optimizer that has them."""

    def train(self, mode: bool = True) -> None:
        pass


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
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(2, 0, i1)).to(torch.float32))
    params = [{"params": [p0]}]
    optimizer = SAMWrapper(params)
    optimizer.train()
    x = [flat(p1)]
    optimizer.add_param_group({"params": [p1]})
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(2, step, i1))
        bowls = [(p0, noise(0, step, i0), 1.0, p0.detach().double().clone()), (p1, noise(2, step, i1), 1.0, p1.detach().double().clone())]
        optimizer.step(lambda: closure(bowls, False).to(torch.float32))
        x.append(flat(p1))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(2, 0, i1)).to(torch.float32))
    params = [{"params": [p0]}, {"params": [p1]}]
    optimizer = SAMWrapper(params)
    optimizer.train()
    x = [flat(p1)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(2, step, i1))
        bowls = [(p0, noise(0, step, i0), 1.0, p0.detach().double().clone()), (p1, noise(2, step, i1), 1.0, p1.detach().double().clone())]
        optimizer.step(lambda: closure(bowls, False).to(torch.float32))
        x.append(flat(p1))
    return x


try:
    x, y = scenario(), twin()
    move = x[1] - x[0]
    expected = y[1] - y[0]
    print("move in step 1:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 8.77837630195597e-06)
    failed = not torch.linalg.norm(move - expected) <= 8.77837630195597e-06
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
