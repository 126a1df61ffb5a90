"""Writes the data of the built-in networks. src/network/data/README.md gives its sources.

Each set is laid out as two equal parts of training examples and then the held-out ones.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets  # type: ignore[import-untyped]

FOLDER = Path(__file__).parent.parent / "src/network/data"
# Directions of the inputs with less variance than this carry a smaller share of the loss.
RIDGE = 0.01


def laid_out(in_second_part: NDArray[np.bool_], part: int, held_out: int) -> NDArray[np.intp]:
    random = np.random.RandomState(0)
    first, second = (random.permutation(np.flatnonzero(in_second_part == b)) for b in (0, 1))
    rest = [rows[part : part + held_out // 2] for rows in (first, second)]
    return np.concatenate([first[:part], second[:part], *rest])


def digits() -> bytes:
    """64 pixels from 0 to 16, and the digit."""
    pixels, labels = datasets.load_digits(return_X_y=True)
    rows = np.column_stack([pixels, labels])[laid_out(labels >= 5, 750, 256)]
    return bytes(rows.astype(np.uint8).tobytes())


def tumours() -> bytes:
    """32 inputs (30 standardised measurements, the diagnosis and 1), and then the optimum."""
    measured, benign = datasets.load_breast_cancer(return_X_y=True)
    rows = np.column_stack([measured, benign])[laid_out(benign == 1, 180, 64)]
    inputs = np.column_stack([(rows - rows.mean(0)) / rows.std(0), np.ones(len(rows))])
    variances, directions = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    whitening = directions / np.sqrt(variances + RIDGE) @ directions.T
    optimum = np.random.RandomState(0).standard_normal((64, 32)) @ whitening
    return bytes(np.concatenate([inputs, optimum]).astype("<f4").tobytes())


def text(books: list[Path]) -> bytes:
    """Lower-case letters and six other characters."""
    part, held_out = 48_000, 4_096
    plain = [re.sub(r"[^a-z,.'?!]+", " ", book.read_text("latin-1").lower()) for book in books]
    # The opening of each has titles and a list of characters.
    kept = [book[2_000:] for book in plain]
    pieces = [book[:part] for book in kept] + [book[part : part + held_out] for book in kept]
    return "".join(pieces).encode()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with the Canterbury Corpus")
    corpus = parser.parse_args().corpus
    (FOLDER / "digits.bin").write_bytes(digits())
    (FOLDER / "tumours.bin").write_bytes(tumours())
    (FOLDER / "text.txt").write_bytes(text([corpus / "alice29.txt", corpus / "asyoulik.txt"]))
