import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("open3d", reason="needs Open3D; run make test-open3d", exc_type=ImportError)

from examples import table_scene


def test_a_tilted_table_before_a_larger_wall_gives_its_two_objects(monkeypatch, capsys):
    random = np.random.default_rng(0)
    table = random.uniform([-0.3, 0.5, 0], [0.3, 1, 0], (30_000, 3))
    wall = random.uniform([-0.8, 1.3, 0.05], [0.8, 1.3, 0.8], (60_000, 3))
    angles, heights = random.uniform([0, 0], [2 * np.pi, 1], (4000, 2)).T
    can = np.column_stack([0.04 * np.cos(angles), 0.04 * np.sin(angles) + 0.7, heights])
    world = np.vstack([table, wall, can * [1, 1, 0.2] - [0.15, 0, 0], can * [1, 1, 0.1] + [0.15, 0, 0]])
    np.save("frame.npy", Rotation.from_euler("x", 120, degrees=True).apply(world - [0, 0, 0.5]))
    monkeypatch.setattr(sys, "argv", ["table_scene.py", "frame.npy"])
    table_scene.main()
    first, second, last = capsys.readouterr().out.splitlines()
    assert "20 cm high" in first and "10 cm high" in second and last == "2 objects: objects.png"
    assert Path("objects.png").is_file()
