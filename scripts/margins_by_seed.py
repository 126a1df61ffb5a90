"""Prints how AdamW's margins vary with `--seed`, and how often one seed's would beat another's."""

from itertools import permutations

from kept_margins import FIXED_STRESSES, is_clearly_above, margins_of
from paper_findings import print_table

SEEDS = 10


def main() -> None:
    results = [
        margins_of("adamw", f"seeds/{seed}", stress=FIXED_STRESSES, seed=seed)
        for seed in range(SEEDS)
    ]
    rows = []
    for stress in FIXED_STRESSES:
        margins = [result["margins"][stress] for result in results]
        doses = [margin["dose"] for margin in margins]
        strengths = sum(is_clearly_above(*pair) for pair in permutations(margins, 2))
        rows.append([f"`{stress}`", f"{min(doses):g}", f"{max(doses):g}", str(strengths)])
    print_table(["stress", "least margin", "greatest", "strengths, in all pairs"], rows)


if __name__ == "__main__":
    main()
