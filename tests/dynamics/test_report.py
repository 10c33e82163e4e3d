import base64
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence

from pcloud.dynamics.report.animation import BAND, MOST_FRAMES, SIDE, draw_animation
from pcloud.dynamics.report.paraview import write_frames
from pcloud.io.episodes import Episode


def arrays(path):
    found = {}
    for array in ElementTree.parse(path).iter("DataArray"):
        blocks, size, _, packed = np.frombuffer(base64.b64decode(array.text[:24]), "<u4")
        body = base64.b64decode(array.text[24:])
        values = np.frombuffer(zlib.decompress(body), array.get("type").lower())
        assert (blocks, size, packed) == (1, values.nbytes, len(body))
        found[array.get("Name")] = values.reshape(-1, int(array.get("NumberOfComponents"))).squeeze()
    return found


@pytest.mark.parametrize(("dimensions", "dt", "times"), [(3, 0.5, [2, 2.5, 3]), (2, None, [4, 5, 6])])
def test_frames_hold_positions_fields_and_times(dimensions, dt, times, tmp_path):
    positions = 1e6 + np.random.default_rng(0).normal(size=(3, 4, dimensions))
    truth = Episode(positions, [0, 1, 2, 0], np.eye(4, 3), dt=dt)
    prediction = positions + np.arange(4)[:, None] * np.eye(dimensions)[0]
    (tmp_path / "truth-notes.vtp").touch()
    write_frames(truth, prediction, 0, tmp_path)
    write_frames(truth, prediction, 4, tmp_path)
    assert len(list(tmp_path.iterdir())) == 2 * (1 + 3) + 1  # only the first call's files are gone
    for side, expected in {"truth": positions, "prediction": prediction}.items():
        entries = list(ElementTree.parse(tmp_path / f"{side}.pvd").iter("DataSet"))
        assert [float(entry.get("timestep")) for entry in entries] == times
        last = arrays(tmp_path / entries[-1].get("file"))
        np.testing.assert_array_equal(last["position"], expected[-1] @ np.eye(dimensions, 3))
        np.testing.assert_array_equal(last["color"], 255 * np.eye(4, 3))
        np.testing.assert_allclose(last["error"], range(4))
        assert (last["kind"].tolist(), last["offsets"].tolist()) == ([0, 1, 2, 0], [1, 2, 3, 4])


def red_spots(path):
    """For the last frame's truth and prediction, the mean row and column of red pixels, if any."""
    with Image.open(path) as gif:
        last = np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)][-1], int)[BAND:-BAND]
    red = last[..., 0] - last[..., 1:].max(axis=2) > 150
    spots = (np.argwhere(red[:, place * SIDE : (place + 1) * SIDE]) for place in range(2))
    return [spot.mean(axis=0) if len(spot) else None for spot in spots]


@pytest.mark.parametrize(("dimensions", "unit"), [(2, 1e4), (3, 1e-4)])
def test_the_animation_shows_prediction_beside_truth_in_any_unit(dimensions, unit, tmp_path):
    still = np.repeat(unit * np.array([[0.0, 0, 0], [-1, -1, 0], [1, 1, 0]])[None, :, :dimensions], 2, 0)
    truth, prediction = Episode(still, [0, 1, 1], np.eye(3)), still.copy()
    prediction[1, 0, 1] = unit / 2
    draw_animation(truth, prediction, 0, tmp_path / "a.gif", up="y")
    true, predicted = red_spots(tmp_path / "a.gif")
    assert predicted[0] < true[0] - 30 and predicted[1] == pytest.approx(true[1], abs=1)

    prediction[1, 0] = 1e38
    draw_animation(truth, prediction, 0, tmp_path / "a.gif", up="y")
    kept, gone = red_spots(tmp_path / "a.gif")
    assert gone is None and kept == pytest.approx(true, abs=1)


def test_near_particles_hide_far_ones(tmp_path):
    points = np.array([[[0.212, -0.791, 0.574], [0, 0, 0], [2, 0, 0]]] * 2)  # the first two line up in view
    draw_animation(Episode(points, [0, 0, 0], np.eye(3)), points[:, [1, 0, 2]], 0, tmp_path / "a.gif")
    in_front, behind = red_spots(tmp_path / "a.gif")
    assert in_front is not None and behind is None


def test_a_long_rollout_of_one_resting_particle_skips_frames(tmp_path):
    truth = Episode(np.ones((200, 1, 3)), [0])
    draw_animation(truth, truth.positions, 0, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == MOST_FRAMES
