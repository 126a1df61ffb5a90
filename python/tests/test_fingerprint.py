import optax
import pytest

from optgauntlet import Setup
from optgauntlet._subject.subject import Subject

SOURCE = """
import torch
LATE = 5000

def damping(step):
    return 0.5 if step > LATE else 1.0

class Mine(torch.optim.Optimizer):
    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr})
        self.taken = 0

    @torch.no_grad()
    def step(self, closure=None):
        self.taken += 1
        for p in self.param_groups[0]["params"]:
            p -= self.defaults["lr"] * damping(self.taken) * p.grad.clamp(-1e20, 1e20)
"""


def identity(optimizer):
    return Subject(Setup(optimizer, name="mine")).identity


def identity_of_source(source):
    scope = {"__name__": "mine"}
    exec(compile(source, "mine.py", "exec"), scope)
    return identity(scope["Mine"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("lr=0.01", "lr=0.02"), ("5000", "6000"), ("0.5", "0.25"), ("-1e20", "-1e25")],
)
def test_an_edit_changes_it_even_where_short_runs_cannot_tell(old, new):
    assert identity_of_source(SOURCE) != identity_of_source(SOURCE.replace(old, new))


def test_comments_and_reloading_do_not_change_it():
    assert identity_of_source(SOURCE) == identity_of_source(f"# A comment.\n\n{SOURCE}")


def test_it_sees_a_late_boundary_in_an_optax_schedule():
    def dropping_at(step):
        return optax.sgd(optax.piecewise_constant_schedule(0.1, {step: 0.1}))

    assert identity(dropping_at(5000)) == identity(dropping_at(5000))
    assert identity(dropping_at(5000)) != identity(dropping_at(6000))
