import numpy as np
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
    given = {"values": {"lr": 0.1}, "against": "sgd:lr=0.1", "network": line()}
    result = optgauntlet.margins(optimizer, stress="spike", no_repairs=True, **given)
    (own,) = result["optimizers"]
    assert (own["best_lr"], own["is_tuned"]) == (0.1, False)
    assert shares(own) == pytest.approx(shares(result["against"]), abs=1e-3)
    assert 1 < own["margins"]["spike"]["dose"] < 1e3
    assert "survives one gradient of about" in repr(result)


def test_a_torch_optimizer_is_explained_by_its_own_state_and_repaired_by_clipping():
    network, values = line(), {"lr": 0.05, "momentum": 0.9}
    given = {"values": values, "network": network}
    result = optgauntlet.margins(torch.optim.SGD, stress="spike", out="out", **given)
    weakest = result["optimizers"][0]["weakest"]
    assert [carrier["part"] for carrier in weakest["carriers"]] == ["momentum_buffer"]
    assert weakest["repairs"][0]["change"].startswith("clipping")
    assert weakest["repairs"][0]["margin"]["at_least"]
    replay = optgauntlet.replay("out/counterexamples/spike.json", torch.optim.SGD, **given)
    assert replay["failed"]
    assert replay["losses"] == weakest["losses"]


def test_an_optimizer_that_always_raises_late_is_refused_after_a_few_runs(tmp_path):
    def tires(x, gradient, state, lr=0.1):
        state["steps"] = state.get("steps", 0) + 1
        if np.max(state["steps"]) > 450 and x.size > 1:
            with (tmp_path / "runs").open("a") as runs:
                runs.write("x")
            raise OverflowError("too many steps")
        return x - lr * gradient

    with pytest.raises(optgauntlet.InputError, match=r"raises in every run: .*too many steps"):
        optgauntlet.margins(tires, network="least_squares")
    assert len((tmp_path / "runs").read_text()) <= 3


def scheduled(params, lr=0.1):
    optimizer = torch.optim.SGD(params, lr=lr)
    return optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.7)


def test_the_yardstick_follows_a_torch_scheduler():
    given = {"values": {"lr": 0.1}, "against": "sgd:lr=0.1", "network": line()}
    result = optgauntlet.margins(scheduled, stress="spike", no_repairs=True, **given)
    (own,) = result["optimizers"]
    assert (own["schedule"], result["against"]["schedule"]) == ("own", "borrowed")
    assert own["loss"] == pytest.approx(result["against"]["loss"], rel=1e-3)
    with pytest.raises(optgauntlet.InputError, match="has a scheduler"):
        optgauntlet.margins(scheduled, stress="cold_start", **given)
