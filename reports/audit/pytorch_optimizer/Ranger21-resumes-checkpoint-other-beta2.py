"""A defect found by optgauntlet."""

# resumes/checkpoint+other-beta2: On a 4×3 tensor, with the optimizer that loads the checkpoint
# built with beta2=0.949, given a checkpoint and 1 step of random gradients, it should move as it
# does without the checkpoint, but at step 1 the parameter moves by 0.000149 instead of 1.35e-5; its
# state differs in `self.current_lr`, `self.num_warm_up_iterations`.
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
    optimizer = pytorch_optimizer.Ranger21(params, num_iterations=2000)
    x = [flat(p0)]
    # Save a checkpoint, and resume from it with new parameters and a new optimizer.
    file, saved = io.BytesIO(), [p.detach().clone() for p in [p0]]
    torch.save([optimizer.state_dict()], file)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    p0 = torch.nn.Parameter(saved[0].clone())
    params = iter([p0])
    optimizer = pytorch_optimizer.Ranger21(params, num_iterations=2000, betas=(0.9, 0.949))
    p0.detach().copy_(saved[0])
    optimizer.load_state_dict(loaded[0])
    for step in range(1, 2):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.Ranger21(params, num_iterations=2000)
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
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 1.334365905647136e-07)
    failed = not torch.linalg.norm(move - expected) <= 1.334365905647136e-07
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
