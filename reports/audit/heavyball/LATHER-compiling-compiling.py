"""A defect found by optgauntlet."""

# compiling/compiling: On a 4×3 tensor, with its step under torch.compile, given 2 steps of random
# gradients, it should move as it does without that, but at step 2 the parameter moves by 0.00236
# instead of 0.00211, in another direction; its state differs in `0`, `self.mapping`,
# `self.mapping_inverse`.
# Seen with torch 2.16.0+cu132.

import heavyball
import random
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
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(1, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = heavyball.LATHER(params)
    x = [flat(p0)]
    for step in range(1, 3):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(1, step, i0))
        step_compiled(optimizer)
        x.append(flat(p0))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(1, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = heavyball.LATHER(params)
    x = [flat(p0)]
    for step in range(1, 3):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(noise(1, step, i0))
        optimizer.step()
        x.append(flat(p0))
    return x


try:
    x, y = scenario(), twin()
    move = x[2] - x[1]
    expected = y[2] - y[1]
    print("move in step 2:", move)
    print("expected:", expected)
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 2.4651834073483992e-06)
    failed = not torch.linalg.norm(move - expected) <= 2.4651834073483992e-06
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
