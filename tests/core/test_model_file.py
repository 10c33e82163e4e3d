import json

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import pcloud
from pcloud import InputError
from pcloud.core.model_file import ModelFile
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.model.pct import PctClassifier, PctSettings
from tests.support import blob, geometry_of


@pytest.fixture
def saved(tmp_path):
    network = PctClassifier(PctSettings(attention="favor", width=24), GeometrySettings(points=99), 3).eval()
    ModelFile(network, {2: "b", 10: "é", 7: "c"}, {"epoch": 4}).save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors", network


def rewrite(path, **changes):
    with safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["pcloud"])
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"pcloud": json.dumps(description | changes)})


def test_the_file_is_all_that_prediction_needs_and_ids_keep_their_gaps(saved):
    path, network = saved
    expected = network(geometry_of([blob(300)], network.geometry)).softmax(1)[0].detach()
    state = torch.get_rng_state()
    result = pcloud.load(path.parent).predict(blob(300))
    np.testing.assert_allclose(result.scores, expected, atol=2e-3)
    assert result.names == {2: "b", 10: "é", 7: "c"} and result.labels == [2, 10, 7][expected.argmax()]
    assert load_file(path)["head.2.weight"].dtype == torch.float16
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: rewrite(path, format=2), "format 2.*upgrade"),
        (lambda path: rewrite(path, architecture="os.system"), "os.system.*upgrade"),
        (lambda path: rewrite(path, network={"width": 48}), "not a whole"),
        (lambda path: path.write_bytes(path.read_bytes()[:-50]), "not a whole"),
        (lambda path: torch.save({}, path), "not a whole"),
        (lambda path: save_file({"x": torch.ones(1)}, path), "not a whole"),
        (lambda path: path.unlink(), "no such model.*modelnet40"),
    ],
)
def test_other_files_are_refused(saved, damage, message):
    damage(saved[0])
    with pytest.raises(InputError, match=message):
        pcloud.load(saved[0])
