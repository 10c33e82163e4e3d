"""Take LAS files through the tasks: scan each file, label each tile, write each file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.errors import InputError
from pcloud.io.crs import coordinate_system
from pcloud.scenes.geometry import metres_per_unit
from pcloud.scenes.survey.answers import Answers
from pcloud.scenes.survey.mosaic import Sheet
from pcloud.scenes.survey.neighbours import surveys_among
from pcloud.scenes.survey.plan import MARGIN_CELLS, Box, plan_tiles
from pcloud.scenes.survey.rasters import Grid
from pcloud.scenes.survey.runners import Runner
from pcloud.scenes.survey.spill import ROW, Spill
from pcloud.scenes.survey.tasks import Output, Scan, Settings, TileTask, label_tile, scan_file, write_file

FILE_MEMORY = 0.5  # GB that reading or writing one file may take
SAMPLE = 1_000_000  # points


@dataclass(eq=False)
class SurveyFile:
    """A LAS file, and what is known of it so far."""

    path: Path
    header: Any
    scan: Scan
    labels: Counter[int]  # how many points have each
    tiles: list[int] = field(default_factory=list)  # those that answer for some of its points
    overlaps: bool = False  # whether it was labelled apart, because another file covers the same ground


class Pipeline:
    """Call `scan`, `label` and `write`, in this order."""

    def __init__(self, settings: Settings, run: Runner) -> None:
        self.settings = settings
        self.run = run
        self.files_at_once = int(settings.memory / FILE_MEMORY)

    def scan(self, headers: Mapping[Path, Any]) -> list[SurveyFile | InputError]:
        """Each file, or why it cannot be read."""
        scans = self.run(
            [partial(scan_file, self.settings, path) for path in headers], "Reading", self.files_at_once
        )
        return [
            SurveyFile(path, header, scan, Counter(dict(scan.labels))) if isinstance(scan, Scan) else scan
            for (path, header), scan in zip(headers.items(), scans, strict=True)
        ]

    def label(self, files: list[SurveyFile]) -> list[Sheet]:
        """Label their points. Returns each survey's part of the rasters, if there are to be any."""
        tasks: list[TileTask] = []
        sheets = []
        for survey in self._surveys(files):
            own = list(self._plan(survey, len(tasks)))
            tasks += own
            if own[0].grid:
                sheets.append(Sheet(own[0].grid, [self.settings.patch(task.number) for task in own]))
        if not tasks:
            return []
        tasks.sort(key=lambda task: -task.tile.points)  # so that the threads end together
        shares = self.settings.memory / np.arange(1, len(tasks) + 1)
        at_once = sum(self.settings.model.tile_points(share) >= tasks[0].tile.points for share in shares)
        results = self.run([partial(label_tile, self.settings, task) for task in tasks], "Labelling", at_once)
        by_path = {file.path: file for file in files}
        for task, result in zip(tasks, results, strict=True):
            for source, counts in zip(task.sources, result, strict=True):
                if counts:
                    by_path[source].labels.update(dict(counts))
                    by_path[source].tiles.append(task.number)
        return sheets

    def write(self, outputs: Mapping[SurveyFile, Output]) -> list[InputError | None]:
        """Write the files again. Returns the refusal of each, if any."""
        tasks = [
            partial(write_file, self.settings.work, file.path, self._answers(file), output)
            for file, output in outputs.items()
        ]
        return self.run(tasks, "Writing", self.files_at_once)

    def sample(self, file: SurveyFile) -> tuple[np.ndarray, np.ndarray]:
        """Enough of a labelled file's points for a picture, and their labels."""
        spill = self._spill(file)
        records = spill.sample(SAMPLE)
        return spill.points(records), self._answers(file).labels_of(records[ROW].astype(np.int64))

    def _spill(self, file: SurveyFile) -> Spill:
        return Spill.open(self.settings.spill(file.path))

    def _answers(self, file: SurveyFile) -> Answers:
        return Answers(
            [self.settings.answers(file.path, tile) for tile in (None, *file.tiles)], file.scan.points
        )

    def _surveys(self, files: list[SurveyFile]) -> Iterator[list[SurveyFile]]:
        """The sets of neighbours that have the same coordinate system, units and inputs for the model."""
        kinds = []
        members: dict[int, list[SurveyFile]] = {}
        footprints = {}
        for file in files:
            spill = self._spill(file)
            if len(spill.runs):
                kind = (
                    metres_per_unit(file.header, self.settings.scale),
                    spill.fields,
                    coordinate_system(file.header),
                )
                if kind not in kinds:
                    kinds.append(kind)
                members.setdefault(kinds.index(kind), []).append(file)
                footprints[file] = spill.footprint()
        for alike in members.values():
            reach = MARGIN_CELLS * self.settings.cell(alike[0].header)
            surveys, overlapping = surveys_among([footprints[file] for file in alike], reach)
            for place in overlapping:
                alike[place].overlaps = True
            yield from ([alike[place] for place in survey] for survey in surveys)

    def _plan(self, survey: list[SurveyFile], first: int) -> Iterator[TileTask]:
        """The tiles of a survey, numbered from `first`. They do not depend on what will run them."""
        settings = self.settings
        spills = [self._spill(file) for file in survey]
        runs = np.concatenate([spill.runs for spill in spills])
        memory = settings.memory
        if runs[:, 2].sum() > settings.model.tile_points(memory):
            memory /= 2  # which leaves room for two tiles at once
        grid = None
        if settings.rasters:
            corners = np.concatenate([spill.bounds for spill in spills])
            size = settings.resolution / metres_per_unit(survey[0].header, settings.scale).horizontal
            grid = Grid.covering(corners.min(axis=0), corners.max(axis=0), size)
        lows, highs = np.stack([Box.around(spill.runs[:, :2]) for spill in spills], axis=1)
        tiles = plan_tiles(runs[:, :2], runs[:, 2], settings.model.tile_points(memory))
        for number, tile in enumerate(tiles, first):
            near = np.flatnonzero(((lows < tile.context.high) & (tile.context.low < highs)).all(axis=1))
            yield TileTask(number, tile, [survey[place].path for place in near], memory, grid)
