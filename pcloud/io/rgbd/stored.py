"""What every set of videos offers, however it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcloud.errors import InputError, error_context
from pcloud.io.rgbd.video import Video


class Videos(ABC):
    """The videos of one file or folder, read on demand. It may be handed to forked or spawned workers."""

    def __init__(self, path: Path, names: list[str], lengths: list[int], dt: float | None) -> None:
        self.path = path.absolute()
        self.names = names
        self.lengths = lengths
        self.dt = dt

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Video:
        return self.read(index)

    def __iter__(self) -> Iterator[Video]:
        return map(self.read, range(len(self)))

    def read(self, index: int, start: int = 0, stop: int | None = None) -> Video:
        """Frames `start` to `stop` - 1 of one video, without decoding the rest of it.

        Raises:
            InputError: the video lacks some of those frames, or one of them is damaged.
        """
        frames = self.lengths[index]
        stop = frames if stop is None else stop
        if not 0 <= start < stop <= frames:
            raise InputError(
                f"{self.path}, video {self.names[index]}: "
                f"frames {start} to {stop - 1} are not among its {frames}; ask for fewer"
            )
        return self._read(index, slice(start, stop))

    @abstractmethod
    def _read(self, index: int, frames: slice) -> Video: ...


@contextmanager
def file_error_context(where: Path | str) -> Iterator[None]:
    """Put a file's name before a refusal, or before the system's reason for not reading it."""
    try:
        with error_context(where):
            yield
    except OSError as error:
        raise InputError(f"{where}: cannot be read ({error.strerror or error}); copy it again") from error
