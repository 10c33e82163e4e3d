import numpy as np
import pytest

from pcloud import PointCloud
from tests.support import blob


@pytest.fixture
def cloud():
    """Seven points with everything but faces. Its fields are columns of one record array, as in a file."""
    random = np.random.default_rng(0)
    records = np.zeros(7, [("label", "u1"), ("intensity", "u2"), ("time", ">f8"), ("seen", "?")])
    records["label"], records["intensity"] = np.arange(7), 65535 - np.arange(7)
    records["time"], records["seen"] = 3e8 + random.random(7), np.arange(7) % 2
    fields = {name: records[name] for name in records.dtype.names} | {"code": random.random((7, 5))}
    return PointCloud(blob(7), random.random((7, 3), np.float32), random.normal(size=(7, 3)), fields=fields)


@pytest.fixture
def assert_same():
    def check(found, expected, tolerance=0.0):
        for name in ("points", "colors", "normals", "faces"):
            one, other = getattr(found, name), getattr(expected, name)
            assert (one is None) == (other is None), name
            if one is not None:
                np.testing.assert_allclose(one, other, rtol=0, atol=tolerance, err_msg=name)
        assert found.fields.keys() == expected.fields.keys()
        for name, values in expected.fields.items():
            np.testing.assert_array_equal(found.fields[name], values, err_msg=name)

    return check
