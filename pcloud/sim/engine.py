"""MuJoCo, which is optional, and the reading of its files."""

import os
from pathlib import Path

from pcloud.errors import InputError
from pcloud.io.paths import expanded
from pcloud.sim.urdf import FILE, PACKAGE, find_mesh

try:
    import mujoco
except ImportError as error:
    raise InputError(
        f"simulation needs MuJoCo ({error}); run pip install '.[sim]' in pcloud's folder"
    ) from error

SCENES = Path(__file__).with_name("scenes")
FRAME_TIME = 0.1
DIVERGED = [
    int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{quantity}")) for quantity in ("QPOS", "QVEL", "QACC", "CTRL")
]

# By default MuJoCo prints its warnings and logs them to a file in the working folder.
if mujoco.get_mju_user_warning() is None:
    mujoco.set_mju_user_warning(lambda message: None)


def load_model(path: str | os.PathLike[str]) -> mujoco.MjModel:
    """Compile an MJCF or URDF file."""
    path = expanded(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file; name an MJCF or URDF file")
    try:
        return _compiled(path)
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: MuJoCo cannot load it ({cause}); mend it or what it includes") from error


def _compiled(path: Path) -> mujoco.MjModel:
    if not any(scheme.encode() in path.read_bytes() for scheme in (PACKAGE, FILE)):
        return mujoco.MjModel.from_xml_path(str(path))
    spec = mujoco.MjSpec.from_file(str(path))
    for mesh in spec.meshes:
        if mesh.file.startswith((PACKAGE, FILE)) and not spec.strippath:
            if not (file := find_mesh(mesh.file, path)):
                raise InputError(
                    f"{path}: {mesh.file} is not found; keep the file in its package's folder, or add the "
                    "folder that holds the package to ROS_PACKAGE_PATH"
                )
            mesh.file = str(file)
    return spec.compile()


def check_stable(data: mujoco.MjData) -> None:
    """Refuse a run that blew up, which MuJoCo would silently restart."""
    if data.warning.number[DIVERGED].any():
        raise InputError("the simulation diverged; shorten the scene's timestep or soften its actuators")
