"""Signs that a scene is not what a model can roll out."""

import numpy as np
from scipy.spatial import KDTree

from pcloud.dynamics.geometry import Motion
from pcloud.errors import InputError
from pcloud.io.episodes import Episode, Episodes

SAMPLE = 256  # particles whose neighbours are looked up
FAR = 5.0  # a ratio to the training data's spacing or step that no model bridges
FINEST = 200.0  # particles along a voxel, for a model that pools them
SCATTERED = 2.5  # neighbours were so many times as far apart a frame before


def misfit(free: np.ndarray, script: np.ndarray, motion: Motion, pooled: bool) -> str | None:
    """What the user should know of the free particles' last two frames and a (..., T, D, axes) script.

    `pooled` says that the model takes particles of any density that is finer than `motion.gap`.
    """
    before, now = free.astype(np.float64)
    if len(now) > 1:
        rows = np.arange(0, len(now), -(-len(now) // SAMPLE))
        gaps, nearest = KDTree(now, balanced_tree=False, compact_nodes=False).query(now[rows], [2])
        spacing = np.median(gaps)
        earlier = np.median(np.linalg.norm(before[rows] - before[nearest[:, 0]], axis=1))
        if spacing and earlier > SCATTERED * spacing:
            return (
                "the history does not seem to be tracks: particles that are neighbours in its last frame lay "
                "far apart in the one before. A row must stand for the same particle in every frame"
            )
        if spacing and not motion.gap / (FINEST if pooled else FAR) < spacing < FAR * motion.gap:
            return (
                f"the particles lie {spacing:.2g} apart, and the model's tokens {motion.gap:.2g}. If they "
                "are in another unit than its training data, such as millimetres for metres, convert them"
            )
    steps = [np.linalg.norm(now - before, axis=1), np.linalg.norm(np.diff(script, axis=-3), axis=-1)]
    step = max((float(np.median(lengths)) for lengths in steps if lengths.size), default=0.0)
    if step > 2 * FAR * motion.speed:
        return (
            f"the particles move {step:.2g} in a frame, and those of the training data {motion.speed:.2g}. "
            "Check their unit, and the time between frames"
        )
    return None


def check_not_wrapped(episodes: object, episode: Episode) -> None:
    """Refuse an episode in which a particle leaves a periodic box, and enters it from the other side."""
    for axis in episodes.periodic if isinstance(episodes, Episodes) else ():
        along = episode.positions[..., axis : axis + 1]
        if along.size and np.abs(np.diff(along, axis=0)).max(initial=0) > np.ptp(along) / 2:
            raise InputError(
                f"particles cross the periodic boundary along {'xyz'[axis]} that metadata.json declares, and "
                "the Interlacer has no periodic boundaries; use episodes with walls"
            )
