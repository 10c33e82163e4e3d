"""What global attention adds to the scene segmenter, at one short budget.

Each run has the shipped model's config and the same number of steps, and is scored on scenes held out
of the training split. Finished runs are not trained again.
"""

import argparse
from pathlib import Path

from ablation import cell, last_metrics

HELD_OUT = {
    "airborne": "[fr_coclico_ref,fr_0382_6565,fr_alps_bat]",
    "lidarhd": "['*77060_627755*']",
    "semantickitti": "[sequences/00,sequences/05]",
}
KINDS = ("kmip", "relu", "none")


def figures(name: str, root: str, attention: str, seed: int, steps: int) -> tuple[float, float]:
    """Train one run, or resume it, and return its validation accuracy and mIoU in percent."""
    folder = Path("runs", "scene-attention", f"{name}-{attention}-{steps}-{seed}")
    command = [f"--config={name}", f"--data.root={root}"]
    command += [f"--seed_everything={seed}", f"--data.validation={HELD_OUT[name]}"]
    command += ["--trainer.max_epochs=1", f"--data.steps={steps}", f"--model.network.attention={attention}"]
    row = last_metrics(folder, command)
    return 100 * row["val_accuracy"], 100 * row["val_miou"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data.name", dest="name", choices=HELD_OUT, default="lidarhd")
    parser.add_argument("--data.root", dest="root")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    root, rows = options.root or f"datasets/{options.name}", []
    for kind in KINDS:
        runs = [figures(options.name, root, kind, seed, options.steps) for seed in range(options.seeds)]
        rows.append(f"| {kind} | {' | '.join(cell(list(column)) for column in zip(*runs, strict=True))} |")
    print("| attention | accuracy | mIoU |", "|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
