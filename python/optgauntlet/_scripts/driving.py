"""The part of a chain's script that starts the same driver as the engine did."""

from importlib import import_module
from typing import Any

import numpy as np

from .._recipes.parameters import Parameters
from .._recipes.recipe import Recipe, Way
from .._subject.subject import Subject
from .assembly import assembled
from .copies import definitions_in
from .source import Source

_SHARED = ("state", "driver", "plateau")
_MODULES = {
    "torch": (
        "torch_giving",
        "torch_schedulers",
        "torch_state",
        "torch_driver",
        "torch_practices",
        "torch_sharding",
    ),
    "optax": ("optax_lookahead", "traced_oracle", "optax_driver", "optax_practices"),
    "numpy": ("numpy_driver",),
}
_STAND_IN = "_verbatim_"

_STARTED = '''TENSORS = {tensors}


{make}def started(x):
    """A fresh optimizer at x."""
    seed({seed})
{before}    return {driver}
'''
_TORCH_MAKE = f"""def make(parameters):
    {_STAND_IN}params = {{given}}
{{resets}}    return {_STAND_IN}


"""


def helpers_of(framework: str) -> dict[str, str]:
    names = (*_SHARED, *_MODULES[framework])
    return definitions_in(*(import_module(f"..._drivers.{name}", __name__) for name in names))


def given(way: Way, named: str, listed: str, as_generator: bool = False) -> str:
    """What a torch optimizer is built on, from the parameters with and without their names."""
    if way.rest_of_model:
        named = f"with_rest_of_model({named}, {way.rest_of_model == 'zero'})"
        listed = f"[p for _, p in {named}]"
    if way.form in ("module", "muon"):
        return f"{'as_module' if way.form == 'module' else 'as_muon_groups'}({named})"
    listed = named if way.form == "named" else listed
    return f"iter({listed})" if way.as_generator or as_generator else listed


def with_driver(
    code: str, recipe: Recipe, parameters: Parameters, source: Source, helpers: dict[str, str]
) -> str:
    """`code` after the user's optimizer, the driver, and a function `started(x)`."""
    framework, closure, make, before = recipe.packages[0], recipe.way.closure, "", ""
    is_test, number = parameters.purpose == "test", parameters.seed * 1_000_003 % 2**32
    with recipe.session():
        driver = recipe.build(parameters, np.zeros((parameters.size, *[1] * is_test)))
        members = recipe.built(driver).members
    arguments = "TENSORS, np.array(x, float)"
    if framework == "torch":
        make = _TORCH_MAKE.format(
            given=given(recipe.way, "parameters", "[p for _, p in parameters]"),
            resets="".join(f"    {line}\n" for line in source.resets),
        )
        before = f"    torch.manual_seed({number})\n"
        arguments += f", {closure!r}"
        if any(each.reads_the_loss for each in members):
            arguments += ", metric_on_a_test" if is_test else ", metric_on_a_network"
        made = f"TorchDriver(make, {arguments})"
    elif framework == "optax":
        own: Any = recipe
        shown = ", positive_loss" * (is_test and own.needs_positive_loss(driver))
        oracle = f", TracedOracle({closure!r}{shown})" if closure else ""
        make = f"COMPILED = Compiled(lambda: {_STAND_IN}{oracle})\n\n\n"
        made = f"OptaxDriver(COMPILED, {arguments})"
    else:
        made = f"NumpyDriver({_STAND_IN}, {arguments})"
        source.imports |= {"import ml_dtypes"} if recipe.dtype == "bfloat16" else set()
    tensors = "".join(f"    Tensor{tuple(each)[:3]},\n" for each in parameters.tensors)
    started = _STARTED.format(
        tensors=f"[\n{tensors}]", make=make, seed=number, before=before, driver=made
    )
    verbatim = {_STAND_IN: source.expression, f"{_STAND_IN}params": "params"}
    return assembled(f"{started}\n\n{code}", helpers_of(framework) | helpers, source, verbatim)


def or_not_finite(subject: Subject) -> str:
    """Lines that also set `failed` if a parameter or the state of `driver` is not finite."""
    sentinels = sorted(subject.driving.sentinels)
    return f"""spoilt = driver.non_finite_parts(){f".difference({sentinels})" * bool(sentinels)}
print("parameters:", driver.position(), "parts of the state that are not finite:", sorted(spoilt))
failed = failed or bool(spoilt) or not np.isfinite(driver.position()).all()
"""
