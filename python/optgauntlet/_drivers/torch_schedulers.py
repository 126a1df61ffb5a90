"""How torch's schedulers are stepped."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from .plateau import positive_loss

Metric = Callable[[Any, float], float]
"""What a plateau scheduler is shown for a loss."""


def step_schedulers(schedulers: Iterable[Any], metric: Metric, loss: float) -> None:
    for scheduler in schedulers:
        if reads_the_loss(scheduler):
            scheduler.step(metric(scheduler, loss))
        elif not has_ended(scheduler):
            scheduler.step()


def has_ended(scheduler: Any) -> bool:
    """A one-cycle schedule raises past its end, so it is held at its last rate."""
    if isinstance(scheduler, torch.optim.lr_scheduler.OneCycleLR):
        return scheduler.last_epoch + 1 >= scheduler.total_steps
    if isinstance(scheduler, torch.optim.lr_scheduler.SequentialLR):
        is_in_last = all(scheduler.last_epoch >= step for step in scheduler._milestones)
        return is_in_last and has_ended(scheduler._schedulers[-1])
    if isinstance(scheduler, torch.optim.lr_scheduler.ChainedScheduler):
        return any(map(has_ended, scheduler._schedulers))
    return False


def can_end(scheduler: object) -> bool:
    inner = getattr(scheduler, "_schedulers", ())
    return isinstance(scheduler, torch.optim.lr_scheduler.OneCycleLR) or any(map(can_end, inner))


def reads_the_loss(scheduler: object) -> bool:
    return isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau)


def metric_on_a_test(scheduler: Any, loss: float) -> float:
    """What improves, as the scheduler judges it, when a loss of any sign falls."""
    loss = -loss if scheduler.mode == "max" else loss
    return loss if scheduler.threshold_mode == "abs" else positive_loss(loss)


def metric_on_a_network(scheduler: Any, loss: float) -> float:
    return metric_on_a_test(scheduler, loss) if scheduler.mode == "max" else loss
