"""What each position encoding adds, at one short budget (configs/ablation.yaml).

Prints accuracy on ModelNet40, or instance mIoU on ShapeNetPart, for the validation part after the last
epoch. Finished runs are not trained again.
"""

import argparse
import csv
import statistics
import sys
from contextlib import redirect_stdout
from pathlib import Path

from pcloud.cli import main as pcloud

NETWORK = "--model.network."
INVARIANT = [
    "--data.geometry.pose=invariant",
    "--data.geometry.signs=soft",
    "--data.augmentation.reorder=0.3",
]
PARTS = [
    "--data.name=shapenetpart",
    "--trainer.max_epochs=2",
    "--data.batch_size=32",
    "--data.queries=128",
    "--model.label_smoothing=0",
]

# The overrides of each setting, and how many seeds each encoding gets in it.
MODELNET: dict[str, tuple[list[str], dict[str, int]]] = {
    "softmax": ([], {"none": 3, "rope": 1, "wire": 3}),
    "invariant": ([*INVARIANT, NETWORK + "relations=true"], {"none": 3, "wire": 3}),
    "linear-relu": ([NETWORK + "attention=relu"], {"none": 1, "rope": 1, "wire": 1}),
    "no-position": ([NETWORK + "use_position=false"], {"none": 3, "rope": 1, "wire": 3}),
    "invariant-no-position": ([*INVARIANT, NETWORK + "use_position=false"], {"none": 1, "wire": 1}),
    "no-neighbours": ([NETWORK + "use_neighbours=false"], {"none": 1, "wire": 1}),
    "linear-favor": ([NETWORK + "attention=favor"], {"none": 1, "wire": 1}),
    "wire-encoder": ([NETWORK + "wire_scale=0", NETWORK + "wire_encoder=true"], {"wire": 3}),
    "scale-0.1": ([NETWORK + "wire_scale=0.1"], {"wire": 1}),
    "scale-1": ([NETWORK + "wire_scale=1.0"], {"wire": 1}),
}
SHAPENET = {
    "parts": (PARTS, {"none": 3, "rope": 1, "wire": 3}),
    "parts-invariant": ([*PARTS, *INVARIANT], {"none": 1, "wire": 1}),
}
DATASETS = {"modelnet40": MODELNET, "shapenetpart": SHAPENET}
SETTINGS = MODELNET | SHAPENET
ENCODINGS = ("none", "rope", "wire")


def last_metrics(folder: Path, arguments: list[str]) -> dict[str, float]:
    """Train one run, or resume it, and return the figures of its last epoch."""
    with redirect_stdout(sys.stderr):
        if status := pcloud(["train", *arguments, f"--out={folder}"]):
            sys.exit(status)
    with (folder / "metrics.csv").open() as file:
        return {name: float(value) for name, value in list(csv.DictReader(file))[-1].items()}


def accuracy(setting: str, encoding: str, seed: int, root: str) -> float:
    """One run's last validation figure, in percent."""
    folder = Path("runs", "ablation", f"{setting}-{encoding}-{seed}")
    command = ["--config=ablation", f"--data.root={root}"]
    command += [f"--seed_everything={seed}", f"{NETWORK}encoding={encoding}", *SETTINGS[setting][0]]
    return 100 * last_metrics(folder, command)["val_instance_miou" if setting in SHAPENET else "val_accuracy"]


def cell(accuracies: list[float], digits: int = 1) -> str:
    """The mean, with the standard deviation over seeds if there are several."""
    if len(accuracies) < 2:
        return "".join(f"{value:.{digits}f}" for value in accuracies)
    return f"{statistics.mean(accuracies):.{digits}f} ± {statistics.stdev(accuracies):.{digits}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data.name", dest="name", choices=DATASETS, default="modelnet40")
    parser.add_argument("--data.root", dest="root")
    parser.add_argument("--only", nargs="+", choices=SETTINGS)
    options = parser.parse_args()
    rows, root = [], options.root or f"datasets/{options.name}"
    for setting in options.only or DATASETS[options.name]:
        seeds = SETTINGS[setting][1]
        cells = [
            cell([accuracy(setting, encoding, seed, root) for seed in range(seeds.get(encoding, 0))])
            for encoding in ENCODINGS
        ]
        rows.append(f"| {setting} | {' | '.join(cells)} |")
    print(f"| setting | {' | '.join(ENCODINGS)} |", "|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
