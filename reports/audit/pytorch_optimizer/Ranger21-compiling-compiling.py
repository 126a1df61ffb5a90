"""A defect found by optgauntlet."""

# compiling/compiling: On a 4×3 tensor, with its step under torch.compile, given 5 steps of random
# gradients, it should move as it does without that, but at step 5 the parameter moves by 2.15e-5
# instead of 2.34e-5, in another direction; its state differs in `self.current_lr`.
# Seen with torch 2.16.0+cu132.

import pytorch_optimizer
import torch
import traceback
from typing import Any


def compiler(is_on: bool) -> Any:
    """Where torch has stances, merely disabling it would make `fullgraph=True` raise."""
    if hasattr(torch.compiler, "set_stance"):
        return torch.compiler.set_stance("default" if is_on else "force_eager")
    return torch._dynamo.config.patch(disable=not is_on)


def step_compiled(optimizer: Any) -> None:
    """Traced as by default, but run without generated kernels, which need a C++ compiler."""
    with compiler(is_on=True):
        torch.compile(optimizer.step, backend="aot_eager")()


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
    for step in range(1, 6):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        step_compiled(optimizer)
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = pytorch_optimizer.Ranger21(params, num_iterations=2000)
    x = [flat(p0)]
    for step in range(1, 6):
        p0.grad = torch.empty_like(p0).copy_(noise(0, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[5] - x[4]
    expected = y[5] - y[4]
    print("move in step 5:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 1.4198169790789326e-07)
    failed = not torch.linalg.norm(move - expected) <= 1.4198169790789326e-07
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
