"""Prints how well `train` and the unit tests predict five torch models, for docs/prediction.md."""

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import torch
from make_torch_fixtures import RULES as TORCH_RULES
from paper_findings import print_table
from prediction import RATES, RULES, Array, correlation, train, unit_test_scores
from timm.optim.lion import Lion
from torch import Tensor
from unseen_models import TASKS

STEPS = 500
CLOSE_FACTOR = 3.2
OPTIMIZERS = {**TORCH_RULES, "lion": Lion}


def held_out_losses(name: str, rule: str) -> list[float]:
    """Trains at all rates at once, from the same start and on the same batches."""
    torch.manual_seed(0)
    task = TASKS[name]()
    order = torch.randperm(len(task.examples[0]))
    held_out, training = order.tensor_split([len(order) // 5])
    start = dict(task.model.named_parameters())
    sizes = [tensor.numel() for tensor in start.values()]

    def loss(point: Tensor, rows: Tensor) -> Tensor:
        pieces = zip(start, point.split(sizes), strict=True)
        parameters = {key: piece.view_as(start[key]) for key, piece in pieces}
        batch = tuple(column[rows] for column in task.examples)
        value: Tensor = torch.func.functional_call(task.model, parameters, batch)
        return value

    losses = torch.vmap(loss, in_dims=(0, None), randomness="same")
    # All these rules work coordinate by coordinate, so one flat tensor moves as its pieces would.
    flat = torch.nn.utils.parameters_to_vector(start.values()).detach()
    points = [flat.clone().requires_grad_() for _ in RATES]
    groups = [{"params": [point], "lr": lr} for point, lr in zip(points, RATES, strict=True)]
    optimizer = OPTIMIZERS[rule](groups)
    running = points
    for _ in range(STEPS):
        optimizer.zero_grad()
        rows = training[torch.randint(len(training), (task.batch_size,))]
        values = losses(torch.stack(running), rows)
        values.sum().backward()
        optimizer.step()
        running = [point for point, ok in zip(running, values.isfinite(), strict=True) if ok]
        if not running:
            break
    with torch.no_grad():
        final = losses(torch.stack(points), held_out).tolist()
    return [
        value if math.isfinite(value) and any(point is other for other in running) else math.inf
        for point, value in zip(points, final, strict=True)
    ]


def real_losses(cache: Path | None) -> dict[str, Array]:
    """Each model's held-out losses, with a row for each rule and a column for each rate."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    losses = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for name in TASKS:
        if name not in losses:
            losses[name] = {rule: held_out_losses(name, rule) for rule in RULES}
            if cache:
                cache.write_text(json.dumps(losses))
    return {name: np.array([losses[name][rule] for rule in RULES]) for name in TASKS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="a file that keeps the torch models' losses")
    parser.add_argument("--db", type=Path, help="a database that keeps the unit tests' results")
    parser.add_argument("--suite", default="predictive", help="the suite to set beside `paper`")
    options = parser.parse_args()

    trainings = train()
    scores = [rate["score"] for training in trainings for rate in training["rates"]]
    best_rates = np.array([training["best_lr"] for training in trainings])
    predictions = {"`train`": np.array(scores)}
    with tempfile.TemporaryDirectory() as scratch:
        for suite in (options.suite, "paper"):
            tests = unit_test_scores(suite, options.db or Path(scratch, "experiments.db"))
            predictions[f"`{Path(suite).stem}`"] = np.median(list(tests.values()), axis=0)

    figures = {}
    for name, losses in real_losses(options.cache).items():
        ratios = best_rates / np.take(RATES, losses.argmin(axis=1))
        figures[name] = [
            *(correlation(scores, -losses.ravel()) for scores in predictions.values()),
            np.mean(np.maximum(ratios, 1 / ratios) <= CLOSE_FACTOR),
        ]
    figures["mean"] = list(np.mean(list(figures.values()), axis=0))
    print_table(
        ["model", *predictions, f"`best_lr` within a factor of {CLOSE_FACTOR}"],
        [
            [name, *(f"{rho:.2f}" for rho in correlations), f"{share:.0%}"]
            for name, (*correlations, share) in figures.items()
        ],
    )


if __name__ == "__main__":
    main()
