"""Parameters that are split by rows over two local processes, as FSDP splits them."""

import os
import signal
import tempfile
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch

from .state import Array
from .torch_practices import ScenarioDriver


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


class ShardedDriver(ScenarioDriver):
    """One of two drivers that are given the same numbers, and each keep their own rows."""

    def placed(self, numbers: Array) -> Any:
        return sharded(torch.from_numpy(numbers))

    def position(self) -> Array:
        held: Any = self.parameters
        return self.joined([p.detach().full_tensor().double().numpy() for p in held])
