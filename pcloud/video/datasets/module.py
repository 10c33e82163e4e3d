"""The Lightning data module for dynamics from RGB-D video."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from pcloud.core.seeds import mix_seeds
from pcloud.core.training.data import SteppedData
from pcloud.dynamics.datasets.module import MEASURED, VALIDATED, check_same_dt, hold_out
from pcloud.dynamics.datasets.windows import measure_motion
from pcloud.errors import InputError, check_choice, check_count
from pcloud.io.episodes import Episode
from pcloud.io.rgbd import Videos, open_videos, video_splits
from pcloud.video.datasets.clips import Clip, ClipAugmentation, make_clip
from pcloud.video.geometry import SightSettings

VIDEO_SETS = ("videos",)
JOLT = 0.4  # in typical steps: things start and stop more suddenly than the robot that is measured
FRAMES = 40  # of each video that is measured
TRIES = 20  # for a clip that shows a thing


class VideoData(SteppedData):
    """Clips of the training videos, and rollouts of the validation ones. The test split is not used.

    Of a simulated episode, only the images, the cameras and the robot's points are read.

    Args:
        name: "videos".
        root: a folder that `pcloud simulate --cameras` filled, or one of your own recordings.
        validation: without a valid split, the share of the training videos that is held out.
        start: the frame that validation and `eval rollout` start from, at the earliest.
        horizon: the steps that they take, at most.
        unroll: steps that a clip is rolled out for, in the first epoch and in the last.
        batch_size: clips in a batch.
        steps: batches in an epoch.
        workers: data-loader processes. On a CPU, 0 is fastest.
        geometry: what the network sees of each frame.
        augmentation: how clips are varied.
    """

    def __init__(
        self,
        name: str = "videos",
        root: str | None = None,
        validation: float = 0.1,
        start: int = 1,
        horizon: int = 10,
        unroll: tuple[int, int] = (2, 8),
        batch_size: int = 4,
        steps: int = 200,
        workers: int = 0,
        geometry: SightSettings = SightSettings(),
        augmentation: ClipAugmentation = ClipAugmentation(),
    ) -> None:
        super().__init__(steps, workers)
        check_choice("data.name", name, VIDEO_SETS)
        check_count("data.start", start, least=0)
        for key, count in {"horizon": horizon, "batch_size": batch_size, "unroll": min(unroll)}.items():
            check_count(f"data.{key}", count)
        if root is None:
            raise InputError(
                "point --data.root at a folder of videos; pcloud simulate --cameras 2 records some"
            )
        self.start, self.horizon, self.unroll, self.batch_size = max(start, 1), horizon, unroll, batch_size
        self.geometry, self.augmentation = geometry, augmentation
        self.training = self.validating = open_videos(root, "train")
        self.train_rows = _usable(self.training)
        if "valid" in video_splits(root):
            self.validating = open_videos(root, "valid")
            check_same_dt(self.training.dt, self.validating.dt, self.validating.path)
            self.validation_rows = _usable(self.validating)
        else:
            self.train_rows, self.validation_rows = hold_out(self.train_rows, validation)
        self.validation_rows = self.validation_rows[:VALIDATED]
        self._measure()

    def _measure(self) -> None:
        digest, robots = sha256(), []
        for row in self.train_rows[:: -(-len(self.train_rows) // MEASURED)]:
            first = max(self.training.lengths[row] - FRAMES, 0) // 2  # a recording may start and end at rest
            video = self.training.read(int(row), first, min(self.training.lengths[row], first + FRAMES))
            if not video.robot.shape[1]:
                raise InputError(
                    f"{self.training.path}, video {self.training.names[row]}: it has no robot points"
                )
            digest.update(video.colors[-1].tobytes() + video.depths[-1].tobytes() + video.robot.tobytes())
            robots.append(Episode(video.robot, np.zeros(video.robot.shape[1], int)))
        if not any(np.ptp(robot.positions, axis=0).any() for robot in robots):
            raise InputError(
                f"{self.training.path}: the robot's points never move; record where they are in each frame"
            )
        motion = measure_motion(robots, self.geometry.spacing, self.training.dt)
        self.motion = replace(motion, acceleration=max(motion.acceleration, JOLT * motion.speed))
        self.digest = digest.hexdigest()

    def training_batch(self, number: int) -> list[Clip]:
        random, lengths = (
            np.random.default_rng(mix_seeds(self.seed, number)),
            np.take(self.training.lengths, self.train_rows),
        )
        steps = min(self.unrolled(*self.unroll), lengths.max() - 2)
        windows, clips = (lengths - 1 - steps).clip(min=0), []
        for _ in range(TRIES * self.batch_size):
            chosen = random.choice(len(windows), p=windows / windows.sum())
            clip = self._clip(
                self.training, self.train_rows[chosen], random.integers(windows[chosen]), steps, random
            )
            clips += [clip] if len(clip.sight.things.cells) else []
            if len(clips) == self.batch_size:
                return clips
        raise InputError(
            f"{self.training.path}: hardly a frame shows anything but the table and the robot; check that "
            "z is up, or set data.geometry.table to the table's height"
        )

    def validation_batch(self, number: int) -> list[Clip]:
        row = self.validation_rows[number]
        length = self.validating.lengths[row]
        start = min(self.start, length - 2)
        return [self._clip(self.validating, row, start - 1, min(self.horizon, length - 1 - start))]

    def _clip(
        self, videos: Videos, row: int, first: int, steps: int, random: np.random.Generator | None = None
    ) -> Clip:
        video = videos.read(int(row), int(first), int(first + 2 + steps))
        try:
            return make_clip(self.augmentation(video, random) if random else video, self.geometry)
        except InputError as error:
            raise InputError(
                f"{videos.path}, video {videos.names[row]}, frame {first + 1}: {error}"
            ) from error


def _usable(videos: Videos) -> np.ndarray:
    rows = np.flatnonzero(np.array(videos.lengths) > 2)
    if len(rows) == 0:
        raise InputError(f"{videos.path}: no video has a third frame, to be predicted from the first two")
    return rows
