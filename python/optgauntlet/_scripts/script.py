"""A counterexample as a script that needs only the optimizer's own framework."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._commands.call import Operand, call
from .._errors import InputError
from .._networks.network import Networks
from .._subject.fingerprint import behaviour
from .._subject.subject import Subject
from . import formulas
from .driving import or_not_finite, with_driver
from .phases import PhaseScript, trains
from .recording import Recorder, Step
from .source import source_for

_STEP = """def step(driver, evaluate):
    def oracle(x):
        loss, gradient = evaluate(x.tolist())
        return loss, np.array(gradient, float, ndmin=1)

    driver.step(oracle(driver.position())[1], oracle)
    return driver.position().tolist()[0]

"""

_RUN = '''
def run(links, start{skipped}):
    """Runs links on one optimizer. Gives each link's path, and the last one's start and loss."""
    driver, paths = started([start]), []
{skip}    for test, steps{checkpoint_flag} in links:
{place}
{resume}        path = driver.position().tolist()
        for _ in range(steps):
            path.append(step(driver, lambda x: test(x[0] - start)))
{stop}        paths.append(path)
    return driver, paths, start, test(driver.{scored}().item() - start)[0]
'''

_LOOP = """
driver, path = started([{origin}]), [0.0]
for _ in range({periods}):
    for test, steps{checkpoint_flag} in LINKS:
{resume}        for _ in range(steps):
            path.append(step(driver, lambda x: test(x[0]{shift})){shift})
path = path[-{watched}:]
"""

_VERDICTS = {
    "score": """
driver, paths, start, loss = run(LINKS, {origin})
print("loss at the end of the last link, which starts at 0:", loss)
fresh = run(LINKS[-1:], start{before_probe})[3]
print("the same for a fresh optimizer:", fresh)
failed = not loss <= {limit}{if_control_solves}
""",
    "finiteness": """
driver, failed = run(LINKS, {origin})[0], False
""",
    "step_ratio": """
def largest_step(path):
    return max(abs(after - before) for before, after in zip(path, path[1:]))


paths = run(LINKS, {origin})[1]
controls = [([link], path[0]) for link, path in zip(LINKS, paths)]
{in_schedule}usual = max(largest_step(run(*control)[1][0]) for control in controls)
print("largest step on the last link:", largest_step(paths[-1]))
print("largest step of a fresh optimizer on any link:", usual)
failed = largest_step(paths[-1]) > {above} * usual
""",
    "distance_ratio": """distances = [abs(x - {minimum}) for x in path]
print("distance from the bowls' minimum: 0.5 at first, and in the end", max(distances))
failed = not all(distance <= 0.5 * {above} for distance in distances)
""",
    "share_downhill": """travel = sum(abs(after - before) for before, after in zip(path, path[1:]))
downhill = -math.copysign(1, sum(link[0](0.0)[1] * link[1] for link in LINKS))
share = downhill * (path[-1] - path[0]) / travel if travel else 0.0
print("net travel downhill, as a share of all travel:", share)
failed = share < {below}
""",
}

_IN_SCHEDULE = """\
# Each keeps its place in the schedule. Earlier links also run up to that of the largest step.
places = [sum(len(path) - 1 for path in paths[:link]) for link in range(len(paths))]
peak = places[-1] + 1 + int(np.argmax(abs(np.diff(paths[-1]))))
places += [peak - (len(path) - 1) for path in paths[:-1]]
controls = [(*control, place) for control, place in zip(controls * 2, places)]
"""

_RECORDED = """
# Each step: where it begins if the parameters were moved, whether a checkpoint comes first, and
# the loss and gradient of each evaluation in it.
STEPS = [
{steps}]

driver = started(STEPS[0][0])
for place, checkpoint, answers in STEPS:
    if place:
        driver.move_to(np.array(place))
{resume}    remaining = iter(answers)
    step(driver, lambda x: next(remaining, answers[-1]))
"""

_SAME_END = """failing_end = {end}
print("parameters:", driver.position())
failed = np.allclose(driver.position(), failing_end, rtol=1e-3, atol=0)
"""

ENDING = 'print("The failure is reproduced." if failed else "The failure is not reproduced.")\n'
_LOOP_STEPS = 2000


@dataclass(frozen=True)
class _Chain:
    """A counterexample's file, once the native replay has accepted it."""

    failure: str
    links: list[tuple[str, int, bool]]
    origin: float
    # What the failure measures and where it begins, as the native replay reports them.
    criterion: dict[str, Any]
    least_score: float | None
    extreme: bool
    has_tables: bool

    @classmethod
    def read(cls, file: dict[str, Any], replay: dict[str, Any]) -> "_Chain":
        links = [
            (link["test"], int(float(link.get("steps") or 100)), link.get("checkpoint", False))
            for link in file["links"][: replay["links_run"]]
        ]
        least_score = replay["least_score"]
        return cls(
            failure=replay["failure"],
            links=links,
            origin=float(file.get("origin", 0)),
            criterion=replay["criterion"],
            least_score=None if least_score is None else float(least_score),
            extreme=file.get("extreme", replay["failure"] in ("spike", "nonfinite")),
            has_tables=bool(file.get("tests")),
        )

    @property
    def has_checkpoint(self) -> bool:
        return any(checkpoint for _, _, checkpoint in self.links)


def built_in_error(name: str) -> InputError:
    return InputError(f"`{name}` is built in; scripts are for optimizers written in Python")


