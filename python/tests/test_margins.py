import optax
import pytest
import torch

import optgauntlet


def line():
    """A network so small and brief that a margin costs next to nothing."""
    inputs = torch.randn(8, 16, 3, generator=torch.Generator().manual_seed(0))
    return optgauntlet.Network(
        lambda: torch.nn.Linear(3, 1),
        lambda model, x: (model(x) - x.sum(-1, keepdim=True)).square().mean(),
        list(inputs),
        steps=20,
    )


def numpy_sgd(x, gradient, state, lr=0.1):
    return x - lr * gradient


def shares(fields):
    return [point["kept"] for point in fields["margins"]["spike"]["curve"]]


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, optax.sgd, numpy_sgd])
def test_each_framework_has_the_margin_of_the_rule_at_a_given_rate(optimizer):
    result = optgauntlet.margins(
        optimizer, values={"lr": 0.1}, against="sgd:lr=0.1", network=line(), stress="spike"
    )
    (own,) = result["optimizers"]
    assert (own["best_lr"], own["is_tuned"]) == (0.1, False)
    assert shares(own) == pytest.approx(shares(result["against"]), abs=1e-3)
    assert 1 < own["margins"]["spike"]["dose"] < 1e3
    assert "survives one gradient of about" in repr(result)


def scheduled(params, lr=0.1):
    optimizer = torch.optim.SGD(params, lr=lr)
    return optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.7)


def test_the_yardstick_follows_a_torch_scheduler():
    given = {"values": {"lr": 0.1}, "against": "sgd:lr=0.1", "network": line()}
    result = optgauntlet.margins(scheduled, stress="spike", **given)
    (own,) = result["optimizers"]
    assert (own["schedule"], result["against"]["schedule"]) == ("own", "borrowed")
    assert own["loss"] == pytest.approx(result["against"]["loss"], rel=1e-3)
    with pytest.raises(optgauntlet.InputError, match="has a scheduler"):
        optgauntlet.margins(scheduled, stress="cold_start", **given)
