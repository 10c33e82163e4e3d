"""What `pcloud predict` does with a scene segmenter. LAS files stream; the others are read whole."""

import tempfile
import uuid
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import LasSource, PointCloud
from pcloud.core import Entry, Input, Labelling, LabellingJob, note, print_table, some, track
from pcloud.core.commands.outputs import check_free
from pcloud.core.loading import locate
from pcloud.core.predictor import SKIPPED
from pcloud.errors import InputError
from pcloud.geometry.axes import turn_upright
from pcloud.io import WRITABLE, label_file
from pcloud.io.crs import Units, coordinate_system
from pcloud.io.las import SUFFIXES, largest_class
from pcloud.io.las_stream import read_header
from pcloud.scenes.commands.survey_options import check_survey_options, raster_paths
from pcloud.scenes.commands.units import doubt_about_units
from pcloud.scenes.evidence import screen
from pcloud.scenes.geometry import metres_per_unit
from pcloud.scenes.predictor import MEMORY, SceneSegmenter
from pcloud.scenes.standard import ASPRS, CLASSIFICATION, GROUND
from pcloud.scenes.survey.answers import classification_of, count_labels
from pcloud.scenes.survey.heights import heights_above_ground
from pcloud.scenes.survey.mosaic import Sheet, common_reference, whole_sheet, write_mosaic
from pcloud.scenes.survey.pipeline import Pipeline, SurveyFile
from pcloud.scenes.survey.runners import open_runner
from pcloud.scenes.survey.tasks import Output, Settings
from pcloud.scenes.survey.work import WorkFolder, digest

EARLIER = "original_classification"
HEIGHT = "height_above_ground"


