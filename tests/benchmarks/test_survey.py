from types import SimpleNamespace

import laspy
import numpy as np
import pyproj
import pytest


@pytest.fixture
def survey(benchmark_module, capsys, monkeypatch):
    """Run the benchmark with a model that calls ground all under 1 unit, and return its rows' cells."""
    module = benchmark_module("survey")

    def predict(cloud):
        assert set(cloud.fields["classification"]) <= {0, 7}
        return SimpleNamespace(labels=np.where(cloud.points[:, 2] < 1, 2, 6))

    def run(*words):
        module.main(list(map(str, words)))
        lines = capsys.readouterr().out.splitlines()
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")]

    monkeypatch.setattr(module, "load", lambda name: SimpleNamespace(predict=predict))
    return run


def site(path, width=20, height=8.0, feet=False, intensity=0):
    """Level ground with a shed on a hundredth of it, and one flagged return far below."""
    header = laspy.LasHeader(point_format=1, version="1.2")
    if feet:
        header.add_crs(pyproj.CRS(2992))
    las = laspy.LasData(header)
    x, y = np.mgrid[:width, :width].reshape(2, -1)
    classes = np.where((x < width / 10) & (y < width / 10), 6, 2)
    classes[-1] = 7
    las.x, las.y, las.z = x + 100.0, y + 100.0, np.select([classes == 6, classes == 7], [height, -30])
    las.classification = classes
    las.intensity = np.full(len(x), intensity)
    path.parent.mkdir(exist_ok=True)
    las.write(path)
    return path


def test_accuracy_is_in_metres_and_keeps_one_file_apart(survey, tmp_path):
    site(tmp_path / "isprs/a.laz")
    site(tmp_path / "test/b.laz")
    site(tmp_path / "test/us_autzen_ft.las", height=1.5, feet=True)
    rows = survey("accuracy", tmp_path, "--methods", "model", "lowest")
    assert ["us_autzen_ft (apart)", "lowest", "1.00", "0.00", "0.00", "", ""] in rows
    assert rows.count(["**mean of 1**", "lowest", "0.00", "0.00", "0.00", "", ""]) == 2
    assert rows.count(["**mean of 1**", "model", "0.00", "0.00", "0.00", "100.00", ""]) == 2


def test_outliers_are_counted(survey, tmp_path):
    assert survey("outliers", site(tmp_path / "a.laz"))[1] == ["a", "100.00", "40"]


@pytest.mark.parametrize("count", [600, 7000])
def test_a_mosaic_keeps_its_mixture_and_has_no_overlap(survey, tmp_path, count):
    site(tmp_path / "train/a.laz", 20)
    site(tmp_path / "train/b.las", 40, intensity=1)
    survey("mosaic", tmp_path, tmp_path / "out.laz", "--points", count)
    las = laspy.read(tmp_path / "out.laz")
    assert np.bincount(las.intensity).tolist() == [count // 5, 4 * count // 5]
    assert len(np.unique(las.xyz[:, :2], axis=0)) == count


def test_the_cloth_filter_is_scored_and_timed(survey, tmp_path):
    pytest.importorskip("CSF")
    file = site(tmp_path / "a.laz")
    assert survey("accuracy", file, "--methods", "csf")[1][:3] == ["a", "csf", "0.00"]
    assert survey("speed", file, "--methods", "csf", "--rounds", 1)[1][::2] == ["csf", "1.00"]


def test_a_missing_pdal_is_named(survey, tmp_path, capsys):
    with pytest.raises(SystemExit):
        survey("accuracy", tmp_path, "--pdal", tmp_path / "pdal")
    assert "smrf needs PDAL" in capsys.readouterr().err
