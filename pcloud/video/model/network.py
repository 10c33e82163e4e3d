"""Visual particle dynamics (arXiv 2406.19800): lifted pixels with a U-Net's features, and an Interlacer."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from pcloud.core import Description, Network
from pcloud.dynamics.geometry import PADDING, Motion, State, color_channels
from pcloud.dynamics.model.integrator import advance
from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings
from pcloud.errors import InputError, check_count
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.video.geometry import IMAGE_CHANNELS, RgbdInputs, RgbdSettings
from pcloud.video.model.unet import UNet

SHADING = 0.2  # the change of a particle's brightness for a unit of its first feature


@dataclass
class VisualSettings(InterlacerSettings):
    """The architecture.

    Args:
        encoder: the U-Net's widths, at a half of the resolution, a quarter, and so on.
        channels: learned features of a particle.
    """

    heads: int = 2
    resting: bool = True
    encoder: tuple[int, ...] = (16, 24, 32)
    channels: int = 12

    def __post_init__(self) -> None:
        super().__post_init__()
        self.encoder = tuple(self.encoder)
        if not self.encoder or min(self.encoder) < 1:
            raise InputError(
                f"network.encoder must be widths, such as [16, 24, 32], not {list(self.encoder)}"
            )
        check_count("network.channels", self.channels)


class VisualNetwork(Network):
    """Turns two frames into particles, and moves them. `rendering.draw` makes images of the result."""

    architecture = "visual-interlacer"
    settings: VisualSettings
    geometry: RgbdSettings

    def __init__(self, settings: VisualSettings, geometry: RgbdSettings, motion: Motion) -> None:
        super().__init__()
        self.settings = settings
        self.geometry = geometry
        self.unet = UNet(IMAGE_CHANNELS, settings.encoder)
        width = 2 * settings.encoder[0]
        self.join = nn.Sequential(
            nn.Linear(width + IMAGE_CHANNELS + 3, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, settings.channels),
        )
        self.interlacer = Interlacer(settings, geometry, motion, settings.channels)

    @classmethod
    def from_description(cls, description: Description) -> Self:
        settings = VisualSettings(**description["network"])
        return cls(settings, RgbdSettings(**description["geometry"]), Motion(**description["motion"]))

    def extras(self) -> Description:
        return {"motion": asdict(self.motion)}

    @property
    def motion(self) -> Motion:
        """The training data's sizes."""
        return self.interlacer.motion

    def particles(
        self, sight: RgbdInputs, robot: Tensor | slice = slice(None)
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The (2, n, 3) history, kinds, and hues with features: of objects, ground and some robot points."""
        objects = sight.objects
        height, width = sight.images.shape[2:4]
        maps = self.unet(sight.images.flatten(0, 1))
        images = objects.cells // (height * width)
        y = objects.cells // width % height
        cells = (images * maps.shape[1] + y // 2) * maps.shape[2] + objects.cells % width // 2
        both = maps.flatten(0, 2).index_select(0, cells.flatten()).view(len(cells), 2 * maps.shape[3])
        own = sight.images.flatten(0, 3)[objects.cells[:, 0]]
        offsets = (objects.offsets / self.motion.speed).tanh()
        features = self.join(torch.cat([both, own, 2 * offsets], 1))

        now = sight.splats.points[: len(cells)]
        parts = torch.stack([now - objects.shifts, now]), sight.ground.expand(2, -1, 3), sight.robot[:, robot]
        kinds = torch.cat(
            [
                cells.new_full(part.shape[1:2], kind)
                for part, kind in zip(parts, (FREE, STATIC, DRIVEN), strict=True)
            ]
        )
        rest = 0, 0, 0, len(kinds) - len(now)
        return (
            torch.cat(parts, 1),
            kinds,
            torch.cat([pad(objects.hues, rest, value=0.5), pad(features, rest)], 1),
        )

    def forward(
        self,
        sights: Sequence[RgbdInputs],
        scripts: Sequence[Float[Tensor, "steps robot 3"]],
        seed: int = 0,
        checkpointing: bool = False,
    ) -> Iterator[list[Float[Tensor, "free 4"]]]:
        """Yield each input's objects after each step: position and brightness. Each needs a free pixel."""
        kept = [
            torch.linspace(
                0, len(own[0]) - 1, min(len(own[0]), self.geometry.robot_points), device=own.device
            ).long()
            for own in scripts
        ]
        histories, kinds, features = zip(*map(self.particles, sights, kept), strict=True)
        looks = pad_sequence(list(features), True)
        state = State(
            pad_sequence([history.transpose(0, 1) for history in histories], True).transpose(1, 2),
            pad_sequence(list(kinds), True, PADDING),
            color_channels(looks[..., :3].detach()),
            looks[..., 3:],
        )
        coming = looks.new_zeros(len(scripts[0]), *state.kinds.shape, 3)
        coming[:, state.kinds == DRIVEN] = torch.cat(
            [own[:, rows] for own, rows in zip(scripts, kept, strict=True)], 1
        )
        for later in advance(self.interlacer, state, coming, seed, checkpointing):
            assert later.features is not None
            # Light changes on what moves, and on nothing else.
            now = later.history[:, -1]
            moved = ((now - state.history[:, -1]).detach().norm(dim=2) / self.motion.gap).clamp(max=1)
            brightness = 1 + SHADING * moved * (later.features[..., 0] - looks[..., 3])
            objects = torch.cat([now, brightness[..., None]], 2)
            yield [own[: len(sight.objects.cells)] for own, sight in zip(objects, sights, strict=True)]

    def hidden_matrices(self) -> list[Tensor]:
        return self.interlacer.hidden_matrices()
