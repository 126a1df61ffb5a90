"""A defect found by optgauntlet."""

# options/beta2: On 8 tensors, with beta2=0.949, weight_decay=0.1, given 34 steps of changing
# gradients, it should move differently than at your own value of beta2, but every step is the same
# to the last bit.
# Seen with torch 2.16.0+cu132.

import heavyball
import random
import torch
import traceback


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(5, dtype=torch.float64)
    i2 = torch.arange(72, dtype=torch.float64).reshape((4, 2, 3, 3))
    i3 = torch.arange(15, dtype=torch.float64).reshape((3, 5))
    i4 = torch.arange(16, dtype=torch.float64).reshape((4, 4))
    i5 = torch.arange(24, dtype=torch.float64).reshape((2, 3, 4))
    i6 = torch.arange(4, dtype=torch.float64).reshape((1, 4))
    i7 = torch.arange(1, dtype=torch.float64).reshape(())
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(1, 0, i1)).to(torch.float32))
    p2 = torch.nn.Parameter((0.1 * noise(2, 0, i2)).to(torch.float32))
    p3 = torch.nn.Parameter((0.1 * noise(3, 0, i3)).to(torch.float32))
    p4 = torch.nn.Parameter((0.1 * noise(4, 0, i4)).to(torch.float32))
    p5 = torch.nn.Parameter((0.1 * noise(5, 0, i5)).to(torch.float32))
    p6 = torch.nn.Parameter((0.1 * noise(6, 0, i6)).to(torch.float32))
    p7 = torch.nn.Parameter((0.1 * noise(7, 0, i7)).to(torch.float32))
    params = iter([p0, p1, p2, p3, p4, p5, p6, p7])
    optimizer = heavyball.PSGDPRO(params, betas=(0.9, 0.949), weight_decay=0.1)
    for step in range(1, 5):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, step, i7))
        optimizer.step()
    for step in range(5, 17):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, step, i7))
        optimizer.step()
    for step in range(17, 29):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, 1, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, 1, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, 1, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, 1, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, 1, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, 1, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, 1, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, 1, i7))
        optimizer.step()
    for step in range(29, 31):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(1000000.0 * noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(1000000.0 * noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(1000000.0 * noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(1000000.0 * noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(1000000.0 * noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(1000000.0 * noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(1000000.0 * noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(1000000.0 * noise(7, step, i7))
        optimizer.step()
    for step in range(31, 35):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, step, i7))
        optimizer.step()
    return [flat(p0), flat(p1), flat(p2), flat(p3), flat(p4), flat(p5), flat(p6), flat(p7)]


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    i1 = torch.arange(5, dtype=torch.float64)
    i2 = torch.arange(72, dtype=torch.float64).reshape((4, 2, 3, 3))
    i3 = torch.arange(15, dtype=torch.float64).reshape((3, 5))
    i4 = torch.arange(16, dtype=torch.float64).reshape((4, 4))
    i5 = torch.arange(24, dtype=torch.float64).reshape((2, 3, 4))
    i6 = torch.arange(4, dtype=torch.float64).reshape((1, 4))
    i7 = torch.arange(1, dtype=torch.float64).reshape(())
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    p1 = torch.nn.Parameter((0.1 * noise(1, 0, i1)).to(torch.float32))
    p2 = torch.nn.Parameter((0.1 * noise(2, 0, i2)).to(torch.float32))
    p3 = torch.nn.Parameter((0.1 * noise(3, 0, i3)).to(torch.float32))
    p4 = torch.nn.Parameter((0.1 * noise(4, 0, i4)).to(torch.float32))
    p5 = torch.nn.Parameter((0.1 * noise(5, 0, i5)).to(torch.float32))
    p6 = torch.nn.Parameter((0.1 * noise(6, 0, i6)).to(torch.float32))
    p7 = torch.nn.Parameter((0.1 * noise(7, 0, i7)).to(torch.float32))
    params = iter([p0, p1, p2, p3, p4, p5, p6, p7])
    optimizer = heavyball.PSGDPRO(params, weight_decay=0.1)
    for step in range(1, 5):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, step, i7))
        optimizer.step()
    for step in range(5, 17):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, step, i7))
        optimizer.step()
    for step in range(17, 29):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, 1, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, 1, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, 1, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, 1, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, 1, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, 1, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, 1, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, 1, i7))
        optimizer.step()
    for step in range(29, 31):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(1000000.0 * noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(1000000.0 * noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(1000000.0 * noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(1000000.0 * noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(1000000.0 * noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(1000000.0 * noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(1000000.0 * noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(1000000.0 * noise(7, step, i7))
        optimizer.step()
    for step in range(31, 35):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p1.grad = torch.empty_like(p1).copy_(noise(1, step, i1))
        p2.grad = torch.empty_like(p2).copy_(noise(2, step, i2))
        p3.grad = torch.empty_like(p3).copy_(noise(3, step, i3))
        p4.grad = torch.empty_like(p4).copy_(noise(4, step, i4))
        p5.grad = torch.empty_like(p5).copy_(noise(5, step, i5))
        p6.grad = torch.empty_like(p6).copy_(noise(6, step, i6))
        p7.grad = torch.empty_like(p7).copy_(noise(7, step, i7))
        optimizer.step()
    return [flat(p0), flat(p1), flat(p2), flat(p3), flat(p4), flat(p5), flat(p6), flat(p7)]


try:
    failed = all((first == second).all() for first, second in zip(scenario(), twin()))
    print("both runs end with the same parameters:", failed)
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
