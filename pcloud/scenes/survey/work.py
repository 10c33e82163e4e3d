"""The folder that keeps a run's finished tasks, so that the same command can resume."""

import hashlib
import json
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from pcloud.core import note
from pcloud.errors import InputError
from pcloud.io.atomic import remove_unfinished, replacing

VERSION = 1
RUN = "run.json"
LOCK = "lock"


class WorkFolder(NamedTuple):
    """It also knows which outputs its run has written."""

    path: Path

    @classmethod
    def beside(cls, output: Path) -> "WorkFolder":
        """That of the run with this first output. It is hidden, so no search for inputs enters it."""
        return cls(output.with_name(f".{output.name}.work"))

    def resumes(self, settings: Any, inputs: Collection[Path]) -> bool:
        """Whether it holds an unfinished run of these settings, whose inputs nothing else has changed."""
        run = load_json(self.path / RUN) if (self.path / RUN).exists() else {}
        if run.get("key") != _key(settings, inputs):
            return False
        pairs = zip(inputs, run["stamps"], strict=True)
        return all(stamp == _stamp(path) or self.wrote(path) for path, stamp in pairs)

    @contextmanager
    def opened(self, settings: Any, inputs: Collection[Path], lasting: bool) -> Iterator[None]:
        """Lock it, and empty it unless it `resumes`.

        It is deleted at the end, unless it is `lasting` and the block has failed after doing some work.
        """
        made = [folder for folder in self.path.parents if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"another process is working in {self.path}; wait, or change -o") from error
        finished = False
        try:
            with lock:
                if not self.resumes(settings, inputs):
                    self._begin(settings, inputs)
                yield
                (self.path / RUN).unlink()
                finished = True
        finally:
            if finished or not lasting or not self._contents():
                shutil.rmtree(self.path, ignore_errors=True)
                with suppress(OSError):  # one that holds an output stays
                    for folder in made:
                        folder.rmdir()
            else:
                kept = f"finished work is kept in {self.path}; run the same command to resume, or delete it"
                if isinstance(stop := sys.exception(), KeyboardInterrupt):
                    stop.add_note(f"the {kept}")
                else:
                    note(f"The {kept}")

    @contextmanager
    def publishing(self, output: Path) -> Iterator[Path]:
        """Yield a name to write to, which then replaces `output`.

        The receipt precedes the renaming, so at no moment is there an output that the run does not know.
        """
        staged = self._staged(output)
        if staged.exists():  # a worker has died at this task
            self.tidy(output)
        staged.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.touch()
            yield staged
            self.record(output, staged)
            staged.replace(output)
        finally:
            staged.unlink(missing_ok=True)

    def record(self, output: Path, content: Path | None = None) -> None:
        """Keep a receipt for an output, whose `content` may yet have another name."""
        save_json(self._receipt(output), _stamp(content or output))

    def wrote(self, output: Path) -> bool:
        """Whether the file is as this run has written it."""
        receipt = self._receipt(output)
        return receipt.exists() and load_json(receipt) == _stamp(output)

    def tidy(self, output: Path) -> None:
        """Remove what a killed writer has left beside an output."""
        remove_unfinished(output.parent, output.name)
        remove_unfinished(output.parent, self._staged(output).name)

    def _begin(self, settings: Any, inputs: Collection[Path]) -> None:
        (self.path / RUN).unlink(missing_ok=True)
        for path in self._contents():
            path.unlink()
        save_json(self.path / RUN, {"key": _key(settings, inputs), "stamps": list(map(_stamp, inputs))})

    def _contents(self) -> list[Path]:
        return [path for path in self.path.glob("*") if path.name not in (LOCK, RUN)]

    def _receipt(self, output: Path) -> Path:
        return self.path / f"{digest(str(output.resolve()))}.receipt"

    def _staged(self, output: Path) -> Path:
        return output.with_name(f".{digest(output.name)[:8]}.{output.name}")


def digest(content: str | bytes) -> str:
    """A short name for some content."""
    data = content if isinstance(content, bytes) else content.encode(errors="surrogateescape")
    return hashlib.sha256(data).hexdigest()[:20]


def save_json(path: Path, content: Any) -> None:
    """All of it or nothing."""
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")


def load_json(path: Path) -> Any:
    """What `save_json` has saved."""
    return json.loads(path.read_text(encoding="utf-8"))


def _key(settings: Any, inputs: Collection[Path]) -> str:
    return digest(repr((VERSION, settings, list(inputs))))


def _stamp(path: Path) -> list[int]:
    if not path.exists():
        return []
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
