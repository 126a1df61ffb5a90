"""The pytest cases of `parametrize_with_checks`."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from .._errors import InputError
from .._recipes import is_transformation
from .._subject import names
from .._subject.setup import Setup
from .functions import check
from .results import Check, Defect

Expected = str | Iterable[str] | Mapping[str, str] | None

# Cases are collected before anything runs, so they cannot be read off a result.
LAWS = (
    "runs",
    "descends",
    "bounded",
    "resumes",
    "paths",
    "maximize",
    "groups",
    "absent",
    "memory",
    "options",
    "precision",
    "validates",
    "tensor_rate",
    "copying",
    "loss_scaling",
    "wrapping",
)


def cases(
    optimizers: Iterable[object],
    expect: Expected | Callable[[Any], Expected],
    options: Mapping[str, Any],
) -> list[Any]:
    import pytest

    if isinstance(optimizers, str | Setup) or callable(optimizers) or is_transformation(optimizers):
        raise InputError("give the optimizers as a list, even if there is only one")
    if not (listed := list(optimizers)):
        raise InputError("the list of optimizers is empty")
    if given := sorted(options.keys() & {"snapshot", "update", "out"}):
        raise InputError(f"`{given[0]}` is for one optimizer; use assert_unchanged or check")
    checks = _Checks(expect, options)
    # With `--dist loadgroup`, the cases that share a run go to one worker.
    has_xdist = "xdist.plugin" in sys.modules
    return [
        pytest.param(
            optimizer,
            partial(checks.assert_law, law),
            id=f"{name}-{law}",
            marks=[pytest.mark.xdist_group(f"optimizer{number}")] if has_xdist else [],
        )
        for number, (optimizer, name) in enumerate(zip(listed, _unique_names(listed), strict=True))
        for law in checks.laws
    ]


class _Checks:
    """Runs `check` for an optimizer when the first of its cases asks."""

    def __init__(
        self, expect: Expected | Callable[[Any], Expected], options: Mapping[str, Any]
    ) -> None:
        self._expect, self._options = expect, options
        given = options.get("claims") or []
        listed = ",".join([given] if isinstance(given, str) else given).lower().replace("-", "_")
        claims = filter(None, map(str.strip, listed.split(",")))
        like = [] if options.get("like") is None else ["like"]
        self._named = [*like, *claims]
        slow = ["sharding", "compiling"] if options.get("slow_habits") else []
        self.laws = list(dict.fromkeys([*LAWS, *slow, *self._named]))
        # By id, since an optimizer need not be hashable. It is kept so that the id stays its own.
        self._done: dict[int, tuple[object, Check | Exception]] = {}

    def assert_law(self, law: str, optimizer: object) -> None:
        __tracebackhide__ = True
        import pytest

        reasons = self._reasons(optimizer)
        result = self._result(optimizer, list(reasons))
        defects = [defect for defect in result.defects if defect.law == law]
        faults = [
            _report(defect) for defect in defects if not (defect.expected or defect.in_framework)
        ]
        faults += [
            f"No defect has the key {key!r} any more. Remove it from `expect`."
            for key in result["gone"]
            if self._law_of(key) == law
        ]
        if faults:
            raise AssertionError("\n\n".join(faults))
        if defects:
            pytest.xfail("; ".join(_excuse(defect, reasons) for defect in defects))
        if result["laws"][law] == "not_tried":
            assert law not in self._named, (
                f"`{law}` could not be tried, since {result['reasons'][law]}."
            )
            pytest.skip(result["reasons"][law])

    def _reasons(self, optimizer: object) -> Mapping[str, str]:
        expected = self._expect(optimizer) if callable(self._expect) else self._expect
        if isinstance(expected, Mapping):
            return expected
        return dict.fromkeys([expected] if isinstance(expected, str) else expected or (), "")

    def _result(self, optimizer: object, keys: list[str]) -> Check:
        __tracebackhide__ = True
        if id(optimizer) not in self._done:
            try:
                self._done[id(optimizer)] = (
                    optimizer,
                    check(optimizer, expect=keys, **self._options),
                )
            except Exception as error:
                self._done[id(optimizer)] = optimizer, error
        _, result = self._done[id(optimizer)]
        if isinstance(result, Exception):
            raise result
        return result

    def _law_of(self, key: str) -> str:
        """The one case that answers for an expected key, even if the key names no law."""
        named = (law for law in self.laws if _matches(law, key.partition("/")[0]))
        return next(named, self.laws[0])


def _matches(text: str, pattern: str) -> bool:
    return fnmatchcase(text.lower(), pattern.strip().lower())


def _report(defect: Defect) -> str:
    try:
        return f"{defect!r}\n\n{defect.script()}"
    except InputError as error:
        return f"{defect!r}\n\nThere is no script: {error}."


def _excuse(defect: Defect, reasons: Mapping[str, str]) -> str:
    keys = (defect.key, *defect.also)
    given = (why for key, why in reasons.items() if why and any(_matches(own, key) for own in keys))
    return f"{defect.key}: {next(given, defect.summary)}"


def _unique_names(optimizers: list[object]) -> Iterator[str]:
    taken: set[str] = set()
    for base in map(_name, optimizers):
        name, copies = base, 1
        while name in taken:
            copies += 1
            name = f"{base}_{copies}"
        taken.add(name)
        yield name


def _name(optimizer: object) -> str:
    """The same in every process, so never a `repr`, which may hold an address."""
    if isinstance(optimizer, Setup):
        shown = {key: value for key in ("dtype", "layout") if (value := getattr(optimizer, key))}
        return optimizer.name or names.spell(
            _name(optimizer.optimizer), {**optimizer.values, **shown}
        )
    if isinstance(optimizer, partial):
        return names.spell(_name(optimizer.func), optimizer.keywords)
    if isinstance(optimizer, str):
        return optimizer
    if is_transformation(optimizer):
        return "optax"
    return str(getattr(optimizer, "__name__", type(optimizer).__name__)).strip("<>")
