"""Small torch optimizers with one bug each, and their mended twins."""

import torch


class Momentum(torch.optim.Optimizer):
    """Sound. Each subclass below gets one of its methods wrong."""

    def __init__(self, params, lr=0.01, momentum=0.9, decay=0.01, maximize=False, foreach=False):
        options = {"maximize": maximize, "foreach": foreach}
        super().__init__(params, {"lr": lr, "momentum": momentum, "decay": decay, **options})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is None:
                    self.skip(p, group)
                    continue
                state = self.state[p]
                if not state:
                    state.update(count=0, average=torch.zeros_like(p))
                state["count"] += 1
                state["average"].lerp_(self.gradient(p, group), 1 - self.momentum(group))
                self.move(p, self.direction(state), self.rate(state, group), group)

    def skip(self, p, group):
        pass

    def gradient(self, p, group):
        return (-p.grad if group["maximize"] else p.grad) + group["decay"] * p

    def momentum(self, group):
        return group["momentum"]

    def direction(self, state):
        return state["average"]

    def rate(self, state, group):
        return group["lr"] * min(1, state["count"] / 4)

    def move(self, p, direction, rate, group):
        if group["foreach"]:
            torch._foreach_add_([p], [direction], alpha=-rate)
        else:
            p.add_(direction, alpha=-rate)


class DividesByItsNorm(Momentum):
    def direction(self, state):
        return state["average"] / state["average"].norm()


class GuardsItsNorm(Momentum):
    def direction(self, state):
        return state["average"] / (state["average"].norm() + 1e-6)


class ClimbsOnKernels(Momentum):
    def direction(self, state):
        return -state["average"] if state["average"].ndim == 4 else state["average"]


class CountsOutsideItsState(Momentum):
    def step(self):
        self.taken = getattr(self, "taken", 0) + 1
        super().step()

    def rate(self, state, group):
        return group["lr"] * min(1, self.taken / 4)


class ForeachSkipsTheWarmup(Momentum):
    def rate(self, state, group):
        return group["lr"] if group["foreach"] else super().rate(state, group)


class MaximizesItsDecay(Momentum):
    def gradient(self, p, group):
        gradient = p.grad + group["decay"] * p
        return -gradient if group["maximize"] else gradient


class ReadsTheDefaults(Momentum):
    def momentum(self, group):
        return self.defaults["momentum"]


class DecaysFrozenTensors(Momentum):
    def skip(self, p, group):
        p.mul_(1 - group["lr"] * group["decay"])


class MovesACopy(Momentum):
    """`reshape` copies a tensor that is not contiguous."""

    def move(self, p, direction, rate, group):
        p.reshape(-1).add_(direction.reshape(-1), alpha=-rate)


class Raises(Momentum):
    def skip(self, p, group):
        self.state[p]["average"].mul_(group["momentum"])


def routed(params, lr=0.01):
    matrices, others = [p for p in params if p.ndim > 1], [p for p in params if p.ndim < 2]
    return Momentum(
        [{"params": matrices}, {"params": others, "lr": lr / 2, "momentum": 0.5}], lr=lr
    )


def routed_with_a_wrong_sign(params, lr=0.01):
    optimizer = routed(params, lr)
    optimizer.param_groups[1]["maximize"] = True
    return optimizer


class Halving(torch.optim.lr_scheduler.LRScheduler):
    def get_lr(self):
        return [rate / (1 + self.last_epoch / 4) for rate in self.base_lrs]


class UnsavedHalving(Halving):
    def state_dict(self):
        return {"base_lrs": self.base_lrs}


def scheduled(params, lr=0.01):
    optimizer = Momentum(params, lr=lr)
    return optimizer, Halving(optimizer)


def scheduled_from_scratch(params, lr=0.01):
    optimizer = Momentum(params, lr=lr)
    return optimizer, UnsavedHalving(optimizer)
