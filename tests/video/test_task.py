import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import pcloud
from pcloud.dynamics.geometry import Motion
from pcloud.video.datasets.clips import ClipAugmentation, make_clip
from pcloud.video.geometry import RgbdSettings
from pcloud.video.task import make_task

QUICK = [
    *("train", "--config=visual", "--data.root=data", "--trainer.max_epochs=1", "--data.steps=2"),
    *("--data.unroll=[2,2]", "--data.batch_size=2", "--data.horizon=2"),
]
SMALL = ["--model.network.width=16", "--model.network.depth=1", "--data.geometry.size=64"]


@pytest.fixture
def recordings(filmed):
    for split, frames in (("train", np.s_[11:16]), ("valid", np.s_[20:23])):
        pcloud.write_video(f"data/{split}/first", replace(filmed[frames], kinds=None))


def test_a_folder_of_images_trains_and_fine_tuning_starts_from_the_same_pictures(command, recordings, filmed):
    assert json.loads(command(*QUICK, *SMALL, "--out=first", "--json").out)["val_loss"] > 0
    still = ["--model.optimisation.learning_rate=0", "--model.optimisation.muon_rate=0"]
    command("train", "--init=first", *QUICK[2:], *still, "--model.checkpointing=true")
    first, second = (
        pcloud.load(run).rollout(filmed[:13], filmed.robot[13:15]) for run in ("first", "runs/visual")
    )
    np.testing.assert_array_equal(first.colors, second.colors)
    assert first.colors.shape == (2, 2, 128, 128, 3)


def test_pixels_alone_teach_every_layer_and_the_things_way(filmed):
    task = make_task(RgbdSettings(), Motion(0.007, 0.003, 0.025, 0.25))
    task._log = lambda *arguments, **values: None
    clip, optimiser = make_clip(filmed[12:16], RgbdSettings()), torch.optim.Adam(task.parameters(), 2e-3)
    losses = []
    for _ in range(6):
        optimiser.zero_grad()
        losses.append(task.training_step([clip], 0))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0]
    assert [name for name, weight in task.named_parameters() if not weight.grad.any()] == []


@pytest.mark.parametrize("seed", range(3))
def test_varied_clips_still_agree_with_their_robot(filmed, seed):
    video = filmed[12:13]
    varied = ClipAugmentation(noise=0)(video, np.random.default_rng(seed))
    found, wanted = (
        np.sort(np.linalg.norm(own.cloud().points - own.robot[0, 0], axis=1)) for own in (varied, video)
    )
    np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert not np.allclose(varied.robot, video.robot)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data.geometry.history=3"], "must be 2 for a visual model"),
        (["--data.geometry.table=1", "--data.batch_size=1"], "hardly a frame shows anything"),
        (["--model.network.encoder=[]"], "must be widths"),
        (["--init=tabletop"], "not a model of video"),
    ],
)
def test_bad_settings_are_refused_in_one_line(command, recordings, options, message):
    assert message in command(*QUICK, *options, status=2).err.splitlines()[-1]


def test_a_robot_that_never_moves_is_refused(command, filmed):
    pcloud.write_video("data/train/first", replace(filmed[:4], robot=filmed.robot[[0] * 4]))
    pcloud.write_video("data/valid/first", filmed[:4])
    assert "never move" in command(*QUICK, status=2).err


def test_info_describes_the_model_and_predict_points_elsewhere(command):
    assert json.loads(command("info", "tabletop-visual", "--json").out)["reads"] == "RGB-D video"
    np.save("cloud.npy", np.eye(3))
    assert "eval rollout" in command("predict", "tabletop-visual", "cloud.npy", status=2).err
