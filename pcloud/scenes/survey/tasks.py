"""The three tasks of a run. Each keeps its result in the work folder, and does nothing if that is there."""

import threading
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core.loading import load
from pcloud.core.predictor import SKIPPED
from pcloud.errors import InputError
from pcloud.io.atomic import replacing
from pcloud.io.las_stream import BLOCK_POINTS, read_blocks, read_header, rewrite
from pcloud.progress import Track
from pcloud.scenes.commands.units import doubt_about_units
from pcloud.scenes.evidence import FIELDS, screen
from pcloud.scenes.geometry import INPUTS, metres_per_unit
from pcloud.scenes.predictor import SceneSegmenter
from pcloud.scenes.standard import CLASSIFICATION
from pcloud.scenes.survey.answers import Answers, Column, answer_records, count_labels
from pcloud.scenes.survey.heights import heights_above_ground
from pcloud.scenes.survey.plan import MARGIN_CELLS, Tile
from pcloud.scenes.survey.rasters import Grid, patch
from pcloud.scenes.survey.spill import ROW, Spill, joined, spilling
from pcloud.scenes.survey.work import WorkFolder, digest, load_json, save_json

_loading = threading.Lock()


@dataclass(frozen=True)
class Settings:
    """What the tasks of a run share. Paths are absolute, because workers have folders of their own."""

    work: WorkFolder
    model_file: Path
    model_digest: str
    device: str
    backend: str | None
    scale: float | None
    keep: tuple[int, ...]
    memory: float
    votes: int | None
    height: bool
    rasters: tuple[str, ...]
    resolution: float  # metres

    @property
    def model(self) -> SceneSegmenter:
        """Loaded once in each process."""
        with _loading:
            return _loaded(self.model_file, self.model_digest, self.device, self.backend)

    def cell(self, header: Any) -> float:
        """The width of the plan's cells, in a file's unit."""
        return self.model.margin / MARGIN_CELLS / metres_per_unit(header, self.scale).horizontal

    def spill(self, source: Path) -> Path:
        """Where a file's evidence is kept."""
        return self.work.path / f"{digest(str(source))}.spill"

    def answers(self, source: Path, tile: int | None) -> Path:
        """Where a tile's answers for a file are kept, or those for the rows that were set aside."""
        return self.spill(source).with_suffix(f".{'aside' if tile is None else tile}.answers")

    def patch(self, tile: int) -> Path:
        """Where a tile's part of the rasters is kept."""
        return self.work.path / f"tile-{tile}.patch"


@dataclass
class Scan:
    """What reading a file has shown."""

    points: int
    fields: list[str]  # all that it has
    set_aside: dict[str, int]
    labels: list[tuple[int, int]]  # of the rows that were set aside, with their counts
    missing: list[str]
    doubt: str | None


class TileTask(NamedTuple):
    """A tile of a survey."""

    number: int  # within the run
    tile: Tile
    sources: list[Path]  # the files that may have points in it
    memory: float
    grid: Grid | None  # of its survey's rasters


class Output(NamedTuple):
    """How a file is written again."""

    path: Path
    added: dict[str, str]  # the name of each new field, and its field of `ANSWER`
    earlier: str | None  # the name for the file's own classification, if the labels replace it


def scan_file(settings: Settings, source: Path, track: Track) -> Scan | InputError:
    """Spill a file's evidence, and answer for its other rows."""
    result = settings.spill(source).with_suffix(".json")
    if not settings.work.path.is_dir():
        raise InputError(f"a worker does not find {settings.work.path}; all must share the file system")
    if not result.exists():
        try:
            scan = _scan(settings, source, True, track)
            if scan.set_aside.get("no_returns") in (1, scan.points):  # which only the whole file shows
                scan = _scan(settings, source, False, track)
        except InputError as error:
            return InputError(str(error).removeprefix(f"{source}: "))
        save_json(result, asdict(scan))
    return Scan(**load_json(result))


