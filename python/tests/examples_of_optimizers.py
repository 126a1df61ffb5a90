"""Optimizers with known quirks, importable by name and by worker processes."""

import torch


class Clipped(torch.optim.SGD):
    def __init__(self, params, lr=0.01, limit=1.0):
        super().__init__(params, lr=lr)
        self.limit = limit

    def step(self, closure=None):
        torch.nn.utils.clip_grad_norm_(self.param_groups[0]["params"], self.limit)
        super().step()


class ForgetfulWarmup(torch.optim.SGD):
    """Keeps its step count where `state_dict` does not look."""

    def __init__(self, params, lr=0.01):
        super().__init__(params, lr=lr)
        self.taken = 0

    def step(self, closure=None):
        self.taken += 1
        self.param_groups[0]["lr"] = self.defaults["lr"] * min(1, self.taken / 20)
        super().step()


class Restarts(ForgetfulWarmup):
    """Plain SGD, unless its own count and the saved one disagree."""

    def step(self, closure=None):
        self.taken += 1
        group = self.param_groups[0]
        group["saved"] = group.get("saved", 0) + 1
        group["lr"] = self.defaults["lr"] * group["saved"] / self.taken
        torch.optim.SGD.step(self)


class Touchy(torch.optim.SGD):
    def step(self, closure=None):
        if (self.param_groups[0]["params"][0].grad.abs() > 1e6).any():
            raise OverflowError("gradient <b>too</b> large")
        super().step()


def heavy_ball(x, gradient, state, lr=0.01, momentum=0.9):
    state["velocity"] = momentum * state.get("velocity", 0) + gradient
    return x - lr * state["velocity"]


def is_hidden(name, p):
    return p.ndim == 2 and "embed" not in name and "head" not in name


def muon_by_name(named_params, lr=0.02):
    hidden = [p for name, p in named_params if is_hidden(name, p)]
    others = [p for name, p in named_params if not is_hidden(name, p)]
    return torch.optim.Muon(hidden, lr=lr, ns_steps=1), torch.optim.AdamW(others, lr=lr / 10)


def two_scheduled(model, lr=0.02):
    optimizers = list(muon_by_name(list(model.named_parameters()), lr))
    return optimizers, [torch.optim.lr_scheduler.LinearLR(each) for each in optimizers]
