import json

import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError, ops
from pcloud.core.invariance.harness import check_invariance
from pcloud.core.invariance.observation import Observation
from pcloud.shapes.scoring.invariance import observe
from tests.support import blob

CLOUDS = [blob(300, seed).astype(np.float32) for seed in range(5)]


def spectral(signs):
    def function(points):
        graph = ops.knn_graph(torch.from_numpy(points), 20)
        vectors = ops.spectral_coordinates(graph, 10, signs=signs).vectors
        return Observation(encoding=vectors, graph=graph.adjacency())

    return function


def failed(result):
    return {failure.split(":")[0] for failure in result.failures}


def test_it_fails_uncorrected_eigenvector_signs_and_passes_the_sign_rule():
    raw = check_invariance(spectral("raw"), CLOUDS)
    assert "shuffle" in failed(raw) and all("the encoding" in failure for failure in raw.failures)
    assert check_invariance(spectral("cubes"), CLOUDS).passed


def test_it_fails_the_upright_model_at_its_output_under_rotation_only():
    result = check_invariance(observe(pcloud.load("modelnet40")), CLOUDS)
    assert failed(result) == {"rotation", "moved_and_shuffled"}
    rotation = result.summary()["transforms"]["rotation"]
    assert rotation["graph"]["largest"] < 1e-4 and rotation["encoding"]["median"] < 1e-3
    assert rotation["output"]["median"] > 0.01


def test_it_passes_the_invariant_model_and_reports_disturbances_without_judging_them():
    result = check_invariance(pcloud.load("modelnet40-invariant").predict, CLOUDS, tolerance=1e-4)
    assert result.passed and result.agreement["moved_and_shuffled"] == 1
    assert min(result.changes[name]["output"].min() for name in ("resampling", "noise")) > 1e-4


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda points: np.linalg.eigvalsh(np.cov(points.T)), set()),
        (lambda points: 1 + 1e-9 * points[0], set()),  # a tie has no label to lose
        (lambda points: ops.knn_graph(torch.from_numpy(points), 5), set()),
        (lambda points: ops.spectral_coordinates(ops.knn_graph(torch.from_numpy(points), 9), 3), set()),
        (lambda points: points.std(0), {"rotation"}),
        (lambda points: np.linalg.norm(points, axis=1).mean(), {"translation"}),
        (lambda points: np.linalg.norm(points[0] - points[1]), {"shuffle"}),
        (lambda points: np.nan, {"rotation", "translation", "shuffle"}),
    ],
)
def test_any_function_fails_just_the_transforms_that_it_notices(function, expected):
    result = check_invariance(function, blob(200), trials=3)
    assert failed(result) - {"moved_and_shuffled"} == expected
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["passed"] == (not expected)


def test_it_does_not_matter_which_of_two_equal_points_thinning_keeps():
    twice = np.tile(blob(1100), (2, 1))
    assert check_invariance(
        observe(pcloud.load("modelnet40-invariant")), twice, transforms=["shuffle"]
    ).passed


def test_a_mesh_is_checked_on_its_surface():
    seen = []
    check_invariance(
        lambda points: seen.append(len(points)) or 0, pcloud.PointCloud(np.eye(3), faces=[[0, 1, 2]])
    )
    assert seen[0] == 1024


def test_transforms_that_are_never_judged_are_no_check():
    with pytest.raises(InputError, match="one of rotation"):
        check_invariance(np.sum, CLOUDS, transforms=["noise"])


def test_a_fault_in_a_few_clouds_is_not_hidden_by_the_median():
    def function(points):
        return points[0, 0] if len(points) == 9 else 0.0

    clouds = [blob(9), *[blob(20)] * 9]
    assert not check_invariance(function, clouds).passed
    assert check_invariance(function, clouds, outliers=0.2).passed


@pytest.mark.parametrize(
    ("function", "clouds", "message"),
    [
        (np.sum, [], "nothing to check"),
        (lambda points: Observation(), CLOUDS, "nothing to compare"),
        (lambda points: None, CLOUDS, "returned None"),
        (lambda points: {"scores": points[0]}, CLOUDS, "returned a dict"),
        (lambda points: Observation(encoding=points[:5]), CLOUDS, "a row for each"),
    ],
)
def test_a_check_that_could_not_fail_is_refused(function, clouds, message):
    with pytest.raises(InputError, match=message):
        check_invariance(function, clouds)
