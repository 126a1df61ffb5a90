"""A defect found by optgauntlet."""

# sharding/sharding: On a 4×3 tensor, with each parameter a DTensor, split by rows over two
# processes, given 1 step of random gradients, it should move as it does without that, but at step 1
# the parameter moves by 0.00508 instead of 1.9; its state differs in `0`, `self.mapping`,
# `self.mapping_inverse`.
# Seen with torch 2.16.0+cu132.

import heavyball
import os
import random
import signal
import tempfile
import torch
import traceback
from collections.abc import Callable
from datetime import timedelta
from typing import Any


def join_ranks(rank: int, meeting_place: int) -> None:
    """`meeting_place` is an open file that both processes have inherited."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    place, patience = f"file:///proc/self/fd/{meeting_place}", timedelta(seconds=30)
    torch.distributed.init_process_group("gloo", place, patience, world_size=2, rank=rank)


def in_two_processes(work: Callable[[], Any]) -> Callable[[], Any]:
    def here_and_in_a_fork() -> Any:
        with tempfile.TemporaryFile() as file:
            fork = os.fork()
            try:
                join_ranks(int(not fork), file.fileno())
                return work()
            finally:
                if not fork:
                    os._exit(0)
                os.kill(fork, signal.SIGKILL)
                os.waitpid(fork, 0)
                torch.distributed.destroy_process_group()

    return here_and_in_a_fork


def sharded(whole: torch.Tensor) -> Any:
    # Older versions of torch lack this module, and need it for nothing else.
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    split = Shard(0) if whole.ndim else Replicate()
    return distribute_tensor(whole, DeviceMesh("cpu", [0, 1]), [split])


def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return torch.sin(k * k)


def flat(p):
    return p.detach().double().flatten().clone()


@in_two_processes
def scenario():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter(sharded((0.1 * noise(0, 0, i0)).to(torch.float32)))
    params = iter([p0])
    optimizer = heavyball.Scion(params)
    x = [flat(p0.full_tensor())]
    for step in range(1, 2):
        random.seed(step)
        torch.manual_seed(step)
        p0.grad = torch.empty_like(p0).copy_(sharded(noise(0, step, i0)))
        optimizer.step()
        x.append(flat(p0.full_tensor()))
    return x


def twin():
    i0 = torch.arange(12, dtype=torch.float64).reshape((4, 3))
    random.seed(0)
    torch.manual_seed(0)
    p0 = torch.nn.Parameter((0.1 * noise(0, 0, i0)).to(torch.float32))
    params = iter([p0])
    optimizer = heavyball.Scion(params)
    x = [flat(p0)]
    for step in range(1, 2):
        random.seed(step)
        torch.manual_seed(step)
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
    print("norm of the difference:", float(torch.linalg.norm(move - expected)), "allowed:", 0.14914744001578967)
    failed = not torch.linalg.norm(move - expected) <= 0.14914744001578967
except Exception:
    traceback.print_exc()
    failed = True
print("The failure is reproduced." if failed else "The failure is not reproduced.")
