from pathlib import Path

import pytest
from examples_of_optimizers import heavy_ball

from optgauntlet.testing import assert_robust


def test_a_sound_setup_passes():
    assert_robust(heavy_ball, values={"momentum": 0.0}, budget=300)


def test_a_test_that_fails_alone_fails_the_gate():
    with pytest.raises(AssertionError, match="without any chain"):
        assert_robust(heavy_ball, values={"momentum": 0.0, "lr": 0.5}, budget=30)


def test_a_counterexample_is_kept_and_fails_the_gate_until_it_is_mended():
    with pytest.raises(AssertionError, match="refuted"):
        assert_robust(heavy_ball, corpus="corpus", budget=300)
    assert len(list(Path("corpus").glob("*.json"))) == 1
    with pytest.raises(AssertionError, match="1 of 1 fail"):
        assert_robust(heavy_ball, corpus="corpus", budget=1)
    assert_robust(heavy_ball, values={"momentum": 0.0}, corpus="corpus", budget=30)
