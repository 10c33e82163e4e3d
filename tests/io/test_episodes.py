import json
import multiprocessing
import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest

from pcloud import Episode, InputError, open_episodes, write_episodes
from pcloud.io.episodes import Recording, episode_files


def episode(count=7, frames=20, axes=3, seed=0):
    rng = np.random.default_rng(seed)
    return Episode(
        rng.random((frames, count, axes), np.float32),
        np.arange(count) % 3,
        colors=rng.integers(256, size=(count, 3)) / 255,
        bodies=np.arange(count) // 2,
        actions=rng.random((frames, 2, 5)),
        dt=0.1,
    )


@pytest.mark.parametrize("axes", [2, 3])
def test_episodes_of_different_sizes_come_back_whole_and_in_windows(tmp_path, axes):
    written = [episode(7, 20, axes), episode(3000, 9, axes)]
    write_episodes(tmp_path / "valid.h5", written)
    stored = open_episodes(tmp_path, "valid")
    assert stored.shapes == [(20, 7, axes), (9, 3000, axes)]
    for old, new in zip(written, stored, strict=True):
        for name in ("positions", "kinds", "colors", "bodies", "actions", "dt"):
            np.testing.assert_array_equal(getattr(new, name), getattr(old, name))
    window = stored.read(0, 6, 11)
    np.testing.assert_array_equal(window.positions, written[0].positions[6:11])
    np.testing.assert_array_equal(window.actions, written[0].actions[6:11])
    with pytest.raises(InputError, match="episode 00001: frames 6 to 10 are not among its 9"):
        stored.read(1, 6, 11)
    with h5py.File(tmp_path / "valid.h5") as file:
        np.testing.assert_array_equal(file["00001/position"], written[1].positions)
        np.testing.assert_array_equal(file["00001/particle_type"], written[1].kinds)


def test_a_window_is_read_without_the_damaged_rest(tmp_path):
    path = tmp_path / "train.h5"
    write_episodes(path, [episode()])
    with h5py.File(path) as file:
        last = file["00000/position"].id.get_chunk_info_by_coord((16, 0, 0))
    with path.open("r+b") as file:
        file.seek(last.byte_offset)
        file.write(bytes(last.size))
    assert len(open_episodes(tmp_path).read(0, 2, 9)) == 7
    with pytest.raises(InputError, match=r"train\.h5, episode 00000: cannot be read"):
        open_episodes(tmp_path)[0]


def test_lagrangebench_types_padding_and_metadata(tmp_path):
    with h5py.File(tmp_path / "train.h5", "w") as file:
        file["00000/position"] = np.arange(30.0).reshape(3, 5, 2)
        file["00000/particle_type"] = [3, -1, 1, 2, 0]
    metadata = {"dim": 3, "sequence_length_train": 99, "dt": 0.001, "write_every": 100}
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    stored = open_episodes(tmp_path)
    assert stored.shapes == [(3, 4, 2)]
    assert stored.kinds(0).tolist() == [0, 1, 2, 0]
    assert stored[0].positions[0, :, 0].tolist() == [0, 4, 6, 8]
    assert stored.dt == pytest.approx(0.1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_open_file_serves_forked_and_spawned_workers(tmp_path):
    write_episodes(tmp_path / "train.h5", [episode(), episode(seed=1)])
    stored, wanted = open_episodes(tmp_path), episode(seed=1).positions
    stored[0]
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(int(not np.array_equal(stored[1].positions, wanted)))
    )
    worker.start()
    worker.join()
    assert worker.exitcode == 0
    np.testing.assert_array_equal(stored[1].positions, wanted)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stored))[1].positions, wanted)


def test_bad_files_are_refused_by_name(tmp_path):
    path = tmp_path / "train.h5"
    write_episodes(path, [episode()])
    with pytest.raises(InputError, match=r"no test\.h5 or test\.npz; choose train"):
        open_episodes(tmp_path, "test")
    with h5py.File(path, "r+") as file:
        del file["00000/particle_type"]
    with pytest.raises(InputError, match="00000/particle_type is missing"):
        open_episodes(tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match=r"train\.h5: it is in episode format 2.*update pcloud"):
        open_episodes(tmp_path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"train\.h5: cannot be read"):
        open_episodes(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"positions": np.zeros((2, 3, 4))}, "2 or 3"),
        ({"positions": np.full((2, 3, 3), np.nan)}, "not finite"),
        ({"kinds": [0, 1]}, r"shape \(3,\)"),
        ({"kinds": [0, 1, 5]}, "unknown"),
        ({"colors": np.full((3, 3), 200)}, "divide"),
        ({"actions": np.zeros((1, 4))}, r"shape \(2, 4\)"),
        ({"dt": 0}, "above 0"),
    ],
)
def test_inconsistent_arrays_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        Episode(**{"positions": np.zeros((2, 3, 3)), "kinds": [0, 1, 2]} | change)


