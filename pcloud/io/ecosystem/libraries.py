"""Import an optional library, or say what to install."""

from importlib import import_module
from types import ModuleType

# Each library's name, and how to get it.
LIBRARIES = {
    "open3d": ("Open3D", "run pip install open3d"),
    "pytorch3d": ("PyTorch3D", "build it for your version of torch, as its INSTALL.md describes"),
    "torch_geometric": ("PyTorch Geometric", "run pip install torch-geometric"),
}


def require(module: str) -> ModuleType:
    """Import one of `LIBRARIES`, or a module of one.

    Raises:
        ImportError: it is not installed, or something that it needs is not.
    """
    package = module.partition(".")[0]
    name, remedy = LIBRARIES[package]
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name in (package, module):
            raise ModuleNotFoundError(f"{name} is not installed; {remedy}", name=package) from error
        if package == "open3d" and "shared object" in str(error):
            remedy = "install that system library (Debian and Ubuntu: apt install libusb-1.0-0 libgl1)"
        raise ImportError(f"{name} is installed but does not load ({error}); {remedy}") from error
