"""Crash-tests stochastic gradient optimizers written for PyTorch, optax or NumPy.

>>> certificate = optgauntlet.certify(lambda params: torch.optim.AdamW(params, lr=1e-3))
>>> certificate.save("report")
"""

from ._api import (
    attack,
    attractors,
    bench,
    certify,
    compare,
    frontier,
    prove,
    query,
    rarity,
    replay,
    run,
    verify,
)
from ._errors import InputError
from ._native import VERSION as __version__
from ._results import Attack, Certificate, Counterexample, Result
from ._setup import Setup
from ._slices import Slice, Slices
from ._slicing import slice_model

__all__ = [
    "Attack",
    "Certificate",
    "Counterexample",
    "InputError",
    "Result",
    "Setup",
    "Slice",
    "Slices",
    "__version__",
    "attack",
    "attractors",
    "bench",
    "certify",
    "compare",
    "frontier",
    "prove",
    "query",
    "rarity",
    "replay",
    "run",
    "slice_model",
    "verify",
]
