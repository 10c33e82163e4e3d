"""Models of matter: every particle a token, fields for what is around it, and ids for what it is."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError
from pcloud.core.model_file import ModelFile
from pcloud.dynamics import DynamicsModel, Interlacer, InterlacerSettings, ParticleSettings
from pcloud.sim import Simulation
from tests.dynamics.test_model import MOTION, scene


def model_of(local="grf", **geometry):
    settings = InterlacerSettings(local, width=16, depth=2, key_width=8, wide="mesh", resting=True)
    network = Interlacer(
        settings, ParticleSettings(**{"fields": (0.5, 1.2), "ground": "z"} | geometry), MOTION
    )
    torch.nn.init.normal_(network.output.weight, std=0.1)
    return DynamicsModel(ModelFile(network, {}, {}), torch.device("cpu"))


def test_a_part_of_a_large_scene_moves_as_it_does_alone():
    model, (history, kinds, script) = model_of("message"), scene()
    shift = [600, 0, 0]  # the middle then moves by whole cells of both grids
    pair = [
        np.concatenate([part, own + shift], 1) for part, own in ((history, history), (script, script + 0.1))
    ]
    together = model.rollout(pair[0], np.tile(kinds, 2), pair[1])
    np.testing.assert_allclose(together[:, :60], model.rollout(history, kinds, script), atol=2e-3)
    assert np.abs(together[:, 60:] - shift - together[:, :60])[:, kinds == 0].max() > 0.01


def test_a_quarter_turn_of_the_scene_turns_the_rollout():
    model, (history, kinds, script) = model_of(), scene()
    turn = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    script = script + np.arange(1, 4)[:, None, None] * [0.05, 0.03, 0]
    found = model.rollout(history @ turn, kinds, script @ turn)
    np.testing.assert_allclose(found, model.rollout(history, kinds, script) @ turn, atol=2e-3)


def test_finding_the_graph_beside_the_features_changes_nothing(monkeypatch):
    model, rollouts = model_of(), []
    for threads in (1, 2):
        monkeypatch.setattr("pcloud.dynamics.model.interlacer.thread_count", lambda count=threads: count)
        rollouts.append(model.rollout(*scene()))
    np.testing.assert_allclose(*rollouts, atol=1e-5)


def test_the_gradient_of_a_script_is_that_of_finite_differences():
    model, (history, kinds, script) = model_of(), scene(steps=1)
    history, script = torch.tensor(history), torch.tensor(script + np.array([0.05, 0, 0]), requires_grad=True)
    way, pull = torch.randn(3).double(), torch.randn(60, 3) * torch.tensor(kinds == 0)[:, None]

    def outcome(script):
        return (model.rollout_torch(history, kinds, script) * pull).sum()

    (gradient,) = torch.autograd.grad(outcome(script), script)
    difference = (outcome(script + 1e-4 * way) - outcome(script - 1e-4 * way)) / 2e-4
    assert (gradient * way).sum().item() == pytest.approx(difference.item(), rel=0.05)


def test_materials_of_a_gns_archive_are_kept_learned_and_asked_for(command, tmp_path):
    start, types = np.random.default_rng(0).random((40, 2)), np.arange(40) % 2 + 5
    paths = start + np.arange(8)[:, None, None] ** 2 * np.outer(types - 5.5, [0.002, 0])
    for split in ("train", "test"):
        np.savez(tmp_path / f"{split}.npz", position_0=paths, particle_type_0=types)
    np.testing.assert_array_equal(pcloud.open_episodes(tmp_path)[0].materials, types)
    quick = ["--config=dynamics", f"--data.root={tmp_path}", "--trainer.max_epochs=1", "--data.steps=3"]
    assert "materials [5, 6] apart" in command("train", *quick, "--out=run").err
    assert (
        json.loads(command("eval", "rollout", "run", f"--data.root={tmp_path}", "--json").out)["episodes"]
        == 1
    )

    model, given = pcloud.load("run"), (paths[:3], 0 * types, np.zeros((2, 0, 2)))
    assert model.materials == (5, 6)
    assert (
        np.abs(model.rollout(*given, materials=types) - model.rollout(*given, materials=11 - types)).max() > 0
    )
    for materials in (None, types + 1):
        with pytest.raises(InputError, match=r"tells the materials \[5, 6\] apart"):
            model.rollout(*given, materials=materials)


def test_a_planner_hands_the_materials_on():
    model, (history, kinds, _) = model_of(materials=(5, 6)), scene()
    planner = pcloud.Planner(model, horizon=2, candidates=4, rounds=1)
    assert planner.plan((history, kinds), history[-1], materials=np.full(60, 5)).shape == (1, 3)


def test_a_model_without_materials_is_fine_tuned_and_resumed_on_several(command, tmp_path):
    paths = np.random.default_rng(0).random((13, 3)) / 2 + np.arange(9)[:, None, None] ** 2 * 0.001
    np.savez(tmp_path / "train.npz", position_0=paths, particle_type_0=np.arange(13) % 2 + 5)
    quick = ["train", f"--data.root={tmp_path}", "--trainer.max_epochs=1", "--data.steps=1"]
    command(*quick, "--init=rope", "--out=tuned")
    assert pcloud.load("tuned").materials == ()

    command(*quick, "--config=dynamics", "--data.materials=false", "--out=old")
    config = Path("old/config.yaml")  # as a release without the key wrote it
    config.write_text(config.read_text().replace("\n  materials: false", ""))
    for _ in range(2):
        assert "Resuming in old" in command(*quick, "--config=dynamics", "--out=old").err


def test_lagrangebench_types_beyond_the_kinds_are_materials(tmp_path):
    pcloud.write_episodes(tmp_path / "train.h5", [pcloud.Episode(np.zeros((2, 4, 3)), [0, 0, 1, 2])])
    assert pcloud.open_episodes(tmp_path)[0].materials is None
    with h5py.File(tmp_path / "train.h5", "r+") as file:
        file["00000/particle_type"][:] = 0, 3, -1, 2
        file["00000/material"] = "a name"
    assert pcloud.open_episodes(tmp_path)[0].materials.tolist() == [0, 3, 2]


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        ({"fields": ()}, "needs geometry.fields"),
        ({"fields": (0,)}, "must be sizes"),
        ({"spacing": 1}, "neither"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(geometry, message):
    with pytest.raises(InputError, match=message):
        model_of(**geometry)


@pytest.mark.parametrize(("name", "other"), [("sand", 7), ("dough", 6)])
def test_a_shipped_model_has_a_token_for_each_particle_and_beats_standing_still(name, other):
    model, episode = pcloud.load(name), Simulation("valid", particles=1280, material=name).episode(0)
    assert (model.network.settings.local, model.geometry.spacing, model.geometry.pieces) == ("grf", 0, 0)
    score = pcloud.dynamics.score_rollouts(model, [episode], start=2, steps=30).total
    assert score.curve("moved_error")[-1] < 0.3 * score.curve("moved_error", "nothing_moves")[-1]
    with pytest.warns(UserWarning, match=f"takes \\[{other}\\] for it"):
        script = episode.positions[3:4, episode.kinds == 2]
        model.rollout(
            episode.positions[:3], episode.kinds, script, materials=np.full(len(episode.kinds), other)
        )
