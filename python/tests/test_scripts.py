import ast
import json
import math
from pathlib import Path

import optax
import prodigyopt
import pytest
import schedulefree
import torch
from examples_of_optimizers import ForgetfulWarmup, heavy_ball, two_scheduled

import optgauntlet
from optgauntlet import Setup
from optgauntlet._commands.call import operand

CHAINS = Path(__file__).parents[2] / "tests" / "data" / "chains"
PERIOD = 300


def exported(chain, optimizer, /, **options):
    if isinstance(chain, str):
        chain = json.loads((CHAINS / f"{chain}.json").read_text())
    counterexample = optgauntlet.Counterexample(chain, operand(optimizer, {}))
    return counterexample.script(**options), optgauntlet.replay(counterexample, optimizer)


def executed(script):
    assert "optgauntlet" not in ast.unparse(ast.parse(script).body[1:])
    scope = {"__name__": "script"}
    exec(script, scope)
    return scope


def relay(*links, **fields):
    return {
        "links": [dict(zip(("test", "steps", "checkpoint"), link, strict=False)) for link in links],
        **fields,
    }


def scheduled(params, lr=0.02):
    optimizer = torch.optim.SGD(params, lr=lr, momentum=0.9)
    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: math.cos(t / PERIOD))


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda params: torch.optim.AdamW(params, lr=3e-3, betas=(0.9, 0.95)),
        scheduled,
        ForgetfulWarmup,
        schedulefree.AdamWScheduleFree,
        prodigyopt.Prodigy,
        torch.optim.Muon,
        two_scheduled,
        "torch.optim.LBFGS:lr=0.001,max_iter=2,history_size=2",
        optax.adamw(optax.warmup_cosine_decay_schedule(0, 1e-2, 10, 200)),
        optax.chain(optax.clip_by_global_norm(1.0), optax.sgd(0.01, momentum=0.9)),
        Setup(heavy_ball, values={"lr": 0.003}, dtype="float64"),
    ],
)
def test_a_script_ends_at_the_loss_that_the_engine_found(optimizer):
    chain = relay(("gauss_convex-abs:mirror", 30), ("exponential", 12, True), ("quad_bowl", 100))
    script, replay = exported(chain, optimizer)
    assert -executed(script)["loss"] / 0.25 == pytest.approx(replay["score"], rel=1e-4)


@pytest.mark.parametrize(
    ("chain", "failing", "mended"),
    [
        ("adam-quiet-then-steep", "torch.optim.Adam", "torch.optim.Adam:beta2=0.95"),
        ("adagrad-stalls", "torch.optim.Adagrad:lr=0.1", "torch.optim.SGD:lr=0.1"),
        ("momentum-resonates", "torch.optim.SGD:lr=0.01,momentum=0.9", "torch.optim.SGD"),
        ("adam-rare-large-gradient", "torch.optim.Adam:beta2=0.95", "torch.optim.Adam"),
        (
            relay(("line:scale=0", 2500), ("line", 20), failure="spike"),
            "torch.optim.Adam",
            "torch.optim.Adam:beta2=0.95",
        ),
        (
            relay(("line:scale=-1e21", 1), failure="nonfinite"),
            "optax.adam:lr=0.001",
            "optax.sgd:lr=0.001",
        ),
    ],
)
def test_a_script_tells_a_failure_from_its_repair(chain, failing, mended):
    for optimizer, fails in ((failing, True), (mended, False)):
        script, replay = exported(chain, optimizer)
        assert bool(executed(script)["failed"]) == replay["failed"] == fails


def test_noisy_gradients_are_listed():
    chain = relay(("cliff@2:noise=gauss_add_high", 5), ("abs@2:noise=gauss_add_low,rotate", 100))
    script, _ = exported(chain, "torch.optim.Adam:lr=0.01")
    assert executed(script)["failed"]
    assert not executed(script.replace("lr=0.01", "lr=0.02"))["failed"]


