"""The code of a script for a chain of phases of training. It does what `chain/phases/` does."""

import json
import math
import re
from dataclasses import asdict, replace
from pprint import pformat
from typing import Any

from .._commands.call import call
from .._commands.resolver import imported_network
from .._drivers.driver import Tensor
from .._errors import InputError
from .._networks.network import Network, Networks, listed
from .._recipes.parameters import Parameters
from .._subject.fingerprint import behaviour
from .._subject.probe import Trial
from .._subject.subject import Subject
from . import network_source, networks
from .assembly import assembled
from .copies import definitions_in
from .driving import or_not_finite, with_driver
from .networks import Phase
from .source import source_for

_PREFIX = "network/"
_ONE_THREAD = "torch.set_num_threads(1)  # As in the run that found it.\n\n\n"

_TRAIN = '''
PHASES = [  # phase, steps, the stream of its batches{legend}
{phases}]


def train(x, phases{skipped}):
    """Trains one optimizer through the phases, and stops at a blow-up."""
    driver, lengths = started(x), []
{skip}    for phase, steps, stream{checkpoint_flag} in phases:
        start, is_stopped = {scored}, False
{prepare}        frozen = np.repeat(list(map(phase.is_frozen, SIZES)), list(SIZES.values()))
        lengths.append([])

        def oracle(point):
            loss, gradient = loss_and_gradient(point, phase, stream, step)
            return phase.loss_scale * loss, np.where(frozen, 0, phase.loss_scale * gradient)

        try:
            for step in range(steps):
                loss, gradient = oracle(x)
                if is_stopped := not loss < 1e10 * max(phase.loss_scale, 1):
                    break
                driver.step(gradient, oracle)
                before, x = x, np.where(frozen, x, {moved})
                driver.move_to(x)
                lengths[-1].append(abs(x - before).max())
        except Exception:
            traceback.print_exc()
            is_stopped, driver = True, None
        loss = math.inf if is_stopped else held_out_loss({scored})
        if not loss < 1e10:
            loss = math.inf
            break
    return SimpleNamespace(loss=loss, driver=driver, lengths=lengths, last_start=start)


carried = train(START, PHASES)
fresh = train(carried.last_start, PHASES[: len(carried.lengths)][-1:]{before_probe})
print("held-out loss before any training:", held_out_loss(START))
print("as the last phase begins:", held_out_loss(carried.last_start))
print("at its end:", carried.loss)
print("the same for a fresh optimizer that takes over for the last phase:", fresh.loss)
'''

_COURSE = '''
PHASES = [  # phase, steps
{phases}]


def train(phases):
    """One training run through the phases. Gives its held-out loss, or inf after a blow-up."""
    driver, x = started(START), START
    by_step = [phase for phase, steps in phases for _ in range(steps)]
    schedule = {schedule}

    def oracle(point):
        loss, gradient = loss_and_gradient(point, phase, 0, step)
        return phase.loss_scale * loss, np.where(frozen, 0, phase.loss_scale * gradient)

    for step, phase in enumerate(by_step):
        frozen = np.repeat(list(map(phase.is_frozen, SIZES)), list(SIZES.values()))
        {factor} = phase.rate * schedule[step]
        loss, gradient = oracle(x)
        if not loss < 1e10 * max(phase.loss_scale, 1):
            return math.inf
        try:
            driver.step(gradient, oracle)
        except Exception:
            traceback.print_exc()
            return math.inf
        x = np.where(frozen, x, {moved})
        driver.move_to(x)
    return held_out_loss({scored})


untrained, disturbed = held_out_loss(START), train(PHASES)
undisturbed = train([(Phase(), sum(steps for _, steps in PHASES))])
kept = (untrained - disturbed) / (untrained - undisturbed) if undisturbed < untrained else 0
print("held-out loss before any training:", untrained)
print("at the end of the run:", disturbed)
print("at the end of the same run, undisturbed:", undisturbed)
print("share of the fall in loss that is kept:", kept)
failed = not kept >= {below}
'''

