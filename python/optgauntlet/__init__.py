"""Crash-tests stochastic gradient optimizers written for PyTorch, optax or NumPy.

>>> optgauntlet.check(torch.optim.AdamW).passed
>>> certificate = optgauntlet.certify(lambda params: torch.optim.AdamW(params, lr=1e-3))
>>> certificate.save("report")
"""

from ._api.diagnose import Diagnosis, diagnose
from ._api.functions import (
    attack,
    attractors,
    bench,
    certify,
    check,
    compare,
    frontier,
    margins,
    prove,
    query,
    rarity,
    replay,
    run,
    train,
    verify,
)
from ._api.results import Attack, Certificate, Check, Counterexample, Defect, Result
from ._errors import InputError
from ._native import VERSION as __version__
from ._networks.network import Network
from ._slices.measure import slice_model
from ._slices.slices import Slice, Slices
from ._subject.setup import Setup

__all__ = [
    "Attack",
    "Certificate",
    "Check",
    "Counterexample",
    "Defect",
    "Diagnosis",
    "InputError",
    "Network",
    "Result",
    "Setup",
    "Slice",
    "Slices",
    "__version__",
    "attack",
    "attractors",
    "bench",
    "certify",
    "check",
    "compare",
    "diagnose",
    "frontier",
    "margins",
    "prove",
    "query",
    "rarity",
    "replay",
    "run",
    "slice_model",
    "train",
    "verify",
]
