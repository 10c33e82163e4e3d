"""GRF masking against message passing and no mask, as the Interlacer's local layer, at one short budget.

Each run has configs/tabletop.yaml, with 2,048 particles and the same number of steps. It prints the error
of the moving particles after 20 steps, in mm, on the validation episodes.
"""

import argparse
from pathlib import Path

from ablation import cell, last_metrics

SHORT = ["--trainer.max_epochs=2", "--trainer.check_val_every_n_epoch=2", "--data.steps=130"]
SHORT += ["--data.unroll=[1,3]", "--data.particles=2048", "--data.early_particles=null"]
VARIANTS = {local: [f"--model.network.local={local}"] for local in ("grf", "message", "unmasked")}
VARIANTS["grf-without-pieces"] = ["--data.geometry.pieces=0"]


def error(variant: str, seed: int, root: str) -> float:
    """Train one run, or resume it."""
    command = ["--config=tabletop", f"--data.root={root}", f"--seed_everything={seed}", *SHORT]
    return (
        1000
        * last_metrics(Path("runs", "local-layers", f"{variant}-{seed}"), command + VARIANTS[variant])[
            "val_error"
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data.root", dest="root", default="datasets/tabletop")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| local layer | error, mm |\n|---|---|")
    for variant in options.only:
        errors = [error(variant, seed, options.root) for seed in range(options.seeds)]
        print(f"| {variant} | {cell(errors)} |", flush=True)


if __name__ == "__main__":
    main()
