"""What a sensor's faults cost a model of objects, beside the touch rule on the same input.

It records its own episodes, and prints the error in cm of the particles that moved 1 cm, after 20 steps
from frame 8. Then it lets every object go 8 cm above the table.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

import pcloud
from pcloud.core import track
from pcloud.dynamics.baselines import touch_rule
from pcloud.dynamics.datasets.perception import seen_from_above
from pcloud.dynamics.scoring import CONTACT_SHARE, MOVED, particle_groups
from pcloud.io.episodes import DRIVEN, FREE, STATIC, Episode
from pcloud.sim import Simulation

START, STEPS = 8, 20
TOUCH = 0.004
RELEASE = 0.08
Fault = Callable[[Episode, np.random.Generator], Episode]


def only(episode: Episode, rows: np.ndarray) -> Episode:
    return Episode(
        episode.positions[:, rows], *(part[rows] for part in (episode.kinds, episode.colors, episode.bodies))
    )


def textured_and_noisy(episode: Episode, random: np.random.Generator) -> Episode:
    """Every particle has a colour of its own, and 1 mm of noise along each axis in every given frame."""
    positions = episode.positions.copy()
    positions[: START + 1] += random.normal(0, 0.001, positions[: START + 1].shape)
    return replace(episode, positions=positions, colors=random.random(episode.colors.shape))


def grey(episode: Episode, random: np.random.Generator) -> Episode:
    return replace(episode, colors=np.full(episode.colors.shape, 0.5))


def one_camera(episode: Episode, random: np.random.Generator) -> Episode:
    seen = seen_from_above(torch.from_numpy(episode.positions[START]), 0.008, random).numpy()
    return only(episode, seen | (episode.kinds == DRIVEN))


FAULTS: dict[str, Fault] = {
    "clean": lambda episode, random: episode,
    "textured, 1 mm of noise": textured_and_noisy,
    "no table points": lambda episode, random: only(episode, episode.kinds != STATIC),
    "one camera": one_camera,
    "grey": grey,
}


def touching(episode: Episode) -> bool:
    """Whether an object that will move touches another at the start."""
    now, free = episode.positions[START], episode.kinds == FREE
    moved = particle_groups(replace(episode, positions=episode.positions[START:], actions=None), MOVED)[
        "moved"
    ]
    return any(
        KDTree(now[free & (episode.bodies != body)])
        .query(now[episode.bodies == body], distance_upper_bound=TOUCH)[0]
        .min()
        < TOUCH
        for body in np.unique(episode.bodies[moved])
    )


def errors(model: pcloud.dynamics.DynamicsModel, episodes: list[Episode], told: bool = False) -> str:
    """The model's and the touch rule's, as cells. With `told`, the model gets the true instances."""
    found = []
    for episode in episodes:
        frames, free = episode.positions[START:], episode.kinds == FREE
        driven = frames[:, episode.kinds == DRIVEN]
        labels = {"features": episode.colors, "instances": episode.bodies if told else None}
        ours = model.rollout(episode.positions[: START + 1], episode.kinds, driven[1:], **labels)[-1, free]
        *_, ruled = touch_rule(frames[0, free], driven, CONTACT_SHARE * MOVED)
        moved = particle_groups(Episode(frames, episode.kinds), MOVED)["moved"][free]
        found.append(np.linalg.norm(np.stack([ours, ruled]) - frames[-1, free], axis=2)[:, moved])
    return " | ".join(f"{100 * error:.2f}" for error in np.concatenate(found, 1).mean(1))


def heights_after_release(model: pcloud.dynamics.DynamicsModel, episode: Episode) -> list[float]:
    """Of each object's lowest particle after 1 s. The arms stand still, and out of the way."""
    now = episode.positions[0] + np.outer(np.choose(episode.kinds, [RELEASE, 0, 0.3]), [0, 0, 1])
    script = [now[episode.kinds == DRIVEN]] * 10
    last = model.rollout([now] * model.history, episode.kinds, script, features=episode.colors)[-1]
    return [
        last[episode.bodies == body, 2].min() for body in np.unique(episode.bodies[episode.kinds == FREE])
    ]


def record(simulation: Simulation, count: int, wanted: Callable[[Episode], bool]) -> list[Episode]:
    """The first so many that are wanted, up to their last scored frame."""
    episodes = map(simulation.episode, range(20 * count))
    found = filter(
        wanted, (replace(one, positions=one.positions[: START + STEPS + 1], actions=None) for one in episodes)
    )
    return [next(found) for _ in track(range(count), "Recording")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["tabletop"])
    parser.add_argument("--split", default="test")
    parser.add_argument("--episodes", type=int, default=12)
    parser.add_argument("--particles", type=int, default=32768)
    options = parser.parse_args()
    sizes = {"split": options.split, "particles": options.particles, "seed": 1}
    clean = record(Simulation(**sizes), options.episodes, lambda episode: True)
    crowded = record(Simulation(**sizes, varied=True), options.episodes, touching)
    for name in options.models:
        model, random = pcloud.load(name), np.random.default_rng(0)
        print(f"\n| input | {name} | touch rule |\n|---|---|---|")
        for title, fault in FAULTS.items():
            print(f"| {title} | {errors(model, [fault(episode, random) for episode in clean])} |")
        greyed = [grey(episode, random) for episode in crowded]
        print(f"| varied, with touching objects, grey | {errors(model, greyed)} |")
        print(f"| the same, with `instances=` | {errors(model, greyed, told=True)} |")
        heights = np.abs(np.concatenate([heights_after_release(model, episode) for episode in clean]))
        print(
            f"\n{(heights < 0.01).sum()} of {len(heights)} released objects end within 1 cm of the table; "
            f"the worst {100 * heights.max():.2f} cm"
        )


if __name__ == "__main__":
    main()
