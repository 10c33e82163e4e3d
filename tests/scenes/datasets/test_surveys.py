"""Training on classified surveys: partial labels, units, and rows that are no evidence."""

from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
import torch
from scipy.spatial import ConvexHull

import pcloud
from pcloud import InputError
from pcloud.core import Source
from pcloud.core.datasets.point_labels import read_labels
from pcloud.scenes.datasets.augmentation import SceneAugmentation
from pcloud.scenes.datasets.module import SceneData
from pcloud.scenes.datasets.terrain import TerrainAugmentation
from pcloud.scenes.geometry import SceneSettings
from pcloud.scenes.task import make_task
from tests.support import lattice

FIELD = lattice(40, 40, 1) + np.array([1000.0, 2000, 30])


def write_survey(path, classes, points=FIELD, crs=None, **fields):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = np.full(3, 0.001)
    if crs:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    for name, values in {"classification": np.resize(classes, len(points)), **fields}.items():
        las[name] = values
    las.write(path)


def opened(root, **settings):
    return SceneData(root=str(root), test=0.0, validation=0.0, **settings)


def test_a_partial_label_holds_in_its_own_scenes_alone(tmp_path):
    write_survey("dutch.las", [1, 2, 26, 26])
    write_survey("french.las", [1, 2, 5, 6], FIELD + 1)
    data = opened(tmp_path, partial={"dutch": {1: [1, 5], 26: [6]}})
    assert list(data.names) == [1, 2, 5, 6] and data.counts == [400, 800, 400, 1200]
    meant = [{tuple(data.sets[label]) for label in data._whole(row).labelled.labels} for row in range(2)]
    assert meant == [{(0, 2), (1,), (3,)}, {(0,), (1,), (2,), (3,)}]


@pytest.mark.parametrize(
    ("partial", "cause"),
    [({"other": {1: [2]}}, "no scene matches"), ({"*": {1: [2, 9]}}, "classes"), ({"*": {1: []}}, "classes")],
)
def test_a_partial_label_that_means_nothing_is_refused(tmp_path, partial, cause):
    write_survey("a.las", [1, 2])
    with pytest.raises(InputError, match=cause):
        opened(tmp_path, partial=partial)


def test_a_partial_label_is_satisfied_by_any_of_its_classes_and_by_no_other():
    task = make_task({1: "a", 2: "b", 3: "c"}, [1, 1, 1], SceneSettings(), sets=[[0], [1], [2], [0, 2]])
    losses = [float(task._loss(torch.tensor([own]), torch.tensor([3]))) for own in (20 * np.eye(3)).tolist()]
    assert losses == pytest.approx([0, 20 - np.log(2), 0], abs=1e-4)


def test_withheld_noise_and_no_return_rows_are_not_learned_from(tmp_path):
    points = FIELD.copy()
    points[:3] = 0
    write_survey("a.las", [2] * 1580 + [7, 18] * 10, points, withheld=np.arange(1600) // 10 == 50)
    data = opened(tmp_path)
    assert dict(zip(data.names, data.counts, strict=True)) == {2: 1567, 7: 0, 18: 0}
    assert len(data._whole(0).labelled.labels) == 1567


def test_seven_is_an_ordinary_class_where_the_ids_are_not_the_standards(tmp_path):
    write_survey("a.las", [2, 7])
    (tmp_path / "classes.txt").write_text("2 ground\n7 car\n")
    assert opened(tmp_path, las_classes=[6]).counts == [800, 800]
    pcloud.write("b.ply", pcloud.PointCloud(FIELD, fields={"classification": np.resize([2, 7], 1600)}))
    (tmp_path / "classes.txt").unlink()
    assert Source("scenes", "b.ply").open().read(0).cloud.finite.all()


@pytest.mark.parametrize(("scale", "width"), [(None, 39 * 0.3048), (1.0, 39)])
def test_training_takes_the_files_units_unless_told(tmp_path, scale, width):
    write_survey("a.las", [1, 2], crs="EPSG:2992")
    points = opened(tmp_path, scale=scale)._whole(0).labelled.scene.points
    assert np.ptp(points[:, 0]) == pytest.approx(width)


def test_crops_of_a_survey_are_thinned_to_the_density_asked_for(tmp_path):
    write_survey("a.las", [1, 2])
    terrain = TerrainAugmentation(share=1, density=(0.25, 0.25), outliers=0)
    data = opened(tmp_path, augmentation=SceneAugmentation(graft=0, paste=0, terrain=terrain))
    places = data._crop(np.random.default_rng(0)).scene.points[:, :2]
    assert len(places) == 12_000  # though the survey has only 400 at that density
    assert len(places) / ConvexHull(places).volume == pytest.approx(0.25, rel=0.25)


@pytest.mark.parametrize(
    ("others", "field"),
    [
        ({"confidence": [1.0] * 4, "original_classification": [0] * 4}, "classification"),
        ({"confidence": [1.0] * 4}, "label"),  # predict leaves the classification alone outside LAS
        ({"predicted_confidence": [1.0] * 4, "original_classification": [0] * 4}, "label"),
    ],
)
def test_a_corrected_classification_beats_the_models_own_labels(tmp_path, others, field):
    cloud = pcloud.PointCloud(FIELD[:4], fields={"label": [2, 2, 2, 6], "classification": [2] * 4, **others})
    assert read_labels(cloud, tmp_path, None, None)[1] == f"the field {field}"


def test_a_las_file_that_had_no_classification_is_corrected_in_its_new_one():
    fields = {"label": [2, 2, 2, 6], "classification": [2] * 4, "confidence": [1.0] * 4}
    pcloud.write("a.las", pcloud.PointCloud(FIELD[:4], fields=fields))
    assert read_labels(pcloud.read("a.las"), Path("a.las"), None, None)[1] == "the field classification"


def test_the_kept_copy_of_a_classification_has_the_standards_ids():
    classes = np.resize([2, 6, 7], len(FIELD))
    pcloud.write("a.las", pcloud.PointCloud(FIELD, fields={"original_classification": classes}))
    data = SceneData(root="a.las", label_field="original_classification")
    assert data.scenes.standard and data.names[6] == "building"
