"""Runs commands on any `concurrent.futures` executor. Files travel as bytes, in both directions."""

import pickle
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky

from .. import _native, _pickling
from .._errors import InputError
from .._subject.subject import Subject
from .call import Operand, call

_BUILT_IN_SUITES = ("paper", "extras", "quick", "tiny", "predictive")


@dataclass(frozen=True)
class Outcome:
    json: str
    text: str
    # By path within the folder of results.
    files: dict[str, bytes]
    gate_failed: bool


@dataclass(frozen=True)
class Job:
    """A command that depends on no file or folder of the machine that asked for it."""

    command: str
    optimizer: Operand
    options: Mapping[str, Any]
    # The contents of the files that options name.
    inputs: Mapping[str, bytes]

    def run(self) -> Outcome:
        with tempfile.TemporaryDirectory() as scratch:
            out, options = Path(scratch, "out"), dict(self.options)
            for option, contents in self.inputs.items():
                options[option] = Path(scratch, option, Path(options[option]).name)
                _native.save([(options[option], contents)])
            output = call(self.command, [self.optimizer], {**options, "out": out})
            written = [(path, path.read_bytes()) for path in out.glob("*.db")]
            files = {str(path.relative_to(out)): data for path, data in [*output.files, *written]}
            text = "\n".join(line for line in output.text.splitlines() if scratch not in line)
            return Outcome(output.json, text, files, output.gate_failed)


def baseline_file(options: Mapping[str, Any]) -> Path | None:
    if not options.get("baseline"):
        return None
    path = Path(options["baseline"]).absolute()
    return path / "certificate.json" if path.is_dir() else path


def input_files(options: Mapping[str, Any]) -> dict[str, bytes]:
    paths = {}
    if options.get("suite") and str(options["suite"]).lower() not in _BUILT_IN_SUITES:
        paths["suite"] = Path(options["suite"])
    if baseline := baseline_file(options):
        paths["baseline"] = baseline
    try:
        return {option: path.read_bytes() for option, path in paths.items()}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def outcomes(jobs: Sequence[Job], executor: Any) -> Iterator[tuple[int, Outcome]]:
    """Each job's position and outcome, as soon as it is done."""
    if runs_in_this_process(jobs, executor):
        yield from enumerate(job.run() for job in jobs)
        return
    with _pool(executor, jobs) as pool:
        futures = {pool.submit(_run, _packed(job)): index for index, job in enumerate(jobs)}
        try:
            for future in as_completed(futures):
                index = futures.pop(future)
                yield index, future.result() or _run_here(jobs[index])
        finally:
            for future in futures:
                future.cancel()


def runs_in_this_process(jobs: Sequence[Job], executor: object) -> bool:
    in_python = sum(isinstance(job.optimizer, Subject) for job in jobs)
    return executor is None and (in_python < 2 or _workers(jobs) < 2)


def _workers(jobs: Sequence[Job]) -> int:
    return min(len(jobs), int(jobs[0].options.get("threads") or loky.cpu_count()))


@contextmanager
def _pool(executor: Any, jobs: Sequence[Job]) -> Iterator[Executor]:
    if hasattr(executor, "get_executor"):
        yield executor.get_executor(pure=False)
    elif hasattr(executor, "submit"):
        yield executor
    elif executor is not None:
        raise InputError("executor must be a concurrent.futures executor or a Dask client")
    else:
        # Unlike the standard pool, it neither forks torch's threads nor reruns the user's script.
        pool = loky.ProcessPoolExecutor(_workers(jobs))
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


def _packed(job: Job) -> bytes:
    try:
        packed: bytes = _pickling.dumps(job)
    except (pickle.PicklingError, TypeError) as error:
        sent = f"{job.optimizer} or its network" if job.options.get("network") else job.optimizer
        raise InputError(
            f"cannot send {sent} to another process: {error}; threads=1 keeps it here"
        ) from error
    return packed


def _run(packed: bytes) -> Outcome | None:
    """`None` if this worker holds another version of the optimizer than the one that was sent."""
    job: Job = pickle.loads(packed)
    if isinstance(job.optimizer, Subject) and not job.optimizer.has_same_code():
        return None
    return job.run()


def _run_here(job: Job) -> Outcome:
    warnings.warn(
        f"a worker has other code for {job.optimizer}, so it runs here; restart the workers "
        "after an edit, and give them the same package versions",
        stacklevel=2,
    )
    return job.run()
