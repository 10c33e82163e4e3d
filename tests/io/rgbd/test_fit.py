"""Intrinsics that were meant for images of another size."""

import json

import numpy as np
import pytest

import pcloud
from pcloud import InputError

LENS = [[60, 0, 32.7], [0, 60, 22.1], [0, 0, 1]]


def video(size, **options):
    depths = np.ones((1, 1, *size))
    return pcloud.Video(np.zeros((*depths.shape, 3)), depths, LENS, np.eye(4), np.zeros((1, 1, 3)), **options)


@pytest.mark.parametrize("size", [(24, 32), (96, 128), (72, 96)])
def test_resized_images_are_refused_unless_they_are_crops(size):
    cause = f"about 66 x 45, but these are {size[1]} x {size[0]}"
    with pytest.raises(InputError, match=cause):
        pcloud.from_rgbd(np.ones(size), LENS)
    with pytest.raises(InputError, match=cause):
        video(size)
    assert len(pcloud.from_rgbd(np.ones(size), LENS, cropped=True)) == len(video(size, cropped=True).cloud())


@pytest.mark.parametrize("size", [(48, 64), (24, 64), (48, 20)])
def test_the_right_size_and_other_crops_pass(size):
    assert len(video(size).cloud()) == len(pcloud.from_rgbd(np.ones(size), LENS))


def test_a_folders_stated_size_settles_it(tmp_path):
    pcloud.write_video(tmp_path, video((24, 32), cropped=True))
    assert pcloud.open_videos(tmp_path)[0].depths.shape == (1, 1, 24, 32)
    facts = json.loads((file := tmp_path / "calibration.json").read_text())
    del facts["cameras"]["camera0"]["width"], facts["cameras"]["camera0"]["height"]
    file.write_text(json.dumps(facts))
    with pytest.raises(InputError, match=r"32 x 24; .* width and height in calibration\.json"):
        pcloud.open_videos(tmp_path)[0]
