"""The shipped models of dynamics still fit the code that feeds them."""

import pytest

import pcloud
from pcloud.dynamics.scoring import score_rollouts
from pcloud.sim import Simulation


def last_errors(name, episodes, start, steps):
    summary = score_rollouts(pcloud.load(name), episodes, start=start, steps=steps).summary()
    errors = {method: figures["last_step"] for method, figures in summary["moved_error"].items()}
    return errors, summary["still_drift"]["model"]["last_step"]


@pytest.mark.parametrize("particles", [2048, 8192])
def test_tabletop_foresees_new_episodes_at_any_density(particles):
    simulation = Simulation("valid", particles=particles, seed=7)
    errors, drift = last_errors("tabletop", [simulation.episode(number) for number in range(2)], 8, 20)
    assert errors["model"] < 0.6 * min(errors["nothing_moves"], errors["constant_velocity"])
    assert drift < 0.002


def test_rope_follows_the_real_rope(real_data):
    episodes = pcloud.open_episodes(real_data / "trajectories" / "rope_mocap", "valid")
    assert last_errors("rope", episodes, 60, 50)[0]["model"] < 0.025