def label_tile(settings: Settings, task: TileTask, track: Track) -> list[list[tuple[int, int]]]:
    """Answer for the points of a tile's core. Returns the counts of their labels for each of its files."""
    result = settings.patch(task.number).with_suffix(".json")
    if result.exists():
        return load_json(result)
    header = read_header(task.sources[0])
    units = metres_per_unit(header, settings.scale)
    cloud, rows, cores = _gather(settings, task, header)
    found = settings.model.predict(
        cloud,
        up="z",
        scale=settings.scale,
        keep=settings.keep,
        memory=task.memory,
        votes=settings.votes,
        track=track,
    )
    labels = found.labels
    confidence = found.scores.max(axis=1)
    del found
    if settings.height:
        heights = heights_above_ground(cloud.points, labels, units, np.concatenate(cores))
    else:
        heights = np.broadcast_to(np.float32("nan"), len(cloud))
    if task.grid:
        low, high = np.multiply(task.tile.core, settings.cell(header))
        part = patch(task.grid, low, high, cloud.points, labels, units, settings.rasters)
        part.save(settings.patch(task.number))

    counts = []
    start = 0
    for source, own_rows, core in zip(task.sources, rows, cores, strict=True):
        inside = np.flatnonzero(core)
        inside = inside[np.argsort(own_rows[inside])]
        places = start + inside
        start += len(core)
        records = answer_records(own_rows[inside], labels[places], confidence[places], heights[places])
        if len(records):
            with replacing(settings.answers(source, task.number)) as temporary:
                temporary.write_bytes(records.view(np.uint8).data)
        counts.append(count_labels(records["label"]))
    save_json(result, counts)
    return counts


def write_file(
    work: WorkFolder, source: Path, answers: Answers, output: Output, track: Track
) -> InputError | None:
    """Write a file again with its answers. A fault of the disk ends the run, so that it can resume."""
    if work.wrote(output.path):
        return None
    answers = Answers(answers.paths, answers.count)  # whose last block is freed with this task
    added: dict[str, Any] = {name: Column(answers, field) for name, field in output.added.items()}
    classes: Any = Column(answers, CLASSIFICATION) if output.earlier else None
    title = f"Writing {output.path.name}"
    try:
        with work.publishing(output.path) as staged:
            rewrite(source, staged, added, classes, output.earlier, lambda steps, _: track(steps, title))
    except InputError as error:
        refusal = InputError(str(error).replace(str(staged), str(output.path)).removeprefix(f"{source}: "))
        if isinstance(error.__cause__, OSError):
            raise refusal from error
        return refusal
    return None


@lru_cache(maxsize=1)
def _loaded(path: Path, expected: str, device: str, backend: str | None) -> SceneSegmenter:
    model = load(path, device=device, backend=backend)
    if digest(path.read_bytes()) != expected:
        raise InputError(f"{path} is not the model that this run began with; run the command again")
    assert isinstance(model, SceneSegmenter)
    return model


def _scan(settings: Settings, source: Path, no_return: bool, track: Track) -> Scan:
    model = settings.model
    header = read_header(source)
    fields = [name for name in FIELDS if name not in INPUTS or name in model.geometry.inputs]
    unspilled = ("withheld",) if settings.keep else ("withheld", CLASSIFICATION)
    starts = track(range(0, header.point_count, BLOCK_POINTS), f"Reading {source.name}")
    set_aside = Counter[str]()
    labels = Counter[int]()
    missing = list(model.geometry.inputs)
    doubt = None
    with (
        spilling(settings.spill(source), header, settings.cell(header)) as spill,
        replacing(settings.answers(source, None)) as temporary,
        temporary.open("wb") as aside,
    ):
        for start, block in zip(starts, read_blocks(source, fields), strict=True):
            ignored, kept, counts = screen(block, model.standard, settings.keep, no_return)
            evidence = {name: values for name, values in block.fields.items() if name not in unspilled}
            spill.add(replace(block, fields=evidence), start, np.flatnonzero(~ignored))

            classes = block.fields[CLASSIFICATION][ignored].astype(np.int64)
            given = np.where(kept[ignored], classes, SKIPPED)
            confidence = np.isin(given, list(model.names))
            records = answer_records(start + np.flatnonzero(ignored), given, confidence, earlier=classes)
            aside.write(records.tobytes())
            set_aside.update(counts)
            labels.update(dict(count_labels(given)))
            if missing:
                missing = [name for name in model.missing(block) if name in missing]
            if start == 0:
                doubt = doubt_about_units(block, model.geometry.voxels[0], "z", settings.scale)
    names = list(header.point_format.dimension_names)
    return Scan(header.point_count, names, dict(set_aside), list(labels.items()), missing, doubt)


def _gather(
    settings: Settings, task: TileTask, header: Any
) -> tuple[PointCloud, list[np.ndarray], list[np.ndarray]]:
    """A tile's points, file after file; and for each file their rows in it, and which are in the core."""
    spills = [Spill.open(settings.spill(source)) for source in task.sources]
    parts = [spill.read(task.tile.context, task.tile.core) for spill in spills]
    cloud = joined(spills, [records for records, _ in parts], header)
    return cloud, [records[ROW].copy() for records, _ in parts], [core for _, core in parts]
