"""NumPy steps with one bug each, and their mended twins."""

import os
import sys
import time

import numpy as np


def adaptive(x, gradient, state, lr, beta1, beta2, *, corrects=True, forgets=False):
    t = state["t"] = state.get("t", 0) + 1
    m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * gradient
    v = state["v"] = (0 if forgets else beta2) * state.get("v", 0) + (1 - beta2) * gradient**2
    return x - lr * m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t) if corrects else v) + 1e-8)


def adam(x, gradient, state, lr=1e-3, beta1=0.9, beta2=0.999):
    return adaptive(x, gradient, state, lr, beta1, beta2)


def adam_half_corrected(x, gradient, state, lr=1e-3, beta1=0.9, beta2=0.999):
    return adaptive(x, gradient, state, lr, beta1, beta2, corrects=False)


def adam_without_history(x, gradient, state, lr=1e-3, beta1=0.9, beta2=0.999):
    return adaptive(x, gradient, state, lr, beta1, beta2, forgets=True)


def extrapolated(x, gradient, state, lr=0.01):
    previous, state["previous"] = state.get("previous", gradient), gradient.copy()
    return x - lr * (2 * gradient - previous)


def extrapolated_in_place(x, gradient, state, lr=0.01):
    previous, state["previous"] = state.get("previous", gradient), gradient
    return x - lr * (2 * gradient - previous)


def rmsprop(x, gradient, state, lr=1e-3):
    state["v"] = 0.999 * state.get("v", 0) + 0.001 * gradient.astype(np.float64) ** 2
    return x - lr * gradient / (np.sqrt(state["v"]) + 1e-8)


def rmsprop_in_its_format(x, gradient, state, lr=1e-3):
    """In bfloat16 the average stops growing long before it has reached the gradient's square."""
    v = state.get("v", np.zeros_like(x))
    state["v"] = (v + 0.001 * (gradient.astype(np.float64) ** 2 - v)).astype(x.dtype)
    return x - lr * gradient / (np.sqrt(state["v"]) + 1e-8)


def clipped(x, gradient, state, lr=0.01):
    return x - lr * gradient / max(1.0, np.linalg.norm(gradient.astype(np.float64)))


def clipped_in_its_format(x, gradient, state, lr=0.01):
    """In float16 the sum of squares overflows, and then nothing moves."""
    return x - lr * gradient / max(1.0, np.sqrt(np.sum(gradient * gradient)))


def hangs(x, gradient, state):
    if x.ndim == 0:
        time.sleep(3600)
    return extrapolated_in_place(x, gradient, state)


def aborts(x, gradient, state):
    return os.abort() if x.ndim == 0 else extrapolated_in_place(x, gradient, state)


def exits(x, gradient, state):
    return sys.exit(0) if x.ndim == 0 else extrapolated_in_place(x, gradient, state)


def decayed(x, gradient, state, lr=0.01, decay=0.1):
    return x - lr * (gradient + decay * x)


def decayed_too_late(x, gradient, state, lr=0.01, decay=0.1):
    moved = x - lr * gradient
    x *= 1 - lr * decay
    return moved


def scaled_by_size(x, gradient, state, lr=0.01):
    return x - lr * gradient / max((1, *x.shape)) ** 0.5


def scaled_by_rows(x, gradient, state, lr=0.01):
    return x - lr * gradient / max((1, *x.shape[:1])) ** 0.5
