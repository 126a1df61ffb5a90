"""What a defect's script measures, and when it says that the defect is reproduced."""

from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

from .loops import Loop, indented
from .scenario import Scenario, Tensor, finite

_MOVE = "move = x[{step}] - x[{since}]\n"
_SAME = """
print("{move}:", move)
print("expected:", expected)
print("norm of the difference:", float({norm}(move - expected)), "allowed:", {limit})
failed = not {norm}(move - expected) <= {limit}
"""

_VERDICTS = {
    "runs": "failed = not scenario()",
    "same": "x, y = scenario(), twin()\n" + _MOVE + "expected = y[{step}] - y[{since}]" + _SAME,
    "like": "x = scenario()\n" + _MOVE + "{expected}" + _SAME,
    "differs": """
failed = all((first == second).all() for first, second in zip(scenario(), twin()))
print("both runs end with the same parameters:", failed)
""",
    "stays": """
x = scenario()
print("distance moved:", float({norm}(x[-1] - x[0])), "allowed:", {limit})
failed = not {norm}(x[-1] - x[0]) <= {limit}
""",
    "bounded": """
x = scenario()
largest = max(float(abs(after - before).max()) for before, after in zip(x, x[1:]))
print("largest move of a coordinate in one step:", largest, "allowed:", {limit})
failed = not largest <= {limit}
""",
    "counts": """
count = scenario()
print("its count of the steps:", count)
failed = count == 256
""",
    "descends": """
before, after = scenario()
print("the bowl's loss before:", before, "and after:", after)
failed = not after < before
""",
    "decays": """
x = scenario()
print("its norm before:", float({norm}(x[0])), "and after:", float({norm}(x[-1])))
failed = not {norm}(x[-1]) <= {norm}(x[0])
""",
    "decoupled": """
x, y = scenario(), twin()
# What the decay adds to a step. If it is decoupled, that is always the same, and along x[0].
first, later = ((x[t] - x[t - 1]) - (y[t] - y[t - 1]) for t in (1, {step}))
across = later - x[0] * (later @ x[0]) / (x[0] @ x[0])
print("its change from step 1 to step {step}:", float({norm}(later - first)), "allowed:", {limit})
print("its part that is not along the parameter:", float({norm}(across)))
failed = not ({norm}(later - first) <= {limit} and {norm}(across) <= {limit})
""",
}


@dataclass(frozen=True)
class Evidence:
    # The file's `test`, or `like` for the test `same` against listed numbers.
    test: str
    tensor: int
    step: int
    summed: bool
    limit: float
    expected: list[float]
    part: str | None
    stop: str | None

    @classmethod
    def read(cls, fields: Mapping[str, Any], scenarios: Mapping[str, Scenario]) -> "Evidence":
        is_listed = fields["test"] == "same" and fields.get("expected") is not None
        evidence = cls(
            test="like" if is_listed and "twin" not in scenarios else fields["test"],
            tensor=int(fields.get("tensor") or 0),
            step=int(fields.get("step") or 0),
            summed=bool(fields.get("summed")),
            limit=finite(fields.get("limit") or 0),
            expected=[*map(finite, fields.get("expected") or [])],
            part=fields.get("part") and str(fields["part"]),
            stop=fields.get("stop") and str(fields["stop"]),
        )
        if evidence.test not in _VERDICTS:
            raise ValueError(f"unknown test {evidence.test!r}")
        verdict = _VERDICTS[evidence.test]
        for name in ("scenario", "twin") if "twin()" in verdict else ("scenario",):
            if not 0 <= evidence.tensor < len(scenarios[name].tensors):
                raise ValueError(f"the {name} has no tensor {evidence.tensor}")
            if "{step}" in verdict and not 1 <= evidence.step <= scenarios[name].steps:
                raise ValueError(f"the {name} has no step {evidence.step}")
        return evidence

    def watched(self, scenario: Scenario) -> Tensor | None:
        """The tensor whose position after each step the verdict needs."""
        if self.test in ("runs", "differs", "descends", "counts"):
            return None
        return scenario.tensors[self.tensor]

    def result(self, loop: Loop) -> list[str]:
        """The lines that end a scenario's function."""
        ends = f"[{', '.join(map(loop.position, loop.tensors))}]"
        if self.test == "differs":
            return [f"return {ends}"]
        if self.test == "counts":
            held = loop.state_part(self.part or "")
            return [f"return max(float(count) for count in {held} if count is not None)"]
        if self.test == "descends":
            tensor = loop.tensors[self.tensor]
            gradient = loop.scenario.links[-1].gradients[self.tensor]
            loss = f"float((slope**2).sum()) / {2 * abs(gradient.scale)!r}"
            slopes = ", ".join(loop.bowl_gradients(tensor))
            return [f"return [{loss} for slope in ({slopes})]"]
        if self.test != "runs":
            return ["return x"]
        lines = [f"ends = {ends}", 'print("parameters:", *ends)']
        sound = f"all({loop.arrays}.isfinite(end).all() for end in ends)"
        if self.part:
            lines += [f"part = {loop.state_part(self.part)}", f"print({self.part + ':'!r}, part)"]
            sound += " and finite(part)"
        return [*lines, f"return {sound}"]

    def verdict(self, arrays: str) -> list[str]:
        """Lines that run the scenarios and set `failed`."""
        make = "torch.tensor" if arrays == "torch" else "np.array"
        numbers = indented(wrap(", ".join(map(repr, self.expected)), 88, break_on_hyphens=False))
        text = _VERDICTS[self.test].format(
            norm=f"{arrays}.linalg.norm",
            limit=self.limit,
            step=self.step,
            since=0 if self.summed else self.step - 1,
            move=f"move {'up to' if self.summed else 'in'} step {self.step}",
            expected="\n".join([f"expected = {make}([", *numbers, f"], dtype={arrays}.float64)"]),
        )
        return text.strip().splitlines()