_VERDICTS = {
    "score": """ADAMW_FALL = {reference!r}  # How far tuned AdamW lowers the loss, which scores 1.
failed = {condition}
""",
    "finiteness": """driver, failed = carried.driver or started(START), carried.driver is None
{or_not_finite}""",
    "step_ratio": """earlier = zip(PHASES, carried.lengths[:-1])
means = [np.mean(own) / p.rate for (p, *_), own in earlier if p.loss_scale <= 1 and p.rate > 0]
largest, usual = max(carried.lengths[-1], default=0), max([0, *fresh.lengths[-1], *means])
print("largest move of a parameter in the last phase:", largest)
print("the fresh optimizer's largest, or an earlier phase's mean if that is more:", usual)
failed = bool(largest > {above} * usual)
""",
}


_ON_OWN_NETWORK = """{make}
CHAIN = {chain}
network = _verbatim_network

with tempfile.TemporaryDirectory() as folder:
    file = pathlib.Path(folder, "chain.json")
    file.write_text(json.dumps(CHAIN))
    result = optgauntlet.replay(file, optimizer, network=network{dtype})
print(result)
failed = result["failed"]
"""
_FACTORY = """def optimizer({first}):
    _verbatim_params = {first}
    return _verbatim_optimizer

"""
_IMPORTS = {
    **{
        name: f"import {name}"
        for name in ("json", "optgauntlet", "pathlib", "tempfile", "traceback")
    },
    "SimpleNamespace": "from types import SimpleNamespace",
}
_READ_BY_A_REPLAY = ("failure", "links", "seed", "diverged_below")


def trains(file: dict[str, Any]) -> bool:
    return str(file["links"][0]["test"]).strip().startswith(_PREFIX)


