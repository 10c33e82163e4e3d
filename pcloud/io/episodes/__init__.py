"""Particle trajectories: `Episode`, and files in LagrangeBench's and GNS's layouts."""

from pcloud.io.episodes.episode import DRIVEN, FREE, KINDS, STATIC, Episode
from pcloud.io.episodes.folder import SPLITS, episode_files, open_episodes
from pcloud.io.episodes.recording import Recording, write_episodes
from pcloud.io.episodes.stored import Episodes

__all__ = [
    "DRIVEN",
    "FREE",
    "KINDS",
    "SPLITS",
    "STATIC",
    "Episode",
    "Episodes",
    "Recording",
    "episode_files",
    "open_episodes",
    "write_episodes",
]
