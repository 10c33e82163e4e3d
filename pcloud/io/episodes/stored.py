"""What every file of episodes offers, whatever its format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pcloud.errors import InputError
from pcloud.io import npz
from pcloud.io.episodes.episode import Episode
from pcloud.limits import check_points

DAMAGE = (OSError, KeyError, *npz.DAMAGE)


class Episodes(ABC):
    """The episodes of one file, read on demand. It may be handed to forked or spawned workers.

    Attributes:
        periodic: the axes along which its metadata declares periodic boundaries, from 0.
    """

    periodic: tuple[int, ...] = ()

    def __init__(self, path: Path, dt: float | None) -> None:
        self.path = path.absolute()
        self.dt = dt
        self.names: list[str] = []
        self.shapes: list[tuple[int, int, int]] = []  # frames, particles and axes of each episode

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Episode:
        return self.read(index)

    def __iter__(self) -> Iterator[Episode]:
        return map(self.read, range(len(self)))

    @property
    def lengths(self) -> list[int]:
        """The frames of each episode."""
        return [shape[0] for shape in self.shapes]

    def read(self, index: int, start: int = 0, stop: int | None = None) -> Episode:
        """Frames `start` to `stop` - 1 of one episode, without decoding the rest of it.

        Raises:
            InputError: the episode lacks some of those frames, or is damaged.
        """
        frames = self.shapes[index][0]
        stop = frames if stop is None else stop
        with self.error_context(self.names[index]):
            if not 0 <= start < stop <= frames:
                raise InputError(f"frames {start} to {stop - 1} are not among its {frames}; ask for fewer")
            check_points((stop - start) * self.shapes[index][1])
            return self._read(self.names[index], slice(start, stop))

    def kinds(self, index: int) -> np.ndarray:
        """(N,) for one episode: 0 free, 1 static, 2 driven."""
        return self.read(index, 0, 1).kinds

    @contextmanager
    def error_context(self, episode: str | None = None) -> Iterator[None]:
        """Turn whatever goes wrong in reading into a refusal that names the file."""
        where = f"{self.path}, episode {episode}" if episode else str(self.path)
        try:
            yield
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
        except MemoryError as error:
            raise InputError(f"{where}: it does not fit in memory; read fewer frames at a time") from error
        except DAMAGE as error:
            raise InputError(f"{where}: cannot be read ({error}); copy or record it again") from error

    blaming = error_context  # its released name

    @abstractmethod
    def _read(self, name: str, frames: slice) -> Episode: ...


def naturally(name: str) -> list[int | str]:
    """A sort key that puts episode 2 before episode 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]
