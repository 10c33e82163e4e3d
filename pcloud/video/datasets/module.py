"""The Lightning data module for dynamics from RGB-D video."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from pcloud.core import Facts, Source, mix_seeds
from pcloud.dynamics.datasets.module import SequenceData
from pcloud.dynamics.datasets.windows import measure_motion
from pcloud.errors import InputError, check_count, check_counts, error_context
from pcloud.io.episodes import Episode
from pcloud.io.rgbd import Videos
from pcloud.video.datasets.clips import Clip, ClipAugmentation, make_clip
from pcloud.video.geometry import RgbdSettings

JOLT = 0.4  # in typical steps: objects start and stop more suddenly than the robot that is measured
FRAMES = 40  # of each video that is measured
TRIES = 20  # for a clip that shows an object


class VideoData(SequenceData):
    """Clips of the training videos, and rollouts of the validation ones. The test split is not used.

    Of a simulated episode, only the images, the cameras and the robot's points are read.

    Args:
        name: "videos", or a dataset that a plugin has registered.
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
        geometry: RgbdSettings = RgbdSettings(),
        augmentation: ClipAugmentation = ClipAugmentation(),
    ) -> None:
        super().__init__(steps, workers)
        check_count("data.start", start, least=0)
        check_counts("data.", horizon=horizon, batch_size=batch_size, unroll=min(unroll))

        self.start = max(start, 1)
        self.horizon = horizon
        self.unroll = unroll
        self.batch_size = batch_size
        self.geometry = geometry
        self.augmentation = augmentation
        self.open(Source(name, root), validation, geometry.history)
        self._measure()

    def _measure(self) -> None:
        digest = sha256()
        robots = []
        for row in self.measured_rows():
            first = max(self.training.lengths[row] - FRAMES, 0) // 2  # a recording may start and end at rest
            video = self.training.read(row, first, min(self.training.lengths[row], first + FRAMES))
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

    def facts(self) -> Facts:
        remark = f"A typical step of the robot is {self.motion.speed:.3g} m"
        return Facts("videos", [self.digest, self.training.lengths, self.rows], [remark])

    def training_batch(self, number: int) -> list[Clip]:
        random = np.random.default_rng(mix_seeds(self.seed, number))
        lengths = np.take(self.training.lengths, self.train_rows)
        steps = min(self.unrolled(*self.unroll), lengths.max() - 2)
        windows = (lengths - 1 - steps).clip(min=0)
        clips = []
        for _ in range(TRIES * self.batch_size):
            chosen = random.choice(len(windows), p=windows / windows.sum())
            clip = self._clip(
                self.training, self.train_rows[chosen], random.integers(windows[chosen]), steps, random
            )
            clips += [clip] if len(clip.inputs.objects.cells) else []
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
        with error_context(f"{videos.path}, video {videos.names[row]}, frame {first + 1}"):
            return make_clip(self.augmentation(video, random) if random else video, self.geometry)
