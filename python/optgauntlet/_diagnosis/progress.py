"""What `diagnose` shows on stderr while it runs."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# With Adam's two moments and two betas.
_USUAL_ARMS = 11
_SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, steps: int) -> None:
        self._steps, self._arms, self._name = steps, 0, ""
        self._last = 0.0

    @contextmanager
    def arm(self, name: str) -> Iterator[None]:
        if not self._arms:
            _say(
                f"diagnose trains 3 arms of up to {self._steps} steps, or about {_USUAL_ARMS} arms "
                "if there is harm. It keeps one copy of the model and state in memory."
            )
        self._arms, self._name = self._arms + 1, name
        start = self._last = time.monotonic()
        yield
        _say(f"Arm {self._arms}, {name}: {time.monotonic() - start:.1f} s")

    def stepped(self, done: int) -> None:
        now = time.monotonic()
        # The first step may compile or allocate, so the second is timed.
        if self._arms == 1 and done == 2:
            arm = (now - self._last) * self._steps
            _say(f"An arm takes about {_span(arm)}, so expect up to {_span(_USUAL_ARMS * arm)}.")
        elif now - self._last > _SECONDS_BETWEEN_LINES:
            _say(f"Arm {self._arms}, {self._name}: step {done} of {self._steps}")
        elif (self._arms, done) != (1, 1):
            return
        self._last = now


def _span(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
