"""The code of a script for a chain of phases of training. It does what `chain/phases.rs` does."""

import json
import math
import re
from dataclasses import asdict, replace
from typing import Any

from .._commands.call import call
from .._commands.resolver import imported_network
from .._networks.network import Network, Networks, listed
from .._subject.subject import Subject
from . import network_source
from .assembly import clear_of
from .networks import Phase
from .source import source_for
from .trainer import trainer

_PREFIX = "network/"
_ONE_THREAD = "torch.set_num_threads(1)  # As in the run that found it.\n\n\n"

_TRAIN = '''
PHASES = [  # phase, steps, the stream of its batches{legend}
{phases}]


def train(x, phases):
    """Trains one optimizer through the phases, and stops at a blow-up."""
    trainer, lengths = Trainer(x), []
    for phase, steps, stream{checkpoint_flag} in phases:
        start, is_stopped = {scored}, False
{prepare}        frozen = np.repeat(list(map(phase.is_frozen, SIZES)), list(SIZES.values()))
        lengths.append([])

        def evaluate(point):
            loss, gradient = loss_and_gradient(point, phase, stream, step)
            return phase.loss_scale * loss, np.where(frozen, 0, phase.loss_scale * gradient)

        try:
            for step in range(steps):
                known = [evaluate(x)]
                if is_stopped := not known[0][0] < 1e10 * max(phase.loss_scale, 1):
                    break
                trainer.step(lambda point: known.pop() if known else evaluate(point))
                before, x = x, np.where(frozen, x, {moved})
                trainer.move_to(x)
                lengths[-1].append(abs(x - before).max())
            is_finite = bool(trainer.is_finite())
        except Exception:
            traceback.print_exc()
            is_stopped, is_finite = True, False
        loss = math.inf if is_stopped else held_out_loss({scored})
        if not loss < 1e10:
            loss = math.inf
            break
    return SimpleNamespace(loss=loss, is_finite=is_finite, lengths=lengths, last_start=start)


carried = train(START, PHASES)
fresh = train(carried.last_start, PHASES[: len(carried.lengths)][-1:])
print("held-out loss before any training:", held_out_loss(START))
print("as the last phase begins:", held_out_loss(carried.last_start))
print("at its end:", carried.loss)
print("the same for a fresh optimizer that takes over for the last phase:", fresh.loss)
'''

_VERDICTS = {
    "score": """ADAMW_FALL = {reference!r}  # How far tuned AdamW lowers the loss, which scores 1.
failed = {condition}
""",
    "finiteness": """print("parameters and state are finite:", carried.is_finite)
print("the same for the fresh optimizer:", fresh.is_finite)
failed = not carried.is_finite
""",
    "step_ratio": """earlier = zip(PHASES, carried.lengths[:-1])
means = [np.mean(own) / p.rate for (p, *_), own in earlier if p.loss_scale <= 1 and p.rate > 0]
largest, usual = max(carried.lengths[-1], default=0), max([0, *fresh.lengths[-1], *means])
print("largest move of a parameter in the last phase:", largest)
print("the fresh optimizer's largest, or an earlier phase's mean if that is more:", usual)
failed = bool(largest > {above} * usual)
""",
}


def trains(file: dict[str, Any]) -> bool:
    return str(file["links"][0]["test"]).strip().startswith(_PREFIX)


class PhaseScript:
    """`file` is a counterexample in lower case, and `replay` what the native replay made of it."""

    def __init__(
        self, file: dict[str, Any], replay: dict[str, Any], given: Networks | None
    ) -> None:
        self._replay, self._seed = replay, int(file.get("seed", 0))
        self._links = file["links"][: replay["links_run"]]
        name = self._links[0]["test"].strip().removeprefix(_PREFIX).partition(":")[0].strip()
        self._network: Network | str = name
        self._path = None
        for each in listed(given):
            own = imported_network(each) if isinstance(each, str) else each
            if own is not None and own.name.lower() == name:
                self._network, self._path = own, each if isinstance(each, str) else None

    def written(self, subject: Subject, expression: str | None) -> tuple[set[str], str]:
        """The imports and the code."""
        # Any training reports the tensors' shapes and tuned AdamW's loss.
        options = {"network": self._network, "rates": 1e-6, "seeds": 1, "seed": self._seed}
        (trained,) = json.loads(call("train", ["sgd"], options).json)["networks"]
        with subject.adapter.session():
            fit = subject.fit(tuple(map(tuple, trained["shapes"])))
        adapter = replace(fit.applied_to(subject.adapter), traces_rate=False)
        source = source_for(adapter, expression)
        checkpoints = adapter.has_checkpoints and any(
            link.get("checkpoint") for link in self._links
        )
        imports, driver = trainer(adapter, source, 1, checkpoints)

        if isinstance(self._network, Network):
            of_network, code = network_source.own(self._network, self._path)
        else:
            of_network, code = network_source.built_in(self._network, "optax" in adapter.packages)
        code = f"RUN = run_key(seed={self._seed}, run=0)\n{code}\n"
        code += self._training(subject, adapter.scales_rate, checkpoints)
        code += self._verdict(float(trained["start_loss"]) - float(trained["adamw_loss"]))
        of_definitions, code = network_source.with_definitions(code)
        imports |= {"import traceback", "from types import SimpleNamespace"}
        imports |= of_network | of_definitions
        threads = _ONE_THREAD * ("import torch" in imports)
        return imports, f"{threads}{driver}\n\n{clear_of(source, code)}"

    def _training(self, subject: Subject, scales_rate: bool, checkpoints: bool) -> str:
        rows = ""
        for position, link in enumerate(self._links):
            stream = position if link.get("stream") is None else link["stream"]
            row = [_written(link["test"]), int(float(link.get("steps") or 100))]
            row += [stream, *[bool(link.get("checkpoint"))] * checkpoints]
            rows += f"    ({', '.join(map(str, row))}),\n"
        resume = "        if checkpoint and lengths:\n            trainer.resume()\n"
        scaled = "trainer.x() if phase.rate == 1 else x + phase.rate * (trainer.x() - x)"
        return _TRAIN.format(
            phases=rows,
            legend=", checkpoint first" * checkpoints,
            checkpoint_flag=", checkpoint" * checkpoints,
            prepare=resume * checkpoints + "        trainer.rate = phase.rate\n" * scales_rate,
            scored="trainer.eval_x()" if subject.traits.has_eval_point else "x",
            moved="trainer.x()" if scales_rate else scaled,
        )

    def _verdict(self, reference: float) -> str:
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
        return verdict.format(reference=reference, condition=condition, **criterion)


def _written(name: str) -> str:
    name = re.sub(r",?wrong_labels=(false|no|off|0)", "", name.replace(" ", ""))
    usual, own = asdict(Phase()), asdict(Phase.parse(name))
    return f"Phase({', '.join(f'{k}={v!r}' for k, v in own.items() if v != usual[k])})"
