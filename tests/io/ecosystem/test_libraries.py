import subprocess
import sys

import pytest

import pcloud


@pytest.mark.parametrize(
    ("convert", "module", "message"),
    [
        (pcloud.to_open3d, "open3d", "Open3D is not installed; run pip install open3d"),
        (pcloud.from_pyg, "torch_geometric.data", "PyTorch Geometric is not installed"),
        (pcloud.to_pytorch3d, "pytorch3d.structures", "PyTorch3D is not installed"),
    ],
)
def test_a_missing_library_is_named(cloud, monkeypatch, convert, module, message):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=message):
        convert(cloud)


def test_no_library_is_imported_before_it_is_used():
    code = "import pcloud, sys; pcloud.to_pyg, pcloud.write; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "pcloud.io.ecosystem" in modules.split()
    assert not {"open3d", "pytorch3d", "torch", "torch_geometric"} & set(modules.split())
