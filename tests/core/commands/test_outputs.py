from pathlib import Path

import pytest

from pcloud import InputError
from pcloud.core.commands.inputs import Input
from pcloud.core.commands.outputs import cloud_outputs


def outputs(names, out, suffix=None, overwrite=False):
    inputs = [Input(name, Path(name).parent) for name in names]
    return [str(path) for path in cloud_outputs(inputs, out, suffix, overwrite)]


@pytest.mark.parametrize(
    ("names", "out", "suffix", "expected"),
    [
        (["in/a.off"], "b.npz", None, ["b.npz"]),
        (["in/a.off"], "out", None, ["out/a.ply"]),
        (["in/a.npz"], "v1.2/", None, ["v1.2/a.npz"]),
        (["a.npz", "b.1.off"], "v1.2", None, ["v1.2/a.npz", "v1.2/b.1.ply"]),
        (["a.ply", "b.off"], "out", ".npz", ["out/a.npz", "out/b.npz"]),
        (["in/left/a.npz", "in/right/a.npz"], "out", None, ["out/left/a.npz", "out/right/a.npz"]),
        (["a.obj", "A.off", "a.ply"], "out", None, ["out/a.obj.ply", "out/A.off.ply", "out/a.ply"]),
    ],
)
def test_each_input_gets_its_own_file(names, out, suffix, expected):
    assert outputs(names, out, suffix) == expected


@pytest.mark.parametrize(
    ("names", "out", "suffix", "message"),
    [
        (["a.off", "b.off"], "out.npz", None, "there are 2 inputs"),
        (["a.off"], "out.off", None, "labelled points go to one of"),
        (["a.off"], "out.npz", ".ply", "leave out --format"),
        (["a.npz", "A.npz"], "out", None, "would both be written"),
        (["a.npz", "out/a.npz"], "out", None, "would replace the input out/a.npz"),
        (["a.npz"], "taken/", None, "not a folder that you can write in"),
    ],
)
def test_what_even_overwrite_does_not_allow(names, out, suffix, message):
    Path("taken").touch()
    with pytest.raises(InputError, match=message):
        outputs(names, out, suffix, overwrite=True)
