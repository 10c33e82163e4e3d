"""How each training crop is varied."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from pcloud.errors import InputError
from pcloud.scenes.datasets.crops import Labelled
from pcloud.scenes.datasets.terrain import TerrainAugmentation
from pcloud.scenes.geometry import ScenePoints, input_columns


@dataclass
class SceneAugmentation:
    """How each crop is varied. It is always turned to any heading, and mirrored half of the time.

    Args:
        stretch: x and y are scaled by `exp(u)`, with u uniform within plus or minus this.
        rise: the same for z. Keep it small if classes are defined by height.
        tilt: the standard deviation of a tilt, in degrees.
        thin: half of the crops lose up to this share of their points, as if scanned more sparsely.
        forget: the share of crops that lose an input such as intensity, so that files without it work.
        shift: the standard deviation of an offset to a crop's intensity and colours, which are of size 1.
        graft: the share of crops that have one side replaced by a side of another crop.
        paste: how many groups of points of one class are copied into each crop from elsewhere.
        terrain: other landscapes and densities, after all of the above.
    """

    stretch: float = 0.15
    rise: float = 0.05
    tilt: float = 1.0
    thin: float = 0.6
    forget: float = 0.1
    shift: float = 0.15
    graft: float = 0.5
    paste: int = 3
    terrain: TerrainAugmentation = field(default_factory=TerrainAugmentation)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            share = name in ("thin", "forget", "graft")
            if name != "terrain" and not 0 <= value <= (1 if share else np.inf):
                raise InputError(
                    f"augmentation.{name} must be {'from 0 to 1' if share else '0 or more'}, not {value}"
                )

    def kept_share(self, random: np.random.Generator) -> float:
        """How much of the next crop's area is to survive thinning."""
        return max(0.05, 1 - self.thin * max(0.0, random.uniform(-1, 1)))

    def __call__(self, crop: Labelled, inputs: Sequence[str], random: np.random.Generator) -> Labelled:
        """The crop moved, and its inputs disturbed."""
        scales = np.exp(random.uniform(-1, 1, 3) * [self.stretch, self.stretch, self.rise])
        scales[0] *= random.choice([-1, 1])
        angles = [random.uniform(0, 360), *random.normal(0, self.tilt, 2)]
        turn = Rotation.from_euler("zxy", angles, degrees=True).as_matrix()
        points = crop.scene.points @ (turn * scales).T
        values = crop.scene.inputs.copy()
        for name, columns in input_columns(inputs).items():
            own = values[:, columns]
            if name in ("intensity", "colors"):
                own[:, 1:] += own[:, :1] * random.normal(0, self.shift, own.shape[1] - 1)
            if name != "sensor" and random.random() < self.forget:
                own[:] = 0
        return Labelled(ScenePoints(points, values), crop.labels)