class SceneLabelling(LabellingJob):
    """Label each scene's points, write it again with the labels as a field, and make rasters of them all."""

    model: SceneSegmenter
    formats = (*WRITABLE, label_file.SUFFIX)
    resumes = True

    def __init__(self, model: SceneSegmenter, options: Namespace, inputs: Sequence[Input]) -> None:
        super().__init__(model, options, inputs)
        check_survey_options(options, model, self.paths.values())
        self.rasters = raster_paths(options, model)
        self.sources = {file.name: file.path for file in inputs}
        self.headers = _headers(self.sources)
        self.crs = self._raster_crs() if self.rasters else None
        self.sheets: list[Sheet] = []
        self.streamed: dict[str, SurveyFile | InputError] = {}
        self.outputs: dict[str, Output] = {}

        outputs = [*self.paths.values(), *self.rasters.values()]
        self.settings = self._settings(outputs)
        self.run_key = (self.settings, self.up, self.field, [path.absolute() for path in outputs])
        self.resumed = self.settings.work.resumes(self.run_key, self.sources.values())
        for path in outputs:
            check_free(path, options.overwrite or (self.resumed and self.settings.work.wrote(path)))

    @contextmanager
    def streaming(self) -> Iterator[Collection[str]]:
        work = self.settings.work
        files = [file for file in self.headers if self._streams(file)]
        whole = [file for file in self.headers if not self._streams(file)]
        if whole and (self.options.workers or self.options.scheduler):
            note(f"Only LAS and LAZ surveys stream to workers; these are labelled here: {some(whole)}")
        with ExitStack() as stack:
            if files or self.rasters:
                lasting = bool(self.paths or self.rasters)
                stack.enter_context(work.opened(self.run_key, self.sources.values(), lasting))
            if self.resumed:
                note(f"Resuming the unfinished run in {work.path}")
                for path in (*self.paths.values(), *self.rasters.values()):
                    work.tidy(path)
            if files:
                with open_runner(self.options.workers, self.options.scheduler, track) as run:
                    self.pipeline = Pipeline(self.settings, run)
                    self._stream(files)
            yield self.streamed

    def streamed_answer(self, file: str) -> Entry:
        found = self.streamed[file]
        if isinstance(found, InputError):
            raise found
        scan = found.scan
        entry = self._entry(file, found.labels, scan.set_aside, scan.missing, scan.doubt)
        if found.overlaps:
            note(f"{file}: another file covers much of the same ground, so it borrows no points")
        if output := self.outputs.get(file):
            entry |= self.written(file, list(output.added))
            entry["fields"] += [CLASSIFICATION, output.earlier] if output.earlier else []
        return entry

    def sample(self, file: str) -> tuple[PointCloud, Labelling]:
        found = self.streamed[file]
        assert isinstance(found, SurveyFile)
        points, labels = self.pipeline.sample(found)
        return PointCloud(points, las=LasSource(found.header, 65535)), (labels, self._names(found.labels))

    def answer(self, file: str, cloud: PointCloud) -> tuple[Entry, Labelling]:
        settings = self.settings
        output = self._output(file, cloud)
        doubt = doubt_about_units(cloud, self.model.geometry.voxels[0], self.up, settings.scale)
        result = self.model.predict(
            cloud,
            up=self.up,
            scale=settings.scale,
            keep=settings.keep,
            memory=settings.memory,
            votes=settings.votes,
            track=track,
        )
        labels = result.labels
        counts = dict(count_labels(labels))
        found = {"label": labels, "confidence": result.scores.max(axis=1)}
        entry = self._entry(file, counts, result.set_aside, self.model.missing(cloud), doubt)
        del result  # its scores are larger than the cloud, and writing needs the room

        if settings.height or self.rasters:
            evidence = ~screen(cloud, self.model.standard).ignored
            points = turn_upright(cloud.points, self.up)
            used = np.where(evidence, labels, SKIPPED)
            if settings.height:
                found["height"] = heights_above_ground(points, used, self._units(file), evidence)
            if self.rasters and evidence.any():
                saved = settings.spill(self.sources[file]).with_suffix(".patch")
                scene = (points[evidence], labels[evidence], self._units(file))
                self.sheets.append(whole_sheet(saved, *scene, settings.rasters, settings.resolution))
        if output:
            entry |= self._write_whole(file, cloud, output, found)
        return entry, (labels, self._names(counts))

    def show(self, entries: list[Entry]) -> None:
        rows = []
        for entry in entries:
            for place, found in enumerate(found for found in entry["classes"] if found["points"]):
                share = found["points"] / (entry["points"] - entry["skipped"])
                file = "" if place else entry["file"]
                rows.append([file, found["name"], found["label"], f"{found['points']:,}", f"{share:.1%}"])
        print_table(["file", "class", "label", "points", "share"], rows)

    def finish(self, result: dict[str, Any]) -> None:
        super().finish(result)
        kept = {name for entry in result["results"] for name in entry.get("fields", ()) if EARLIER in name}
        if kept:
            note(f"The labels are in {CLASSIFICATION} too; the earlier one is kept as {min(kept)}")
        if self.rasters and not self.sheets:
            raise InputError("every point was set aside, so there is nothing to make a raster of")
        if misnamed := [str(path) for path in self.paths.values() if path.name.lower().endswith(".copc.laz")]:
            note(f"These are ordinary LAZ; rename them for tools that expect a COPC index: {some(misnamed)}")
        classes = (found for entry in result["results"] for found in entry["classes"])
        if self.rasters and not any(found["points"] for found in classes if found["label"] == GROUND):
            note("No ground was found, so a DTM or a CHM has no data")
        for kind, path in self.rasters.items():
            with self.settings.work.publishing(path) as staged:
                write_mosaic(staged, kind, self.sheets, self.crs, track)
            note(f"Wrote {path}")

    def panel(self, cloud: PointCloud, title: str, labelling: Any) -> Any:
        from pcloud.scenes.report.pictures import top_view

        seen = ~screen(cloud, self.model.standard).ignored
        if not seen.any():
            return None
        units = metres_per_unit(cloud.las and cloud.las.header, self.settings.scale)
        return top_view(
            cloud.points[seen], labelling[0][seen], labelling[1], title, self.up, units.horizontal
        )

    def draw(self, panels: list[Any], path: Path) -> None:
        from pcloud.scenes.report.pictures import draw_top_views

        draw_top_views(panels, path)

    def _settings(self, outputs: list[Path]) -> Settings:
        options = self.options
        # A run without outputs still needs a folder, and one that a cluster's workers see.
        spare = Path.cwd() if options.scheduler else Path(tempfile.gettempdir())
        first = outputs[0].absolute() if outputs else spare / f"pcloud-{uuid.uuid4().hex}"
        model_file = locate(options.model).absolute()
        return Settings(
            work=WorkFolder.beside(first),
            model_file=model_file,
            model_digest=digest(model_file.read_bytes()),
            device=options.device,
            backend=options.backend,
            scale=options.scale,
            keep=tuple(options.keep or ()),
            memory=options.memory or MEMORY,
            votes=options.votes,
            height=options.height,
            rasters=tuple(self.rasters),
            resolution=options.resolution or 1.0,
        )

    def _raster_crs(self) -> Any:
        crs = common_reference(self.headers, self.options.scale)
        if self.up != "z":
            note(f"The rasters look down along {self.up}, so they get no coordinate system")
            return None
        if bare := [
            file for file, header in self.headers.items() if not header or not coordinate_system(header)
        ]:
            outcome = "the rasters get none" if crs is None else "that of the other files is assumed"
            note(f"No coordinate system is known for {some(bare)}; {outcome}")
        return crs

    def _streams(self, file: str) -> bool:
        """A sweep is not cut into tiles, because each point's inputs depend on where its scanner stood."""
        las_out = file not in self.paths or self.paths[file].suffix.lower() in SUFFIXES
        survey = self.up == "z" and "sensor" not in self.model.geometry.inputs
        return self.headers[file] is not None and las_out and survey

    def _stream(self, files: list[str]) -> None:
        scanned = self.pipeline.scan({self.sources[file]: self.headers[file] for file in files})
        self.streamed = dict(zip(files, scanned, strict=True))
        accepted = {}
        for file, found in zip(files, scanned, strict=True):
            if isinstance(found, InputError):
                continue
            fields = dict.fromkeys(found.scan.fields, np.empty(0))
            outline = PointCloud(np.empty((0, 3)), fields=fields, las=LasSource(found.header, 65535))
            try:
                if output := self._output(file, outline):
                    self.outputs[file] = output
                accepted[file] = found
            except InputError as error:
                self.streamed[file] = error
        self.sheets += self.pipeline.label(list(accepted.values()))
        refusals = self.pipeline.write({accepted[file]: output for file, output in self.outputs.items()})
        self.streamed |= {file: error for file, error in zip(self.outputs, refusals, strict=True) if error}

    def _output(self, file: str, cloud: PointCloud) -> Output | None:
        """The new fields of a cloud. GIS tools look for labels in a LAS file's classification."""
        if file not in self.paths:
            return None
        out = self.paths[file]
        added = dict(zip(self.field_names(cloud), ("label", "confidence"), strict=True))
        taken = {name.casefold() for name in (*cloud.fields, *added)}
        if self.settings.height:
            added[_free_name(HEIGHT, taken)] = "height"
        classified = out.suffix.lower() in SUFFIXES and self.field is None
        if classified and max(self.model.names) > largest_class(cloud):
            classified = False
            note(
                f"{out}: its {CLASSIFICATION} holds ids up to {largest_class(cloud)}, and the model's reach "
                f"{max(self.model.names)}, so it is left as it was; the labels are in a field of their own"
            )
        return Output(out.absolute(), added, _free_name(EARLIER, taken) if classified else None)

    def _write_whole(
        self, file: str, cloud: PointCloud, output: Output, found: dict[str, np.ndarray]
    ) -> Entry:
        if output.path.suffix.lower() == label_file.SUFFIX:
            label_file.write_label_file(self.paths[file], found["label"])
            entry: Entry = {"out": str(self.paths[file]), "fields": []}
        else:
            classified = {}
            if output.earlier:
                classified[CLASSIFICATION] = classification_of(
                    found["label"], cloud.fields.get(CLASSIFICATION, 0)
                )
                if CLASSIFICATION in cloud.fields:
                    classified[output.earlier] = cloud.fields[CLASSIFICATION]
            added = {name: found[field] for name, field in output.added.items()}
            entry = self.write(file, replace(cloud, fields=cloud.fields | classified), added)
            entry["fields"] += classified
        if self.streamed or self.rasters:
            self.settings.work.record(output.path)
        return entry

    def _entry(
        self,
        file: str,
        labels: Mapping[int, int],
        set_aside: dict[str, int],
        missing: list[str],
        doubt: str | None,
    ) -> Entry:
        """A file's entry, from the counts of its labels. What is remarkable in it gets a note."""
        units = self._units(file)
        if missing:
            note(f"{file}: it has no {' and no '.join(missing)}, which the model uses; expect more mistakes")
        if self.settings.scale is None and units != (1, 1):
            note(
                f"{file}: by its coordinate system, a unit of x and y is taken as {units.horizontal:.7g} m "
                f"and one of z as {units.vertical:.7g} m"
            )
        if doubt:
            note(f"{file}: {doubt}")
        return {
            "file": file,
            "points": sum(labels.values()),
            "skipped": labels.get(SKIPPED, 0),
            "set_aside": set_aside,
            "missing": missing,
            "units": doubt,
            "metres_per_unit": units._asdict(),
            "classes": [
                {"label": label, "name": name, "points": labels.get(label, 0)}
                for label, name in self._names(labels).items()
            ],
        }

    def _names(self, labels: Collection[int]) -> dict[int, str]:
        """The model's classes, and those among the labels that a file has kept."""
        known = ASPRS if self.model.standard else {}
        kept = sorted({*labels} - {*self.model.names, SKIPPED})
        return self.model.names | {label: known.get(label, f"class {label}") for label in kept}

    def _units(self, file: str) -> Units:
        return metres_per_unit(self.headers.get(file), self.settings.scale)


def _headers(sources: Mapping[str, Path]) -> dict[str, Any]:
    """Each file's LAS header, or None for another format. A damaged one is left for reading to refuse."""
    headers = {}
    for file, path in sources.items():
        with suppress(InputError):
            headers[file] = read_header(path) if path.suffix.lower() in SUFFIXES else None
    return headers


def _free_name(name: str, taken: Collection[str]) -> str:
    names = chain([name], (f"{name}{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
