"""A defect found by optgauntlet."""

# memory/not-contiguous+fused=true+gradient-strides: On a non-contiguous 4×3 tensor, with
# fused=true, with contiguous gradients, given 1 step of random gradients, it should move as it does
# on contiguous tensors, but at step 1 the parameter moves as far (0.0346), and ends 140% of that
# away.
# Seen with torch 2.16.0+cu132.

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
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32).T.contiguous().T)
    params = iter([p0])
    optimizer = torch.optim.Adagrad(params, fused=True)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        p0.grad = p0.grad.contiguous()
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = torch.optim.Adagrad(params, fused=True)
    x = [flat(p0)]
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[1] - x[0]
    expected = y[1] - y[0]
    print("move in step 1:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 3.477035591931794e-05)
    failed = not torch.linalg.norm(move - expected) <= 3.477035591931794e-05
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
