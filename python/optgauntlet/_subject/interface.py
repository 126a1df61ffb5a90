"""Tells `check` an optimizer's options, and which scenarios it can be given."""

import inspect
import math
import re

from .._recipes.class_source import LONGEST_CHOICE
from .._recipes.options import find_options
from .._recipes.recipe import Built, Recipe, Way
from .probe import Driving

REST_OF_MODEL = "idle tensors are added, since it needs a whole model"


def interface(recipe: Recipe, driving: Driving) -> dict[str, object]:
    """The fields of the native module's `Interface`, apart from the name."""
    built, way = driving.built or Built(), driving.way
    denied = {
        "checkpoint": not built.has_checkpoints,
        "groups": not driving.keeps_groups,
        "add_group": not (driving.keeps_groups and built.adds_groups),
        "set": "groups" in recipe.abilities and not built.shapes,
    }
    can = {name: not denied.get(name) for name in recipe.abilities}
    can["generator"] = not way.as_generator and Way(way.form, as_generator=True) in recipe.ways()
    can["group_rates"] = bool(built.values) and all("lr" in group for group in built.values)
    facts = {"framework": recipe.versions(), "dtype": recipe.dtype}
    if way.rest_of_model:
        facts["model"] = REST_OF_MODEL
    return {
        "dtype": recipe.dtype,
        "facts": facts,
        "options": _options(recipe, built),
        "can": can,
        "practices": built.practices,
        "is_stock": built.is_stock,
        "scheduled": built.scheduled,
        "evaluates_loss": way.closure is not None,
        "operations": driving.operations,
        "compiles": recipe.compiles,
    }


def _options(recipe: Recipe, built: Built) -> list[dict[str, object]]:
    def in_groups(name: str, value: object) -> bool:
        return bool(built.values) and all(group.get(name, ...) == value for group in built.values)

    signature = recipe.signature
    current, listed = signature.defaults, find_options(recipe.arguments(), signature.defaults)
    options = [
        {**each._asdict(), "in_constructor": True, "in_groups": in_groups(each.name, each.value)}
        for each in listed
    ]
    source = built.source
    for option in options:
        # The members of a tuple such as `betas` have no names of their own in the code.
        is_keyword = option["name"] in current and source.mentioned is not None
        option["is_positive"] = _is_said_to_be_positive(str(option["name"]), recipe.source)
        option["spares_vectors"] = re.sub(r"\d+$", "s", str(option["name"])) + "_1d" in current
        option["is_stored"] = (option["name"], option["value"]) in built.stored
        option["unmentioned"] = is_keyword and option["name"] not in (source.mentioned or ())
    for name, value in current.items():
        is_word = isinstance(value, str) and len(value.encode()) <= LONGEST_CHOICE
        if name in source.choices and (is_word or value is None):
            choice = {
                "name": name,
                "kind": "choice",
                "value": value,
                "choices": source.choices[name],
            }
            options.append({**choice, "in_constructor": True, "in_groups": in_groups(name, value)})
    if signature.takes_any and isinstance(recipe.source, type):
        for name in source.switches:
            if name not in current and not any(name in group for group in built.values):
                switch = {"name": name, "kind": "switch", "value": False}
                options.append({**switch, "in_constructor": True, "in_groups": False})
    rates = [group.get("lr") for group in built.values]
    is_listed = any(each.name == "lr" for each in listed)
    if not is_listed and rates and all(isinstance(r, int | float) and r < math.inf for r in rates):
        rate = {"name": "lr", "kind": "number", "value": rates[0], "in_constructor": False}
        options.insert(0, {**rate, "in_groups": in_groups("lr", rates[0])})
    return options


def _is_said_to_be_positive(name: str, source: object) -> bool:
    demand = rf"\b{re.escape(name)}\b[^.:]{{0,12}} (must|to) be (strictly )?positive"
    return re.search(demand, " ".join((inspect.getdoc(source) or "").split())) is not None
