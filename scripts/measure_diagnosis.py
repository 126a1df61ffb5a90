"""How often `diagnose` names a planted cause: python scripts/measure_diagnosis.py [SEED...]

Each case trains a small model for 150 steps, plants its cause, and hands over the next 30 batches.
A plain loop decides whether the plant did harm. Those that did none are left out.
"""

import contextlib
import copy
import io
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

import optgauntlet

Batch = tuple[torch.Tensor, torch.Tensor]
Task = tuple[nn.Module, Callable[[Any, Batch], torch.Tensor], Callable[[], Batch]]
BEFORE, AFTER = 150, 30


def regression() -> Task:
    teacher = torch.randn(8, 1)

    def batch() -> Batch:
        x = torch.randn(32, 8)
        return x, (x @ teacher / 2).tanh() + 0.1 * torch.randn(32, 1)

    model = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 1))
    return model, lambda model, batch: mse_loss(model(batch[0]), batch[1]), batch


def classifier() -> Task:
    centres = torch.randn(5, 12)

    def batch() -> Batch:
        labels = torch.randint(5, (32,))
        return centres[labels] + 1.5 * torch.randn(32, 12), labels

    layers = nn.Linear(12, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 5)
    return nn.Sequential(*layers), classified, batch


def sequences() -> Task:
    following = torch.randperm(20)

    def batch() -> Batch:
        tokens = torch.randint(20, (8, 6))
        is_regular = torch.rand(8, 6) < 0.85
        return tokens, torch.where(is_regular, following[tokens], torch.randint(20, (8, 6)))

    block = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, norm_first=True)
    return nn.Sequential(nn.Embedding(20, 16), block, nn.Linear(16, 20)), classified, batch


def classified(model: Any, batch: Batch) -> torch.Tensor:
    return cross_entropy(model(batch[0]).flatten(0, -2), batch[1].flatten())


OPTIMIZERS: dict[str, Callable[[Any], Any]] = {
    "AdamW": lambda params: torch.optim.AdamW(params, 3e-3),
    "NAdam": lambda params: torch.optim.NAdam(params, 3e-3, (0.9, 0.95)),
    "RMSprop": lambda params: torch.optim.RMSprop(params, 1e-3, momentum=0.5),
    "SGD": lambda params: torch.optim.SGD(params, 0.02, 0.9),
}
FIRST_MOMENTS, SECOND_MOMENTS = ("exp_avg", "momentum_buffer"), ("exp_avg_sq", "square_avg")
# Each plant with its cause, and any part of the state with the factor that damages it.
PLANTS: dict[str, tuple[str, tuple[str, ...], float]] = {
    "healthy": ("none", (), 1),
    "lost second moment": ("state", SECOND_MOMENTS, 0),
    "huge second moment": ("state", SECOND_MOMENTS, 1e8),
    "huge momentum": ("state", FIRST_MOMENTS, 300),
    "wrong labels": ("data", (), 1),
    "high rate": ("rate", (), 1),
}


def train(task: Task, optimizer: Any, batches: list[Batch]) -> torch.Tensor:
    (model, loss, _), losses = task, []
    for batch in batches:
        optimizer.zero_grad()
        losses.append(loss(model, batch))
        losses[-1].backward()
        optimizer.step()
    return torch.tensor([each.item() for each in losses]).nan_to_num(torch.inf)


def plant(name: str, optimizer: Any, batches: list[Batch]) -> str | None:
    """Returns the part that it has damaged."""
    (_, parts, factor), damaged = PLANTS[name], None
    for state in optimizer.state.values():
        for damaged in state.keys() & {*parts}:
            state[damaged].mul_(factor)
    if name == "wrong labels":
        x, y = batches[11]
        batches[11] = x, 30 * y if y.is_floating_point() else (y + 1) % (y.max() + 1)
    if name == "high rate":
        optimizer.param_groups[0]["lr"] *= 100
    return damaged


def cases(seed: int) -> Iterator[tuple[str, str, bool, str]]:
    for make, kind in itertools.product([regression, classifier, sequences], OPTIMIZERS):
        torch.manual_seed(seed)
        model, loss, batch = task = make()
        optimizer = OPTIMIZERS[kind](model.parameters())
        train(task, optimizer, [batch() for _ in range(BEFORE)])
        following, healthy = [batch() for _ in range(AFTER)], None
        for name, (cause, parts, _) in PLANTS.items():
            (own, stepper), batches = copy.deepcopy((model, optimizer)), list(following)
            damaged = plant(name, stepper, batches)
            twin, twins_stepper = copy.deepcopy((own, stepper))
            torch.manual_seed(seed)
            losses = train((twin, loss, batch), twins_stepper, batches)
            healthy = losses if healthy is None else healthy
            has_spiked = (losses - healthy).max() > healthy.mean()
            has_stalled = (losses - healthy)[AFTER // 2 :].mean() > 0.05 * healthy.mean()
            if (parts and not damaged) or not (cause == "none" or has_spiked or has_stalled):
                continue
            torch.manual_seed(seed)
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                found = optgauntlet.diagnose(own, stepper, loss, batches, out=None)
            is_right = found.cause == cause and found.parts[:1] == [damaged] * bool(damaged)
            yield name, f"{make.__name__}, {kind}, seed {seed}", is_right, str(found)


def main(seeds: list[int]) -> None:
    torch.set_num_threads(1)
    tried, right = Counter[str](), Counter[str]()
    for name, setting, is_right, text in itertools.chain(*map(cases, seeds)):
        tried[name], right[name] = tried[name] + 1, right[name] + is_right
        if not is_right:
            print(f"Wrong for {name} ({setting}):\n{text}\n", flush=True)
    for name in tried:
        print(f"{name}: {right[name]} of {tried[name]}")
    print(f"all: {right.total()} of {tried.total()}")


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [0])
