from dataclasses import replace

import numpy as np
import pytest
import torch

from pcloud import InputError, PointCloud, from_pyg, to_pyg

pyg = pytest.importorskip("torch_geometric", reason="needs PyTorch Geometric; run make setup")

MAP = np.array([5e5, 6e6, 100])


@pytest.mark.parametrize("count", [2, 3, 7])  # with three or seven, a shape does not tell faces from points
def test_a_mesh_makes_the_round_trip(cloud, assert_same, count):
    cloud.faces = np.arange(3 * count, dtype=np.int32).reshape(count, 3) % 7
    cloud.points[3] = np.nan
    data = to_pyg(cloud)
    assert data.validate() and data.num_nodes == 7 and data.face.shape == (3, count)
    assert data.pos.dtype == data.normal.dtype == data.color.dtype == torch.float32
    assert_same(from_pyg(data), cloud, 1e-6)


def test_map_coordinates_need_an_origin_or_float64(cloud, assert_same):
    cloud.points += MAP
    with pytest.raises(InputError, match=r"float32 would change the points by up to 0\.2.*origin="):
        to_pyg(cloud)
    assert_same(from_pyg(to_pyg(cloud, origin=MAP)), cloud, 1e-6)
    assert_same(from_pyg(to_pyg(cloud, dtype=torch.float64)), cloud)
    already_rounded = PointCloud(cloud.points.astype(np.float32))
    assert_same(from_pyg(to_pyg(already_rounded)), already_rounded)


def test_a_batch_keeps_each_clouds_origin(cloud, assert_same):
    far = replace(cloud, points=cloud.points + MAP)
    batch = pyg.data.Batch.from_data_list([to_pyg(cloud, origin=[0, 0, 0]), to_pyg(far, origin=MAP)])
    assert_same(from_pyg(batch[1]), far, 1e-6)
    whole = from_pyg(batch)
    np.testing.assert_allclose(whole.points, np.vstack([cloud.points, far.points]), rtol=0, atol=1e-6)
    assert whole.fields["batch"].tolist() == [0] * 7 + [1] * 7


def test_its_transforms_understand_the_mesh():
    data = to_pyg(PointCloud(np.eye(3), faces=np.array([[0, 1, 2]])))
    sampled = from_pyg(pyg.transforms.SamplePoints(50, include_normals=True)(data))
    np.testing.assert_allclose(sampled.points.sum(axis=1), np.ones(50), rtol=1e-5)
    np.testing.assert_allclose(sampled.normals, 3**-0.5, rtol=1e-5)


def test_only_values_per_point_become_fields_and_all_are_copies():
    pos, x = torch.zeros(2, 3, dtype=torch.float64), torch.ones(2, 4, dtype=torch.bfloat16).requires_grad_()
    edges = {"edge_index": torch.tensor([[0, 1], [1, 0]]), "edge_attr": torch.ones(2)}
    cloud = from_pyg(pyg.data.Data(pos=pos, x=x, y=torch.tensor([3]), name="ab", **edges))
    assert list(cloud.fields) == ["x"] and cloud.fields["x"].shape == (2, 4)
    pos += 1
    to_pyg(cloud, dtype=torch.float64).x.add_(1)
    assert not cloud.points.any() and (cloud.fields["x"] == 1).all()


def test_what_cannot_be_kept_is_named(cloud):
    cloud.fields = {"name": np.array(list("abcdefg")), "face": np.ones(7)}
    with pytest.warns(UserWarning, match="left out name, face:"):
        assert set(to_pyg(cloud).keys()) == {"pos", "color", "normal"}
    with pytest.warns(UserWarning, match="batches offset row_index"):
        to_pyg(replace(cloud, fields={"row_index": np.arange(7)}))
    with pytest.raises(InputError, match="no pos"):
        from_pyg(pyg.data.Data(x=torch.ones(2, 3)))
    with pytest.raises(InputError, match="takes PyTorch Geometric's Data"):
        from_pyg(cloud)
    with pytest.raises(InputError, match="origin must be three"):
        to_pyg(cloud, origin=[1, 2])
