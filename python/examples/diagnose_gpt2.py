"""Resumes distilgpt2 with a damaged second moment, and asks what made its loss spike.

It needs transformers, and downloads 350 MB. `--plain` runs a plain loop in its place, to compare
their time and memory.
"""

import resource
import sys
import time
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers

import optgauntlet

NAME, LENGTH, BEFORE, AFTER = "distilbert/distilgpt2", 64, 6, 8


def loss(model: Any, batch: torch.Tensor) -> Any:
    return model(batch, labels=batch).loss


def train(model: Any, optimizer: Any, batches: list[torch.Tensor]) -> None:
    for batch in batches:
        optimizer.zero_grad()
        loss(model, batch).backward()
        optimizer.step()


def main() -> None:
    torch.manual_seed(0)
    text = " ".join(topics["execmodel"].split())
    tokens = transformers.AutoTokenizer.from_pretrained(NAME)(text, return_tensors="pt").input_ids
    batches = list(tokens.split(LENGTH, dim=1))[: BEFORE + AFTER]
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(NAME)
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=5e-5)
    train(model, optimizer, batches[:BEFORE])
    optimizer.zero_grad()

    # As if the second moment had been saved in float16, where most of it underflows.
    for state in optimizer.state.values():
        state["exp_avg_sq"].copy_(state["exp_avg_sq"].half())
        state["step"].fill_(5000)

    start = time.perf_counter()
    if "--plain" in sys.argv:
        train(model, optimizer, batches[BEFORE:])
    else:
        optgauntlet.diagnose(model, optimizer, loss, batches[BEFORE:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{time.perf_counter() - start:.1f} s, and at most {peak:.2f} GiB")


if __name__ == "__main__":
    main()
