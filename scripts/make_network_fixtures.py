"""Record in tests/data/networks.json how torch trains the built-in networks, which we must match.

Run from anywhere: python scripts/make_network_fixtures.py
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from make_torch_fixtures import RULES

from optgauntlet._scripts.networks import NETWORKS, BuiltIn, Phase, run_key

ROOT = Path(__file__).parent.parent
DATA = ROOT / "src" / "network" / "data"
DESTINATION = ROOT / "tests" / "data" / "networks.json"

RUN = run_key(seed=0, run=0)
# How far apart the recorded numbers of a gradient lie.
EVERY = 7
EVERY_IN_LARGE = 23
SETUPS = ("adam:lr=0.003", "momentum:lr=0.01", "adamw:lr=0.003")

Link = dict[str, Any]


def start(network: BuiltIn) -> dict[str, torch.Tensor]:
    return {name: tensor.requires_grad_() for name, tensor in network.start(RUN).items()}


def first_gradient(network: BuiltIn) -> dict[str, Any]:
    tensors = start(network)
    loss = network.loss(tensors, Phase().draw(network, RUN, stream=0, step=0))
    gradients = torch.autograd.grad(loss, list(tensors.values()))
    numbers = torch.nn.utils.parameters_to_vector(each.contiguous() for each in gradients)
    every = EVERY if len(numbers) < 10_000 else EVERY_IN_LARGE
    return {"loss": loss.item(), "every": every, "numbers": numbers[::every].tolist()}


def final_loss(network: BuiltIn, setup: str, links: list[Link]) -> float:
    rule, _, rate = setup.partition(":lr=")
    tensors = start(network)
    optimizer = RULES[rule](tensors.values(), lr=float(rate))
    for stream, link in enumerate(links):
        phase = Phase.parse(link["test"])
        optimizer.param_groups[0]["lr"] = phase.rate * float(rate)
        frozen = [name for name in tensors if phase.is_frozen(name)]
        held = {name: tensors[name].detach().clone() for name in frozen}
        for step in range(link["steps"]):
            optimizer.zero_grad()
            loss = network.loss(tensors, phase.draw(network, RUN, stream, step))
            (phase.loss_scale * loss).backward()
            for name in frozen:
                tensors[name].grad = torch.zeros_like(tensors[name])
            optimizer.step()
            for name in frozen:
                tensors[name].detach().copy_(held[name])
    return float(network.held_out_loss(tensors).detach())


def each_kind_of_phase(name: str, network: BuiltIn) -> list[Link]:
    layers = list(dict.fromkeys(tensor.partition(".")[0] for tensor in network.shapes))
    options = ["repeat=2", "part=1", "part=2", "batch=2", "batch=37", "wrong_labels"]
    options += [f"frozen={layer}" for layer in dict.fromkeys([layers[0], layers[-1]])]
    options += ["rate=3", "loss_scale=0.01", "loss_scale=10,rate=0"]
    primers = [{"test": f"network/{name}:{option}", "steps": 5} for option in options]
    return [*primers, {"test": f"network/{name}", "steps": 100}]


def stressed_loss(
    network: BuiltIn, run: int, scale: Callable[[int], float], rate: float, warms_up: bool
) -> float:
    """After a plain loop of AdamW on the schedule of `margins`."""
    key, warm_up = run_key(seed=0, run=run), network.steps // 10
    tensors = {name: tensor.requires_grad_() for name, tensor in network.start(key).items()}
    optimizer = torch.optim.AdamW(tensors.values(), lr=rate)

    def factor(step: int) -> float:
        if step < warm_up:
            return (step + 1) / warm_up if warms_up else 1
        return (1 + math.cos(math.pi * (step - warm_up) / (network.steps - warm_up))) / 2

    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    for step in range(network.steps):
        optimizer.zero_grad()
        (scale(step) * network.loss(tensors, Phase().draw(network, key, 0, step))).backward()
        optimizer.step()
        scheduler.step()
    return float(network.held_out_loss(tensors).detach())


def shares_kept(network: BuiltIn, rate: float = 0.001) -> dict[str, Any]:
    """By each of three seeds, at one dose of each stress that needs no search."""
    steps = network.steps
    stresses: dict[str, tuple[float, Callable[[int], float], float, bool]] = {
        "rate": (3, lambda step: 1, 3 * rate, True),
        "cold_start": (1, lambda step: 1, rate, False),
        "spike": (10, lambda step: 10 if step == steps // 5 else 1, rate, True),
        "outliers": (10, lambda step: 10 if step % 20 == 10 else 1, rate, True),
        "quiet": (10, lambda step: 0.1 if step < 2 * steps // 5 else 1, rate, True),
    }
    kept: dict[str, list[float]] = {name: [] for name in stresses}
    for run in range(3):
        untrained = network.held_out_loss(network.start(run_key(seed=0, run=run))).item()
        fall = untrained - stressed_loss(network, run, lambda step: 1, rate, True)
        for name, stress in stresses.items():
            kept[name].append((untrained - stressed_loss(network, run, *stress[1:])) / fall)
    points = {name: {"dose": dose, "kept": kept[name]} for name, (dose, *_) in stresses.items()}
    return {"optimizer": f"adamw:lr={rate}", "points": points}


def fixture(name: str) -> dict[str, Any]:
    kind = NETWORKS[name]
    network = kind((DATA / kind.file).read_bytes(), torch, torch.nn.functional, torch.float64)
    run = [{"test": f"network/{name}", "steps": kind.steps // kind.stretches}] * kind.stretches
    links = each_kind_of_phase(name, network)
    return {
        "start_loss": network.held_out_loss(network.start(RUN)).item(),
        "gradient": first_gradient(network),
        "runs": [{"optimizer": each, "loss": final_loss(network, each, run)} for each in SETUPS],
        "phases": [
            {"optimizer": SETUPS[0], "links": links, "loss": final_loss(network, SETUPS[0], links)}
        ],
        **({"margins": shares_kept(network)} if name == "classifier" else {}),
    }


def main() -> None:
    torch.set_default_dtype(torch.float64)
    lines = (f'"{name}":{json.dumps(fixture(name), separators=(",", ":"))}' for name in NETWORKS)
    DESTINATION.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
