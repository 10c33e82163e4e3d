"""Record random pushes in gym-pusht, as the shipped `pusht` learned from them. It needs the extra `pusht`.

For another Gymnasium environment, only `particles` has to change.

    python examples/record_pusht.py DIR && pcloud train --config pusht --data.root DIR
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import gymnasium
import numpy as np
from tqdm import trange

import pcloud
from pcloud.planning import PushTPolicy

RADIUS = 15  # of the pusher
STEPS = 8


def particles(observation: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Free particles around the T, and a driven one at the pusher's middle."""
    pusher, place, angle = observation[:2], observation[2:4], observation[4]
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.vstack([PushTPolicy.OUTLINE @ turn + place, pusher]), [0] * len(PushTPolicy.OUTLINE) + [2]


def random_push(env: gymnasium.Env, random: np.random.Generator) -> pcloud.Episode:
    """The pusher rests beside the T for a frame, and then sets off in a straight line, mostly towards it."""
    pose = [*random.uniform(240, 272, 2), random.uniform(-np.pi, np.pi)]
    outline = particles(env.reset(options={"reset_to_state": [0, 0, *pose]})[0])[0][:-1]
    edges = np.linspace(outline, np.roll(outline, 1, 0), 15).reshape(-1, 2)
    places = random.uniform(edges.min(0) - 30, edges.max(0) + 30, (200, 2))
    offsets = (edges - places[:, None]) @ [1, 1j]
    row = np.abs(np.abs(offsets).min(1) - RADIUS - random.uniform(0, 5)).argmin()
    inwards = np.angle(min(offsets[row], key=abs))
    heading = inwards + random.uniform(-1, 1) * (np.pi if random.random() < 0.15 else 1.3)
    step = np.exp(random.uniform(np.log(0.7), np.log(24))) * np.array([np.cos(heading), np.sin(heading)])
    # The pusher's servo trails its target by two frames.
    targets = iter(places[row] + step * np.r_[0, np.arange(2.5, STEPS + 1)][:, None])
    options = {"reset_to_state": [*places[row], *pose]}
    episode = pcloud.from_gymnasium(
        env, particles, policy=lambda _: next(targets), steps=STEPS, options=options, dt=0.1
    )
    episode.bodies = episode.kinds
    return episode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, default=12000, help="to train on")
    options = parser.parse_args()
    env = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="state")

    def episodes(count: int, seed: int) -> Iterator[pcloud.Episode]:
        random = np.random.default_rng(seed)
        return (random_push(env, random) for _ in trange(count))

    options.folder.mkdir(parents=True, exist_ok=True)
    for seed, (split, count) in enumerate({"train": options.episodes, "valid": 32, "test": 32}.items()):
        pcloud.write_episodes(options.folder / f"{split}.h5", episodes(count, seed))


if __name__ == "__main__":
    main()
