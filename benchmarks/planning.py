"""One replanning step of `pcloud plan`, from observation to actions, with and without its thinning."""

import math
from functools import partial

import numpy as np
from timing import arguments, race

import pcloud
from pcloud.planning import Push
from pcloud.planning.environments import PushingTrial
from pcloud.planning.trials import pushing_planner
from pcloud.registry import resolve

THINNINGS = {
    "cropped and thinned": {},
    "thinned": {"reach": math.inf},
    "all": {"reach": math.inf, "spacing": 0},
}


def replan(planner: pcloud.Planner, observation: object, push: Push) -> None:
    seen = planner.observe(observation)
    planner.plan(seen, push, push.find(seen))


def main() -> None:
    parser = arguments(__doc__, rounds=3)
    parser.add_argument("model", nargs="?", default="tabletop")
    options = parser.parse_args()
    model, trial = pcloud.load(options.model), PushingTrial(seed=0, number=0)
    observation = resolve(model.family.sensor)(
        trial.world, model.history, np.random.default_rng(0)
    ).observation()
    push, rivals = Push(trial.obj.place, trial.obj.radius, trial.color, trial.goal), {}
    for name, thinning in THINNINGS.items():
        planner = pushing_planner(model, trial, **thinning)
        replan(planner, observation, push)
        title = f"{name}: {len(planner.best_rollout.rows)} particles"
        rivals[title] = partial(replan, planner, observation, push)
    size = f"{planner.rounds} rounds of {planner.candidates} plans of {planner.horizon} frames"
    race(f"{options.model}, {size}", rivals, title, options.rounds)


if __name__ == "__main__":
    main()