class PhaseScript:
    """`file` is a counterexample in lower case, and `replay` what the native replay made of it."""

    def __init__(
        self, file: dict[str, Any], replay: dict[str, Any], given: Networks | None
    ) -> None:
        self._file, self._replay, self._seed = file, replay, int(file.get("seed", 0))
        self._is_course = replay["criterion"]["measure"] == "share_kept"
        self._links = file["links"][: None if self._is_course else replay["links_run"]]
        self._run = int(self._links[0].get("stream") or 0) if self._is_course else 0
        name = self._links[0]["test"].strip().removeprefix(_PREFIX).partition(":")[0].strip()
        self._network: Network | str = name
        self._path = None
        for each in listed(given):
            own = imported_network(each) if isinstance(each, str) else each
            if own is not None and own.name.lower() == name:
                self._network, self._path = own, each if isinstance(each, str) else None

    def written(self, subject: Subject, expression: str | None) -> str:
        if isinstance(self._network, Network):
            return self._on_own_network(self._network, subject, expression)
        shapes = networks.NETWORKS[self._network].shapes
        tensors = tuple(Tensor(name, shape, "float64") for name, shape in shapes.items())
        seed = int(networks.named(networks.run_key(self._seed, self._run), "optimizer")) >> 33
        with subject.bare.session():
            fit = replace(subject.fit(Parameters(tensors, "training")), traces_rate=False)
        recipe, parameters = fit.applied_to(
            subject.recipe, Parameters(tensors, "training", seed=seed)
        )
        source = source_for(recipe, expression, lambda own: Trial.of(own, parameters, 10).path)
        imports, code = network_source.built_in(self._network, "optax" in recipe.packages)
        source.imports |= imports

        code = f"RUN = run_key({self._seed}, {self._run})\n{code}\n"
        if self._is_course:
            code += self._course(subject, fit.scales_rate)
        else:
            code += self._relay(subject, fit.scales_rate) + self._verdict(subject)
        code = _ONE_THREAD * ("import torch" in imports) + code
        helpers = definitions_in(networks) | _IMPORTS
        return with_driver(code, recipe, parameters, source, helpers)

    def _on_own_network(self, network: Network, subject: Subject, expression: str | None) -> str:
        """Only this package can pick a user's batches and dropout as it did, so it is imported."""
        recipe, dtype = subject.recipe, subject.setup.dtype
        source = source_for(recipe, expression, behaviour)
        imports, written = network_source.own(network, self._path)
        source.imports |= imports
        make = "optimizer = _verbatim_optimizer"
        if "torch" in recipe.packages:
            first = {"module": "model", "named": "named_params"}.get(recipe.way.form, "params")
            make = _FACTORY.format(first=first)
        code = _ON_OWN_NETWORK.format(
            make=make,
            chain=pformat({k: self._file[k] for k in _READ_BY_A_REPLAY if k in self._file}),
            dtype=f", dtype={dtype!r}" if dtype else "",
        )
        verbatim = {"optimizer": source.expression, "network": written, "params": "params"}
        return assembled(code, _IMPORTS, source, {f"_verbatim_{k}": v for k, v in verbatim.items()})

    def _course(self, subject: Subject, scales_rate: bool) -> str:
        warms_up = subject.values.get("warmup", 0) > 1
        if warms_up and "cold" in _written(self._links[0]["test"]):
            raise InputError(
                "a script cannot take the optimizer's own warm-up out for a cold start; "
                "`replay` can"
            )
        schedule = "warm_up_and_decay(len(by_step), phases[0][0].cold)"
        if warms_up or subject.is_scheduled:
            schedule = "[1] * len(by_step)  # The optimizer brings its own."
        return _COURSE.format(
            phases="".join(f"    ({_written(k['test'])}, {_steps(k)}),\n" for k in self._links),
            schedule=schedule,
            factor="driver.rate_factor" if scales_rate else "factor",
            moved="driver.position()" if scales_rate else "x + factor * (driver.position() - x)",
            scored=_scored(subject),
            **self._replay["criterion"],
        )

    def _relay(self, subject: Subject, scales_rate: bool) -> str:
        checkpoints = subject.has_checkpoints and any(
            link.get("checkpoint") for link in self._links
        )
        rows = ""
        for position, link in enumerate(self._links):
            stream = position if link.get("stream") is None else link["stream"]
            row = [_written(link["test"]), _steps(link)]
            row += [stream, *[bool(link.get("checkpoint"))] * checkpoints]
            rows += f"    ({', '.join(map(str, row))}),\n"
        resume = "        if checkpoint and lengths:\n            driver = driver.resumed()\n"
        scaled = (
            "driver.position() if phase.rate == 1 else x + phase.rate * (driver.position() - x)"
        )
        return _TRAIN.format(
            phases=rows,
            skipped=", skipped=0" * subject.is_scheduled,
            skip="    driver.skip_schedule(skipped)\n" * subject.is_scheduled,
            before_probe=", sum(map(len, carried.lengths[:-1]))" * subject.is_scheduled,
            legend=", checkpoint first" * checkpoints,
            checkpoint_flag=", checkpoint" * checkpoints,
            prepare=resume * checkpoints
            + "        driver.rate_factor = phase.rate\n" * scales_rate,
            scored=_scored(subject),
            moved="driver.position()" if scales_rate else scaled,
        )

    def _verdict(self, subject: Subject) -> str:
        # Any training reports tuned AdamW's loss.
        options = {"network": self._network, "rates": 1e-6, "seeds": 1, "seed": self._seed}
        (trained,) = json.loads(call("train", ["sgd"], options).json)["networks"]
        reference = float(trained["start_loss"]) - float(trained["adamw_loss"])
        criterion = self._replay["criterion"]
        least, least_control = self._replay["least_score"], criterion.get("least_control")
        condition = "carried.loss == math.inf"
        if least is not None and math.isfinite(float(least)):
            condition = f"carried.loss > held_out_loss(START) - ({least}) * ADAMW_FALL"
        if least_control is not None:
            condition += (
                f"\nfailed &= fresh.loss <= held_out_loss(START) - {least_control} * ADAMW_FALL"
            )
        verdict = _VERDICTS[criterion["measure"]]
        return verdict.format(
            reference=reference,
            condition=condition,
            or_not_finite=or_not_finite(subject),
            **criterion,
        )


def _scored(subject: Subject) -> str:
    return "driver.eval_point()" if subject.traits.has_eval_point else "x"


def _steps(link: dict[str, Any]) -> int:
    return int(float(link.get("steps") or 100))


def _written(name: str) -> str:
    name = re.sub(r",?(wrong_labels|cold)=(false|no|off|0)", "", name.replace(" ", ""))
    usual, own = asdict(Phase()), asdict(Phase.parse(name))
    return f"Phase({', '.join(f'{k}={v!r}' for k, v in own.items() if v != usual[k])})"