def test_a_recording_is_extended_only_with_its_own_settings_and_by_one_writer(tmp_path):
    path = tmp_path / "train.h5"
    for seed in range(2):
        with Recording(path, {"seed": 1}) as recording:
            recording.append(episode(seed=seed))
            assert len(open_episodes(path)) == seed + 1
            with pytest.raises(InputError, match="another process"), Recording(path, {"seed": 1}):
                pass
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"seed 1 \(not 2\)"), Recording(path, {"seed": 2}):
        pass
    assert path.read_bytes() == before
    assert not path.with_suffix(".parts").exists()
    for seed, found in enumerate(open_episodes(path)):
        np.testing.assert_array_equal(found.positions, episode(seed=seed).positions)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "train.h5"
    write_episodes(path, [episode(5)])
    with pytest.raises(InputError, match="dt"):
        write_episodes(path, [episode(), Episode(np.zeros((2, 1, 3)), [0], dt=5)])
    assert open_episodes(path).shapes == [(20, 5, 3)]


PATHS = np.zeros((6, 4, 2), np.float32) + np.arange(4)[:, None]
PATHS[:, [0, 2], 1] += np.arange(6)[:, None]
TYPES = np.array([5, 3, 3, 1])
RECORD = np.array([(PATHS, TYPES)], [("positions", "f4", PATHS.shape), ("particle_type", "i8", 4)])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("arrays", "kinds"),
    [
        ({"particle_type_0": TYPES, "position_0": PATHS}, [0, 1, 2, 0]),
        ({"run/positions": np.asfortranarray(PATHS), "run/types": TYPES}, [0, 1, 2, 0]),
        ({"trajectory_0": PATHS, "particle_type_0": TYPES}, [0, 1, 2, 0]),
        ({"arr_0": PATHS, "arr_1": TYPES}, [0, 1, 2, 0]),
        ({"gns_data": RECORD}, [0, 1, 2, 0]),
        ({"positions": PATHS[None], "particle_type": TYPES[None]}, [0, 1, 2, 0]),
        ({"positions": PATHS, "particle_type": np.array(3)}, [2, 1, 2, 1]),
        ({"simulation_trajectory_0": PATHS}, [0, 0, 0, 0]),
    ],
)
def test_gns_arrays(tmp_path, save, arrays, kinds):
    save(tmp_path / "train.npz", **arrays)
    assert list(episode_files(tmp_path)) == ["train"]
    window = open_episodes(tmp_path).read(0, 2, 5)
    np.testing.assert_array_equal(window.positions, PATHS[2:5])
    assert window.kinds.tolist() == kinds


class Marks:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_pickled_gns_file_is_not_loaded_and_its_remedy_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("old.npz", **{f"run_{i}": np.array([PATHS + i, TYPES, Marks()], object) for i in range(11)})
    with pytest.raises(InputError, match="pickled") as refusal:
        open_episodes("old.npz")
    assert not Path("unpickled").exists()
    exec(str(refusal.value).split("convert it: ")[1], {"numpy": np, "OLD": "old.npz", "NEW": "new.npz"})
    assert [found.positions[0, 0, 0] for found in open_episodes("new.npz")] == list(range(11))


def test_clouds_and_shape_shards_are_not_taken_for_episodes(tmp_path):
    np.savez(tmp_path / "test.npz", points=np.zeros((1, 9, 3)))
    with h5py.File(tmp_path / "train.h5", "w") as file:
        file["data"] = np.zeros((4, 9, 3))
    assert not episode_files(tmp_path)


def test_the_real_rope_and_dough(real_data):
    rope = open_episodes(real_data / "trajectories" / "rope_mocap", "test")
    assert (len(rope), rope.shapes[0], rope.dt) == (14, (250, 13, 3), 0.02)
    dough = open_episodes(real_data / "trajectories" / "dough_gripper")
    assert np.bincount(dough.kinds(0)).tolist() == [300, 9, 22]
