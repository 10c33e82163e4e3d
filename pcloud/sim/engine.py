"""MuJoCo, which is optional, and the reading of its files."""

import os
from pathlib import Path

from pcloud.errors import InputError
from pcloud.io.paths import expanded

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
        return mujoco.MjModel.from_xml_path(str(path))
    except (ValueError, mujoco.FatalError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: MuJoCo cannot load it ({cause}); mend it or what it includes") from error


def check_stable(data: mujoco.MjData) -> None:
    """Refuse a run that blew up, which MuJoCo would silently restart."""
    if data.warning.number[DIVERGED].any():
        raise InputError("the simulation diverged; shorten the scene's timestep or soften its actuators")
