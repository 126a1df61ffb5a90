"""Record torch.optim's trajectories in tests/data/torch.json, which the built-in rules must match.

Run from anywhere: python scripts/make_torch_fixtures.py
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

STEPS = 60
DESTINATION = Path(__file__).parent.parent / "tests" / "data" / "torch.json"

RULES: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "sgd": torch.optim.SGD,
    "momentum": partial(torch.optim.SGD, momentum=0.9),
    "nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
    "averaged": partial(torch.optim.ASGD, t0=0),
    "adagrad": torch.optim.Adagrad,
    "adadelta": torch.optim.Adadelta,
    "rprop": torch.optim.Rprop,
    "rmsprop": torch.optim.RMSprop,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "amsgrad": partial(torch.optim.Adam, amsgrad=True),
    "adamax": torch.optim.Adamax,
    "radam": torch.optim.RAdam,
    "nadam": torch.optim.NAdam,
}

PAIRS = {
    "betas": ("beta1", "beta2"),
    "etas": ("eta_minus", "eta_plus"),
    "step_sizes": ("min_step", "max_step"),
}

ADAM_VALUES = "lr=0.05,beta1=0.8,beta2=0.95,eps=0.001,weight_decay=0.1"
SETUPS = [
    *RULES,
    "sgd:lr=0.1,weight_decay=0.1",
    "momentum:lr=0.05,momentum=0.7,weight_decay=0.1",
    "momentum:lr=0.05,momentum=0.8,dampening=0.3",
    "nesterov:lr=0.05,momentum=0.7,weight_decay=0.1",
    "averaged:lr=0.1,lambd=0.05,alpha=0.6,weight_decay=0.1",
    "adagrad:lr=0.3,lr_decay=0.02,initial_accumulator_value=0.5,eps=0.001,weight_decay=0.1",
    "adadelta:lr=0.7,rho=0.8,eps=0.001,weight_decay=0.1",
    "rprop:lr=0.05,eta_minus=0.4,eta_plus=1.5,min_step=0.001,max_step=0.2",
    "rmsprop:lr=0.03,alpha=0.9,eps=0.001,weight_decay=0.1",
    "rmsprop:lr=0.02,alpha=0.9,momentum=0.6,centered=1",
    *(f"{rule}:{ADAM_VALUES}" for rule in ("adam", "adamw", "amsgrad", "adamax", "radam")),
    f"nadam:{ADAM_VALUES},momentum_decay=0.02",
    "adam:lr=0.05,clip=0.4",
    "adam:lr=0.05,warmup=20",
]


def gradient_at(x: list[float], step: int) -> list[float]:
    return [
        2 * (x[0] - 0.5) + 0.3 * ((step * 7) % 5 - 2),
        0.2 * (x[1] + 1) + 0.05 * ((step * 3) % 7 - 3),
    ]


def trajectory(setup: str) -> list[list[float]]:
    rule, _, assignments = setup.partition(":")
    pairs = (assignment.split("=") for assignment in assignments.split(",") if assignment)
    values: dict[str, Any] = {key: float(value) for key, value in pairs}
    clip = values.pop("clip", None)
    warmup = values.pop("warmup", 1)

    x = torch.zeros(2, requires_grad=True)
    defaults = RULES[rule]([x]).defaults
    for pair, keys in PAIRS.items():
        if pair in defaults:
            values[pair] = tuple(map(values.pop, keys, defaults[pair]))
    optimizer = RULES[rule]([x], **values)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: min(1, (t + 1) / warmup))

    points = [x.tolist()]
    for step in range(STEPS):
        x.grad = torch.tensor(gradient_at(x.tolist(), step))
        if clip is not None:
            torch.nn.utils.clip_grad_norm_([x], clip)
        optimizer.step()
        schedule.step()
        points.append((optimizer.state[x]["ax"] if rule == "averaged" else x).tolist())
    return points


def main() -> None:
    # torch keeps step counters and ASGD's rate in the default dtype, whatever the parameters' is.
    torch.set_default_dtype(torch.float64)
    cases = ",\n".join(
        json.dumps({"optimizer": setup, "trajectory": trajectory(setup)}, separators=(",", ":"))
        for setup in SETUPS
    )
    DESTINATION.write_text(f'{{"torch":"{torch.__version__}","cases":[\n{cases}\n]}}\n')


if __name__ == "__main__":
    main()
