import threading
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch

from pcloud.shapes.datasets import cache
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.geometry import GeometrySettings
from tests.support import blob, full_disk, geometry_of

SETTINGS = GeometrySettings(points=80)
SHAPES = Shapes([blob(100), blob(30, 1)], np.arange(2), ["a", "b"], ["a", "b"], "z")


def test_it_holds_what_prediction_computes_and_is_built_once(tmp_path, monkeypatch):
    expected = geometry_of(SHAPES.sources, SETTINGS).surface
    cache.cached_surfaces(SHAPES, SETTINGS, tmp_path)
    monkeypatch.delattr(cache, "describe")
    assert all(
        map(
            torch.equal,
            cache.cached_surfaces(SHAPES, replace(SETTINGS, centres=[9]), tmp_path).surfaces,
            expected,
        )
    )


def test_other_content_settings_or_up_axis_get_their_own_file(tmp_path):
    for shapes, settings in [
        (SHAPES, SETTINGS),
        (SHAPES, replace(SETTINGS, k=5)),
        (replace(SHAPES, up="y"), SETTINGS),
        (replace(SHAPES, sources=[blob(100), blob(30, 2)]), SETTINGS),
    ]:
        cache.cached_surfaces(shapes, settings, tmp_path)
    assert len(list(tmp_path.glob("*.h5"))) == 4


def cut_short(path):
    path.write_bytes(path.read_bytes()[:2000])


def flip_a_bit(path):
    with h5py.File(path) as file:
        place = file["spectrum"].id.get_chunk_info(0).byte_offset + 100
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [cut_short, flip_a_bit])
def test_a_damaged_file_is_rebuilt(tmp_path, damage):
    expected = cache.cached_surfaces(SHAPES, SETTINGS, tmp_path).surfaces
    (path,) = tmp_path.glob("*.h5")
    damage(path)
    with pytest.warns(UserWarning, match="damaged"):
        assert all(map(torch.equal, cache.cached_surfaces(SHAPES, SETTINGS, tmp_path).surfaces, expected))


def test_a_full_disk_costs_only_the_cache(tmp_path):
    expected = geometry_of(SHAPES.sources, SETTINGS).surface
    with pytest.warns(UserWarning, match="not cached .File too large"), full_disk(5000):
        surfaces = cache.cached_surfaces(SHAPES, SETTINGS, tmp_path).surfaces
    assert all(map(torch.equal, surfaces, expected)) and not list(tmp_path.glob("*.h5"))


def test_a_second_run_waits_for_the_first_and_says_so(tmp_path, monkeypatch):
    built, waiting, compute, results = [], threading.Event(), cache._compute, []
    second = threading.Thread(
        target=lambda: results.append(cache.cached_surfaces(SHAPES, SETTINGS, tmp_path))
    )

    def slowly(*arguments):
        built.append(1)
        second.start()
        assert waiting.wait(30)
        return compute(*arguments)

    monkeypatch.setattr(cache, "_compute", slowly)
    monkeypatch.setattr("warnings.warn", lambda text, **_: "waiting for another" in text and waiting.set())
    first = cache.cached_surfaces(SHAPES, SETTINGS, tmp_path)
    second.join()
    assert built == [1] and all(map(torch.equal, first.surfaces, results[0].surfaces))
