"""A user's recordings: for each, a calibration, the robot's points, and folders of images."""

from pathlib import Path

import numpy as np

from pcloud.errors import InputError
from pcloud.io.rgbd.calibration import check_fit
from pcloud.io.rgbd.calibration_file import NEEDED, Camera, read_calibration
from pcloud.io.rgbd.frames import frame_files, read_color, read_depth, read_kinds
from pcloud.io.rgbd.layout import CALIBRATION, COLOR, DEPTH, KIND, POSES, ROBOT, entries, named
from pcloud.io.rgbd.stored import Videos, file_error_context
from pcloud.io.rgbd.tables import read_poses, read_robot
from pcloud.io.rgbd.values import as_metres
from pcloud.io.rgbd.video import Video
from pcloud.progress import Track


class FolderVideos(Videos):
    """Recordings of one frame time. All but their images is read and checked at once."""

    def __init__(self, path: Path, folders: list[Path], track: Track) -> None:
        places = track(range(len(folders)), "Reading recordings")
        self._recordings = [ImageFolders(folders[place].absolute()) for place in places]
        times = [recording.calibration.dt for recording in self._recordings]
        for folder, dt in zip(folders, times, strict=True):
            if dt != times[0]:
                raise InputError(
                    f"{folder}: its dt is {dt}, and that of {folders[0].name} {times[0]}; "
                    "give recordings of one folder the same frame time"
                )
        names = [folder.name or folder.absolute().name for folder in folders]
        super().__init__(path, names, [len(recording.robot) for recording in self._recordings], times[0])

    def _read(self, index: int, frames: slice) -> Video:
        return self._recordings[index].read(frames)


class ImageFolders:
    """One recording."""

    def __init__(self, folder: Path) -> None:
        files = entries(folder)
        if not (calibration := named(files, [CALIBRATION])):
            raise InputError(f"{folder}: there is no {CALIBRATION}; write one with {', '.join(NEEDED)}")
        self.calibration = read_calibration(calibration)
        homes = [_camera_folder(folder, name) for name in self.calibration.cameras]
        parts = [_image_folders(home) for home in homes]
        for home, own in zip(homes, parts, strict=True):
            if len(own) < max(map(len, parts)):
                raise InputError(f"{home}: it has no folder kind; give masks for all cameras or for none")
        listed = iter(frame_files([part for own in parts for part in own]))
        self._files = [[next(listed) for _ in own] for own in parts]  # by camera, sort of image and frame
        frames = len(self._files[0][0])
        cameras = self.calibration.cameras.values()
        self._intrinsics = np.stack([camera.intrinsics for camera in cameras])
        self._poses = np.stack([_poses(*camera, frames) for camera in zip(homes, cameras, strict=True)], 1)
        if not self.calibration.robot:
            self.robot = np.empty((frames, 0, 3), np.float32)
        elif robot := named(files, ROBOT):
            self.robot = read_robot(robot, frames)
        else:
            raise InputError(
                f"{folder}: there is no robot.csv; give the robot's points in a row for each frame, "
                f'or put "robot": false into {CALIBRATION}'
            )

    def read(self, frames: slice) -> Video:
        """Decode some frames."""
        size: tuple[int, ...] = ()
        colors = []
        depths = []
        kinds = []
        for frame in range(len(self.robot))[frames]:
            for camera, files in zip(self.calibration.cameras.values(), self._files, strict=True):
                color, depth, *masks = (own[frame] for own in files)
                depths.append(self._depths(depth, camera, size))
                size = depths[-1].shape
                with file_error_context(color):
                    colors.append(read_color(color, size))
                for mask in masks:
                    with file_error_context(mask):
                        kinds.append(read_kinds(mask, size))
        shape = (-1, len(self._files), *size)
        return Video(
            np.reshape(colors, (*shape, 3)),
            np.reshape(depths, shape),
            self._intrinsics,
            self._poses[frames],
            self.robot[frames].copy(),
            np.reshape(kinds, shape) if kinds else None,
            self.calibration.dt,
            cropped=True,  # each camera was checked as its images were read
        )

    def _depths(self, path: Path, camera: Camera, size: tuple[int, ...]) -> np.ndarray:
        with file_error_context(path):
            depths = read_depth(path)
            for own, whose in ((camera.size, f"{CALIBRATION} says"), (size, "the images before it are")):
                if own and depths.shape != own:
                    raise InputError(
                        f"it is {depths.shape[1]} x {depths.shape[0]}, but {whose} {own[1]} x {own[0]}; "
                        "give all images one size, and the intrinsics for that size"
                    )
            if not camera.size:
                check_fit(
                    camera.intrinsics[None], depths.shape, f"give their width and height in {CALIBRATION}"
                )
            return as_metres(depths, self.calibration.depth_unit, self.calibration.max_depth, np.float32)


def _camera_folder(folder: Path, name: str) -> Path:
    inside = entries(folder, folders=True)
    if home := named(inside, [name.lower()]):
        return home
    raise InputError(
        f"{folder}: the camera {name!r} of {CALIBRATION} has no folder; "
        f"name each camera like its folder ({', '.join(path.name for path in inside[:8]) or 'there is none'})"
    )


def _image_folders(home: Path) -> list[Path]:
    """Those of a camera's colours, its depths and, if it has them, its masks."""
    inside = entries(home, folders=True)
    for names in (COLOR, DEPTH):
        if not named(inside, names):
            raise InputError(f"{home}: it has no folder {names[0]}; put an image for each frame there")
    return [part for names in (COLOR, DEPTH, KIND) if (part := named(inside, names))]


def _poses(home: Path, camera: Camera, frames: int) -> np.ndarray:
    """(frames, 4, 4)."""
    file = named(entries(home), POSES)
    if file and camera.pose is not None:
        raise InputError(f"{file}: this camera also has a fixed pose in {CALIBRATION}; keep one of the two")
    if file:
        return read_poses(file, frames)
    if camera.pose is None:
        raise InputError(f"{home}: the camera has no pose; give one in {CALIBRATION}, or a poses.csv here")
    return np.broadcast_to(camera.pose, (frames, 4, 4))
