import numpy as np
import pye57
import pytest

import pcloud
from pcloud import InputError
from tests.io.files import read

SCAN = {"cartesianX": np.array([1.0, 2, 3]), "cartesianY": np.zeros(3), "cartesianZ": np.array([0.0, 0, 1])}


@pytest.fixture
def survey(tmp_path):
    colors = {name: np.array([0, 51, 255], np.uint8) for name in ("colorRed", "colorGreen", "colorBlue")}
    with pye57.E57(str(tmp_path / "survey.e57"), "w") as file:
        file.write_scan_raw(SCAN | colors | {"intensity": np.array([0.5, 0.25, 1], np.float32)})
        file.write_scan_raw(
            SCAN | {"cartesianInvalidState": np.array([0, 2, 0], np.int8)},
            rotation=np.array([1, 0, 0, 1]) / np.sqrt(2),
            translation=np.array([5e5, 6e6, 100]),
        )
    return tmp_path / "survey.e57"


def test_scans_are_posed_and_joined(survey):
    cloud = pcloud.read(survey)
    turned = [[5e5, 6e6 + 1, 100], [np.nan] * 3, [5e5, 6e6 + 3, 101]]
    np.testing.assert_allclose(cloud.points, [[1, 0, 0], [2, 0, 0], [3, 0, 1], *turned], 0, 1e-9)
    np.testing.assert_allclose(cloud.colors[:, 0], [0, 0.2, 1, 0, 0, 0])
    np.testing.assert_array_equal(cloud.fields["intensity"], [0.5, 0.25, 1, *[np.nan] * 3])
    assert cloud.fields["scan"].tolist() == [0, 0, 0, 1, 1, 1]


def test_damage_is_refused(survey, tmp_path):
    content = survey.read_bytes()
    for damaged in (content[:-1024], content[:20], content.replace(b'recordCount="3"', b'recordCount="9"')):
        with pytest.raises(InputError, match="cut short or damaged"):
            read(tmp_path, damaged, "a.e57")
