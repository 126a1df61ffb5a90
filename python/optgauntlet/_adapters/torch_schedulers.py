"""How torch's schedulers are stepped. Exported scripts hold copies of these functions."""

from typing import Any

import torch

from .plateau import positive_loss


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


def plateau_metric(scheduler: Any, loss: float, is_true_loss: bool) -> float:
    """What improves, as the scheduler judges it, when the loss falls."""
    if scheduler.mode == "max":
        loss, is_true_loss = -loss, False
    return loss if is_true_loss or scheduler.threshold_mode == "abs" else positive_loss(loss)


def can_end(scheduler: object) -> bool:
    inner = getattr(scheduler, "_schedulers", ())
    return isinstance(scheduler, torch.optim.lr_scheduler.OneCycleLR) or any(map(can_end, inner))


def reads_the_loss(scheduler: object) -> bool:
    return isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau)
