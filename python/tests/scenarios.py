"""Plays scenarios that tests write, as `check` would."""

import json
import math
from contextlib import closing
from typing import NamedTuple

import numpy as np

from optgauntlet import Setup, _native
from optgauntlet._subject.subject import Subject

SHAPES = [(4, 3), (3,)]
CHECKPOINT = {"event": "checkpoint"}


class Played(NamedTuple):
    stop: list | None
    state: dict
    rows: np.ndarray


def noise(stream, step, size):
    return np.sin((1.0 + np.arange(size) + 4099 * step + 1000003 * stream) ** 2)


def numbers(shapes=SHAPES):
    """The start of `six_steps`, and then its noise."""
    rows = [[noise(n, step, math.prod(s)) for n, s in enumerate(shapes)] for step in range(7)]
    return np.array(list(map(np.concatenate, rows))) * [[1], *[[2]] * 6]


def six_steps(shapes=SHAPES, events=(), pattern="noise", strided=False, **fields):
    """The events come before the fourth. With groups, each tensor has its own."""
    gradients = [{"pattern": pattern, "scale": 2.0}] * len(shapes)
    tensors = [
        {"shape": s, "stream": n, "start": 1, "strided": strided, "group": n * ("groups" in fields)}
        for n, s in enumerate(shapes)
    ]
    links = [{"events": each, "steps": 3, "gradients": gradients} for each in ([], list(events))]
    return {"tensors": tensors, "links": links, **fields}


def play_all(source, scenarios, **options):
    setup = source if isinstance(source, Setup) else Setup(source, **options)
    with closing(Subject(setup, supervised=True)) as subject:
        played = _native.paths_on(subject, json.dumps(scenarios))
    return [Played(*json.loads(ending), np.array(rows)) for ending, rows in played]


def play(source, scenario, **options):
    return play_all(source, [scenario], **options)[0]
