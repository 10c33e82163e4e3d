"""GRF masking against message passing and no mask in the visual model, at one short budget.

Each run has configs/tabletop-visual.yaml and the same number of steps. It prints the SSIM, and the PSNR of
the changed pixels, over 10 steps of the validation videos.
"""

import argparse
import io
import json
from contextlib import redirect_stdout
from pathlib import Path

from ablation import cell, last_metrics

from pcloud.cli import main as pcloud
from pcloud.dynamics.model.interlacer import LOCAL_LAYERS

SHORT = ["--trainer.max_epochs=2", "--data.steps=125", "--data.unroll=[2,3]"]


def scores(local: str, seed: int, root: str) -> dict[str, float]:
    """Train one run, or resume it, and score it."""
    folder, data = Path("runs", "visual-layers", f"{local}-{seed}"), f"--data.root={root}"
    options = [f"--seed_everything={seed}", f"--model.network.local={local}"]
    last_metrics(folder, ["--config=tabletop-visual", data, *SHORT, *options])
    with redirect_stdout(io.StringIO()) as printed:
        pcloud(["eval", "rollout", str(folder), data, "--split=valid", "--episodes=16", "--json"])
    return json.loads(printed.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data.root", dest="root", default="datasets/tabletop-visual")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    print("| local layer | SSIM | PSNR of changed pixels, dB |\n|---|---|---|")
    for local in LOCAL_LAYERS:
        runs = [scores(local, seed, options.root) for seed in range(options.seeds)]
        ssim, psnr = ([run[name] for run in runs] for name in ("ssim", "changed_psnr"))
        print(f"| {local} | {cell(ssim, 4)} | {cell(psnr, 2)} |", flush=True)


if __name__ == "__main__":
    main()
