"""A defect found by optgauntlet."""

# resumes/checkpoint-fails: On a 4×3 tensor, given a checkpoint and 1 step of random gradients, it
# should run and stay finite, but in the checkpoint it raises UnpicklingError: Weights only load
# failed. This file can still be loaded, to do so you have two options, do those steps only if you
# trust the source of the checkpoint.
# Seen with torch 2.16.0+cu132.

import io
import pytorch_optimizer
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
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.SCION(params)
    # Save a checkpoint, and resume from it with new parameters and a new optimizer.
    file, saved = io.BytesIO(), [p.detach().clone() for p in [p0]]
    torch.save([optimizer.state_dict()], file)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    p0 = torch.nn.Parameter(saved[0].clone())
    params = iter([p0])
    optimizer = pytorch_optimizer.SCION(params)
    p0.detach().copy_(saved[0])
    optimizer.load_state_dict(loaded[0])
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