def script(
    path: Path, subject: Operand, expression: str | None = None, network: Networks | None = None
) -> str:
    if not isinstance(subject, Subject):
        raise built_in_error(subject)
    recorder = Recorder(subject)
    output = call("replay", [path], {"optimizer": recorder, "network": network})
    replay = json.loads(output.json)
    file = json.loads(path.read_text("utf-8-sig").lower())
    if trains(file):
        # The replay may have taken the rate from the file.
        subject = recorder.variants.get(replay["optimizer"], subject)
        code = PhaseScript(file, replay, network).written(subject, expression)
    else:
        code = _on_tests(_Chain.read(file, replay), subject, expression, recorder.steps)
    lines = [*output.text.strip("\n").splitlines(), f"Seen with {subject.bare.versions()}."]
    comments = "".join(f"# {formulas.plain(line)}".rstrip() + "\n" for line in lines)
    title = f'"""A counterexample found by optgauntlet: {replay["failure"]}."""\n'
    return "\n".join([title, comments, code + ENDING])


def _on_tests(chain: _Chain, subject: Subject, expression: str | None, steps: list[Step]) -> str:
    recipe, checkpoints = subject.recipe, chain.has_checkpoint and subject.has_checkpoints
    names = list(dict.fromkeys(name for name, _, _ in chain.links))
    shown = [] if chain.has_tables else [formulas.shown(name) for name in names]
    if shown and all(map(formulas.has_short_formula, shown)):
        body = _with_formulas(chain, dict(zip(names, shown, strict=True)), subject, checkpoints)
    else:
        body = _with_recording(chain, steps, subject, checkpoints)
    source = source_for(recipe, expression, behaviour)
    parameters = recipe.on_a_test(len(steps[0].end) if steps else 1, 1)
    return with_driver(_STEP + body, recipe, parameters, source, {"math": "import math"})


def _with_formulas(
    chain: _Chain, tests: dict[str, dict[str, Any]], subject: Subject, checkpoints: bool
) -> str:
    functions = {name: f"test_{number}" for number, name in enumerate(tests, 1)}
    text = "".join(f"\n{formulas.function(functions[n], tests[n])}\n" for n in tests)
    links = ", ".join(
        f"({functions[name]}, {steps}" + f", {bool(checkpoint)}" * checkpoints + ")"
        for name, steps, checkpoint in chain.links
    )
    legend = "test, steps" + ", checkpoint first" * checkpoints
    text += f"\nLINKS = [{links}]  # {legend}\n"
    shared = {
        "origin": chain.origin,
        "checkpoint_flag": ", checkpoint" * checkpoints,
        "resume": "        if checkpoint:\n            driver = driver.resumed()\n" * checkpoints,
    }
    probe = tests[chain.links[-1][0]]
    measure = chain.criterion["measure"]
    if measure in ("distance_ratio", "share_downhill"):
        period = sum(steps for _, steps, _ in chain.links)
        periods = _LOOP_STEPS // period
        watched = period if measure == "distance_ratio" else periods // 2 * period + 1
        shift = f" - {chain.origin}" if chain.origin else ""
        minimum = -0.5 if formulas.is_mirrored(probe) else 0.5
        loop = _LOOP.format(periods=periods, watched=watched, shift=shift, **shared)
        return text + loop + _VERDICTS[measure].format(minimum=minimum, **chain.criterion)

    scored = "eval_point" if subject.traits.has_eval_point else "position"
    moved = (
        f"        start = driver.{scored}().item()  # Each test starts where the last one ended."
    )
    # On the extreme pool, a falling loss ends no link.
    change = "test(path[-1] - start)[0]" if chain.extreme else "abs(test(path[-1] - start)[0])"
    stop = f"            if {change} > 1e10:\n                break\n"
    scheduled = subject.is_scheduled
    text += "\n" + _RUN.format(
        place="        driver.move_to(np.array([start]))"
        if subject.traits.position_free
        else moved,
        stop="" if chain.extreme and measure != "score" else stop,
        scored=scored,
        skipped=", skipped=0" * scheduled,
        skip="    driver.skip_schedule(skipped)\n" * scheduled,
        **shared,
    )
    limit = 1e10
    if chain.least_score is not None and math.isfinite(chain.least_score):
        limit = min(limit, -chain.least_score * float(probe["reference"]))
    if_control_solves = ""
    if least_control := chain.criterion.get("least_control"):
        if_control_solves = f" and fresh <= {-least_control * float(probe['reference'])}"
    verdict = _VERDICTS[measure].format(
        origin=chain.origin,
        limit=limit,
        if_control_solves=if_control_solves,
        before_probe=", sum(len(path) - 1 for path in paths[:-1])" * scheduled,
        in_schedule=_IN_SCHEDULE * scheduled,
        **chain.criterion,
    )
    return f"{text}\n{verdict}" + or_not_finite(subject) * (
        chain.failure == "blowup" or measure == "finiteness"
    )


def _with_recording(chain: _Chain, steps: list[Step], subject: Subject, checkpoints: bool) -> str:
    """Noise and several dimensions have no short formula, so the gradients are listed."""
    number = formulas.literal
    rows = "".join(
        f"    ({number(step.moved_to)}, {step.checkpoint}, {number(step.answers)}),\n"
        for step in steps
    )
    end = steps[-1].end
    if chain.criterion["measure"] == "finiteness" or not all(map(math.isfinite, end)):
        verdict = "failed = False\n" + or_not_finite(subject)
    else:
        verdict = _SAME_END.format(end=number(end))
    resume = "    if checkpoint:\n        driver = driver.resumed()\n" * checkpoints
    return _RECORDED.format(steps=rows, resume=resume) + verdict