def test_an_optimizer_without_source_is_left_for_the_user_to_fill_in():
    scope = {}
    exec("def step(x, gradient, state): return x - 0.1 * gradient", scope)
    chain = relay(("quad_bowl", 100))
    assert "your_optimizer_here" in exported(chain, scope["step"])[0]
    script, _ = exported(chain, scope["step"], optimizer="(lambda x, g, state: x - 0.1 * g)")
    assert executed(script)["loss"] == pytest.approx(-0.25)


def test_a_name_stays_text():
    name = 'a.b"""\rraise SystemExit\x0c\nraise SystemExit'
    script, _ = exported(relay(("line", 100)), Setup(heavy_ball, name=name))
    assert executed(script)["loss"] < 0


def train(x, gradient, state, lr=0.01):
    """Its name is one that the script uses too."""
    return heavy_ball(x, gradient, state, lr)


def decays_matrices(params, lr=0.01):
    groups = [{"params": [p], "weight_decay": 1.0 * (p.ndim > 1)} for p in params]
    return torch.optim.AdamW(groups, lr=lr)


@pytest.mark.parametrize(
    ("optimizer", "network", "layer"),
    [
        (decays_matrices, "classifier", "conv"),
        (scheduled, "transformer", "embedding"),
        (schedulefree.AdamWScheduleFree, "autoencoder", "encoder"),
        (optax.adam(0.01), "autoencoder", "decoder"),
        (train, "classifier", "head"),
    ],
)
def test_a_script_trains_a_network_as_the_engine_did(optimizer, network, layer):
    phases = [
        (f"network/{network}:repeat=2,part=2,batch=4", 10),
        (f"network/{network}:loss_scale=10,rate=0", 1),
        (f"network/{network}:wrong_labels,frozen={layer},rate=3", 5, True),
        (f"network/{network}", 100),
    ]
    script, replay = exported(relay(*phases, seed=3), optimizer)
    ran = executed(script)
    start = ran["held_out_loss"](ran["START"])
    falls = [start - ran[run].loss for run in ("carried", "fresh")]
    scores = [fall / ran["ADAMW_FALL"] for fall in falls]
    assert scores == pytest.approx([replay["score"], replay["control_score"]], abs=1e-3)


@pytest.mark.parametrize(
    ("optimizer", "first"),
    [
        (scheduled, "rate=2"),
        (schedulefree.AdamWScheduleFree, "rate=2,cold"),
        (optax.adam(0.01), "frozen=head"),
    ],
)
def test_a_script_trains_a_course_as_the_engine_did(optimizer, first):
    phases = [(first, 12), ("loss_scale=30", 1), ("", 17)]
    course = relay(*((f"network/classifier:{own}", steps) for own, steps in phases), seed=3)
    course["links"][0]["stream"] = 2
    script, replay = exported({**course, "failure": "shortfall"}, optimizer)
    ran = executed(script)
    losses = [replay["losses"][key] for key in ("untrained", "chain", "control")]
    assert [ran[key] for key in ("untrained", "disturbed", "undisturbed")] == pytest.approx(
        losses, rel=1e-3
    )
    assert ran["failed"] == replay["failed"]


@pytest.mark.parametrize(
    ("failure", "failing", "mended"),
    [
        ("divergence", "torch.optim.SGD:lr=0.03,momentum=0.9", "torch.optim.SGD:lr=0.03"),
        ("spike", "torch.optim.SGD:lr=0.03,momentum=0.9", "torch.optim.SGD:lr=0.03"),
        ("stall", "torch.optim.Adagrad:lr=0.01", "torch.optim.SGD:lr=0.3"),
    ],
)
def test_a_script_on_a_network_tells_a_failure_from_its_repair(failure, failing, mended):
    shock = ("network/classifier:loss_scale=10000,rate=0", 1)
    chain = relay(shock, ("network/classifier", 100), failure=failure)
    for optimizer, fails in ((failing, True), (mended, False)):
        script, replay = exported(chain, optimizer)
        assert bool(executed(script)["failed"]) == replay["failed"] == fails
