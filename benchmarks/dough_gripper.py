"""`dough` on RoboCraft's plasticine, which others simulated: as shipped, fine-tuned, and trained anew.

The grips are turned to z up and scaled to the model's density. Each finger, stored as points on its axis,
becomes points on its surface, and the floor's nine markers are left out. It prints the error after 30 steps
of the particles that moved a spacing of the model's, as a share of that of "nothing moves".
"""

import argparse
from pathlib import Path

import numpy as np
from ablation import last_metrics

import pcloud
from pcloud.dynamics import score_rollouts
from pcloud.io.episodes import DRIVEN, FREE, SPLITS, Episode

SCALE = 1 / 3  # its particles stand for cubes of 0.03
FINGER = 0.027  # the radius that particles keep from an axis in the training grips
AROUND = 6
FOLDER = Path("runs", "dough-gripper")
SHORT = [
    "--trainer.max_epochs=4",
    "--trainer.check_val_every_n_epoch=4",
    "--data.steps=100",
    "--data.unroll=[2,8]",
]


def converted(episode: Episode) -> Episode:
    places = episode.positions[..., [2, 0, 1]]
    angles = np.linspace(0, 2 * np.pi, AROUND, endpoint=False)
    ring = FINGER * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    fingers = (places[:, episode.kinds == DRIVEN, None] + ring).reshape(len(places), -1, 3)
    free = places[:, episode.kinds == FREE]
    kinds = np.repeat([FREE, DRIVEN], [free.shape[1], fingers.shape[1]])
    return Episode(SCALE * np.concatenate([free, fingers], 1), kinds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data.root", dest="root", default="datasets/dough_gripper")
    parser.add_argument("--model", default="dough")
    options = parser.parse_args()
    data = FOLDER / "data"
    data.mkdir(parents=True, exist_ok=True)
    for split in SPLITS:
        pcloud.write_episodes(data / f"{split}.h5", map(converted, pcloud.open_episodes(options.root, split)))
    models = {"as shipped": options.model}
    for title, words in {"fine-tuned": [f"--init={options.model}"], "trained anew": []}.items():
        models[title] = FOLDER / title.replace(" ", "-")
        last_metrics(models[title], ["--config=dough", f"--data.root={data}", *SHORT, *words])
    print("| | share of the error of nothing moves |\n|---|---|")
    for title, name in models.items():
        total = score_rollouts(pcloud.load(name), pcloud.open_episodes(data, "test"), start=2, steps=30).total
        still = total.curve("moved_error", "nothing_moves")[-1]
        print(f"| {title} | {total.curve('moved_error')[-1] / still:.2f} |")
    for rule in ("touch_rule", "interpolation"):
        print(f"| {rule} | {total.curve('moved_error', rule)[-1] / still:.2f} |")


if __name__ == "__main__":
    main()
