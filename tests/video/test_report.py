import numpy as np
from PIL import Image

from pcloud.dynamics.report.animation import BAND
from pcloud.io.rgbd import Video
from pcloud.video.report.pictures import GAP, draw_comparison, draw_new_view
from pcloud.video.scoring.rollout import VideoRollout


def test_truth_and_prediction_are_enlarged_without_blur(tmp_path):
    colors = np.random.default_rng(0).choice(np.uint8([0, 255]), (3, 1, 12, 16, 3))
    truth = Video(colors, np.ones(colors.shape[:-1]), np.eye(3)[None], np.eye(4)[None], np.zeros((3, 1, 3)))
    prediction = 255 - colors[1:]
    draw_comparison(VideoRollout("0", truth, truth, None, prediction), prediction, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 3
        gif.seek(2)
        last = np.array(gif.convert("RGB"), int)[BAND:-BAND]
    for panel, image in ((last[:, :256], colors[2, 0]), (last[:, 256 + GAP :], prediction[1, 0])):
        assert np.abs(panel - image.repeat(16, axis=0).repeat(16, axis=1)).max() < 16


def test_noisy_images_still_make_a_small_file(tmp_path):
    colors = np.random.default_rng(0).integers(0, 256, (4, 2, 200, 300, 3), np.uint8)
    draw_new_view(colors, None, tmp_path / "a.gif")
    assert 100_000 < (tmp_path / "a.gif").stat().st_size < 400_000
