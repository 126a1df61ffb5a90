import optax
import torch

import optgauntlet


def test_torch_and_optax_adam_agree():
    assert optgauntlet.compare(torch.optim.Adam, optax.adam(1e-3))["agree"]


def test_rmsprop_differs_by_where_epsilon_goes():
    def optax_rmsprop(eps_in_sqrt):
        return optax.rmsprop(0.01, decay=0.99, eps_in_sqrt=eps_in_sqrt)

    assert optgauntlet.compare(torch.optim.RMSprop, optax_rmsprop(True))["parting"]["step"] == 1
    assert optgauntlet.compare(torch.optim.RMSprop, optax_rmsprop(False))["agree"]


def test_the_first_differing_step_is_found():
    def slips(x, gradient, state):
        state["step"] = state.get("step", 0) + 1
        return x - (0.001 if state["step"] < 137 else 0.0010001) * gradient

    assert optgauntlet.compare("sgd:lr=0.001", slips, dtype="float64")["parting"]["step"] == 137
