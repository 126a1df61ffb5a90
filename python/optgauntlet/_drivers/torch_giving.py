"""The forms in which a training loop gives a torch optimizer its model's parameters."""

from typing import Any

import torch

Named = list[tuple[str, Any]]


def as_muon_groups(named: Named) -> list[dict[str, object]]:
    groups = {use: [p for _, p in named if (p.ndim >= 2) == use] for use in (True, False)}
    return [{"params": held, "use_muon": use} for use, held in groups.items() if held]


def as_module(named: Named) -> torch.nn.Module:
    """A model that has these parameters, in layers of the types that their names suggest."""
    model = torch.nn.Module()
    for name, parameter in named:
        *path, own = name.split(".")
        layer = model
        for depth, part in enumerate(path, 1):
            if not hasattr(layer, part):
                is_last = depth == len(path)
                layer.add_module(part, layer_for(name) if is_last else torch.nn.Sequential())
            layer = getattr(layer, part)
        layer.register_parameter(own, parameter)
    return model


def layer_for(name: str) -> torch.nn.Module:
    layer: Any = torch.nn.Linear(1, 1, device="meta")
    if "norm" in name:
        layer = torch.nn.LayerNorm(1, device="meta")
    elif "embed" in name:
        layer = torch.nn.Embedding(1, 1, _weight=torch.empty(1, 1))
    elif "conv" in name:
        layer = torch.nn.Conv2d(1, 1, 1, device="meta")
    layer.weight = layer.bias = None
    del layer.weight, layer.bias
    made: torch.nn.Module = layer
    return made


def with_rest_of_model(named: Named, has_gradients: bool) -> Named:
    """Adds idle tensors, so that each part of an optimizer that routes them gets one."""
    shapes = {
        "embed.weight": (4, 3),
        "blocks.0.mlp.weight": (3, 3),
        "blocks.0.mlp.bias": (3,),
        "blocks.0.norm.weight": (3,),
        "head.weight": (4, 3),
    }
    whole = dict(named)
    for name in [name for name in shapes if name not in whole]:
        idle: Any = torch.nn.Parameter(torch.full(shapes[name], 0.1, dtype=named[0][1].dtype))
        idle.is_idle, idle.grad = True, torch.zeros_like(idle) if has_gradients else None
        whole[name] = idle
    return list(whole.items())


def is_own(key: object) -> bool:
    """Whether it is a parameter or a copy of one, such as master weights, and is not idle."""
    return isinstance(key, torch.Tensor) and not hasattr(key, "is_idle")
