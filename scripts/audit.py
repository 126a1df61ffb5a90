"""Checks every optimizer of four libraries, for the atlas. `make_atlas.py audit` runs it."""

import inspect
from collections.abc import Iterator
from types import ModuleType

import optax
import pytorch_optimizer
import timm.optim
import torch

# optax has no default rate.
RATE = 1e-3


def torch_classes(module: ModuleType) -> Iterator[str]:
    """Each class that the module's own package defines, under its shortest name."""
    package, seen = module.__name__.partition(".")[0], {torch.optim.Optimizer}
    for name, value in sorted(vars(module).items()):
        is_optimizer = isinstance(value, type) and issubclass(value, torch.optim.Optimizer)
        if is_optimizer and value not in seen and value.__module__.partition(".")[0] == package:
            seen.add(value)
            yield f"{module.__name__}.{name}"


def optax_functions(module: ModuleType) -> Iterator[str]:
    """Each function that makes a whole optimizer, which is to say one that takes a rate."""
    for name, value in sorted(vars(module).items()):
        if not inspect.isfunction(value) or name.startswith(("_", "scale_")):
            continue
        rate = inspect.signature(value).parameters.get("learning_rate")
        if rate is not None:
            has_default = isinstance(rate.default, float)
            yield f"{module.__name__}.{name}" + ("" if has_default else f":lr={RATE}")


def libraries() -> dict[str, list[str]]:
    return {
        "torch": list(torch_classes(torch.optim)),
        "optax": [*optax_functions(optax), *optax_functions(optax.contrib)],
        "pytorch_optimizer": list(torch_classes(pytorch_optimizer)),
        "timm": list(torch_classes(timm.optim)),
    }
