"""Runs commands on any `concurrent.futures` executor. Files travel as bytes, in both directions."""

import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky

from .. import _native, _pickling
from .._errors import InputError, aborts_as_input_errors
from .._subject.subject import Subject
from .call import Interrupted, Operand, Outcome, call
from .local_pool import LocalPool

_BUILT_IN_SUITES = ("paper", "extras", "quick", "tiny", "predictive")
# In seconds. After Ctrl-C, a worker whose step hangs never hands in its partial results.
_TIME_TO_HAND_IN = 3.0


@dataclass(frozen=True)
class Job:
    """A command that depends on no file or folder of the machine that asked for it."""

    command: str
    optimizer: Operand
    options: Mapping[str, Any]
    # The contents of the files that options name.
    inputs: Mapping[str, bytes]
    # Options that name a file to write. The outcome has their contents, by option.
    outputs: Sequence[str] = ()

    def run(self) -> Outcome:
        with tempfile.TemporaryDirectory() as scratch:
            options = {**self.options, **{key: Path(scratch, key) for key in self.outputs}}
            for key, contents in self.inputs.items():
                options[key] = Path(scratch, key, Path(options[key]).name)
                _native.save([(options[key], contents)])
            outcome = call(self.command, [self.optimizer], options)
            outcome.files.update({key: options[key].read_bytes() for key in self.outputs})
            return outcome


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


def outcomes(
    jobs: Sequence[Job], executor: Any, with_partial: bool = False
) -> Iterator[tuple[int, Outcome]]:
    """Each job's position and outcome, as soon as it is done.

    On Ctrl-C, `with_partial` also gives what each job that was under way had found, unless that
    ran on the caller's own executor.
    """
    try:
        if runs_in_this_process(jobs, executor):
            yield from _outcomes_here(jobs, with_partial)
        else:
            with _reporting_lost_workers(), _pool(executor, jobs) as pool:
                yield from _outcomes_on(pool, jobs, with_partial)
    except Interrupted:
        raise KeyboardInterrupt from None


def _outcomes_here(jobs: Sequence[Job], with_partial: bool) -> Iterator[tuple[int, Outcome]]:
    for index, job in enumerate(jobs):
        try:
            yield index, job.run()
        except Interrupted as interrupted:
            if with_partial:
                yield index, interrupted.partial
            raise


def _outcomes_on(
    pool: Executor, jobs: Sequence[Job], with_partial: bool
) -> Iterator[tuple[int, Outcome]]:
    futures: dict[Future[Outcome | None], int] = {}
    try:
        for index, job in enumerate(jobs):
            futures[pool.submit(_run, _packed(job))] = index
        for future in as_completed(futures):
            outcome = future.result() or _run_here(jobs[futures[future]])
            yield futures.pop(future), outcome
    except KeyboardInterrupt:
        if with_partial and isinstance(pool, LocalPool):
            pool.interrupt()
            for future in wait(futures, _TIME_TO_HAND_IN).done:
                if isinstance(error := future.exception(), Interrupted):
                    yield futures[future], error.partial
                elif error is None and (finished := future.result()):
                    yield futures[future], finished
        raise
    finally:
        # loky fails on a cancelled future as it shuts down, before it has killed its workers.
        if not isinstance(pool, LocalPool):
            for future in futures:
                future.cancel()


def runs_in_this_process(jobs: Sequence[Job], executor: object) -> bool:
    in_python = sum(isinstance(job.optimizer, Subject) for job in jobs)
    return executor is None and (in_python < 2 or _workers(jobs) < 2)


def _workers(jobs: Sequence[Job]) -> int:
    return min(len(jobs), int(jobs[0].options.get("threads") or loky.cpu_count()))


@contextmanager
def _reporting_lost_workers() -> Iterator[None]:
    try:
        yield
    except (
        BrokenExecutor,
        getattr(sys.modules.get("distributed"), "KilledWorker", BrokenExecutor),
    ) as error:
        raise InputError(
            "a worker died: the optimizer exited or crashed, or was killed, perhaps because "
            "memory ran out; with threads=1 and no executor it runs in this process"
        ) from error


@contextmanager
def _pool(executor: Any, jobs: Sequence[Job]) -> Iterator[Executor]:
    if hasattr(executor, "get_executor"):
        yield executor.get_executor(pure=False)
    elif hasattr(executor, "submit"):
        yield executor
    elif executor is not None:
        raise InputError("executor must be a concurrent.futures executor or a Dask client")
    else:
        with LocalPool(_workers(jobs)) as pool:
            yield pool


def _packed(job: Job) -> bytes:
    try:
        packed: bytes = _pickling.dumps(job)
    except (pickle.PicklingError, TypeError) as error:
        sent = f"{job.optimizer} or its network" if job.options.get("network") else job.optimizer
        raise InputError(
            f"cannot send {sent} to another process: {error}; threads=1 keeps it here"
        ) from error
    return packed


@aborts_as_input_errors()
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
