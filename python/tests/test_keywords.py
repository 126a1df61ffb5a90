import dataclasses
import inspect
import typing

import pytest
from command_line import flags_of

import optgauntlet
from optgauntlet.testing import (
    assert_certified,
    assert_robust,
    assert_unchanged,
    parametrize_with_checks,
)

FUNCTIONS = [
    name
    for name in optgauntlet.__all__
    if inspect.isfunction(getattr(optgauntlet, name)) and name not in ("slice_model", "diagnose")
]
OPERANDS = {"optimizer", "optimizers", "first", "second", "test", "counterexample", "proof"}
PYTHON_ONLY = {"executor", "corpus"}
SETUP = {field.name for field in dataclasses.fields(optgauntlet.Setup)} - {"optimizer"}
# A result has methods for the first three, and the others belong to the optimizer.
COMMAND_ONLY = {"help", "json", "csv"} | SETUP - {"values"}


def keywords_as_flags(function):
    parameters = inspect.signature(function).parameters
    (options,) = typing.get_args(parameters["options"].annotation)
    named = parameters.keys() - OPERANDS - PYTHON_ONLY - {"options"}
    keywords = named | (options.__annotations__.keys() - SETUP)
    if function is optgauntlet.replay:
        keywords.add("optimizer")
    return {"values" if key == "among" else key.replace("_", "-") for key in keywords}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_a_keyword_for_each_flag_and_no_other(name):
    assert keywords_as_flags(getattr(optgauntlet, name)) == flags_of(name) - COMMAND_ONLY


def test_the_gates_have_the_keywords_of_their_commands():
    assert keywords_as_flags(assert_certified) == flags_of("certify") - COMMAND_ONLY
    of_check = flags_of("check") - COMMAND_ONLY - {"out"}
    assert keywords_as_flags(parametrize_with_checks) == of_check - {"snapshot", "update"}
    of_laws = {"like", "claims", "slow-habits", "expect", "budget"}
    assert keywords_as_flags(assert_unchanged) == of_check - of_laws


def test_assert_robust_has_the_keywords_of_attack():
    assert keywords_as_flags(assert_robust) == flags_of("attack") - COMMAND_ONLY - {
        "out",
        "require",
    }


def test_a_request_is_refused_by_its_keywords():
    for options, cause in [
        ({"max_step": 5}, "unknown keyword `max_step`; did you mean `max_steps`"),
        ({"require": "yes"}, "`require` is a switch"),
        ({"pool": ["mild", "noisy"]}, "`pool` cannot be a list"),
        ({"budget": 2.5}, "invalid value '2.5'"),
    ]:
        with pytest.raises(optgauntlet.InputError, match=cause):
            optgauntlet.attack("adam", **options)
