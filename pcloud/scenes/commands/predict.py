"""What `pcloud predict` does with a scene segmenter."""

from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import Entry, Labelling, LabellingJob, note, print_table, track
from pcloud.io import WRITABLE, label_file
from pcloud.io.las import largest_class
from pcloud.scenes.commands.units import doubt_about_units
from pcloud.scenes.predictor import MEMORY, SceneSegmenter

CLASSIFICATION = "classification"
EARLIER = "original_classification"


class SceneLabelling(LabellingJob):
    """Label each scene's points, and write it again with the labels as a field."""

    model: SceneSegmenter
    formats = (*WRITABLE, label_file.SUFFIX)

    def answer(self, file: str, cloud: PointCloud) -> tuple[Entry, Labelling]:
        names = self.field_names(cloud)
        missing = self.model.missing(cloud)
        scale = self.options.scale or 1.0
        doubt = doubt_about_units(cloud, self.model.geometry.voxels[0], self.up, scale)
        if missing:
            note(f"{file}: it has no {' and no '.join(missing)}, which the model uses; expect more mistakes")
        if doubt:
            note(f"{file}: {doubt}")
        result = self.model.predict(
            cloud,
            up=self.up,
            scale=scale,
            memory=self.options.memory or MEMORY,
            votes=self.options.votes,
            track=track,
        )
        labels = result.labels
        confidence = result.scores.max(axis=1)
        entry: Entry = {
            "file": file,
            "points": len(cloud),
            "skipped": result.skipped,
            "missing": missing,
            "units": doubt,
            "classes": [
                {"label": label, "name": name, "points": int(np.count_nonzero(labels == label))}
                for label, name in self.model.names.items()
            ],
        }
        del result  # its scores are larger than the cloud, and writing needs the room
        out = self.paths.get(file)
        if out is not None and out.suffix.lower() == label_file.SUFFIX:
            label_file.write_label_file(out, labels)
            entry |= {"out": str(out), "fields": []}
        elif out is not None:
            classified = self._classified(cloud, labels, out)
            cloud = replace(cloud, fields=cloud.fields | classified)
            entry |= self.write(file, cloud, dict(zip(names, (labels, confidence), strict=True)))
            entry["fields"] += classified
        return entry, (labels, self.model.names)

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

    def panel(self, cloud: PointCloud, title: str, labelling: Any) -> Any:
        from pcloud.scenes.report.pictures import top_view

        return top_view(cloud.points, labelling[0], labelling[1], title, self.up, self.options.scale or 1.0)

    def draw(self, panels: list[Any], path: Path) -> None:
        from pcloud.scenes.report.pictures import draw_top_views

        draw_top_views(panels, path)

    def _classified(self, cloud: PointCloud, labels: np.ndarray, out: Path) -> dict[str, np.ndarray]:
        """The fields that show the labels to GIS tools, which look in a LAS file's classification."""
        if out.suffix.lower() not in (".las", ".laz") or self.field is not None:
            return {}
        if max(self.model.names) > largest_class(cloud):
            note(
                f"{out}: its {CLASSIFICATION} holds ids up to {largest_class(cloud)}, and the model's reach "
                f"{max(self.model.names)}, so it is left as it was; the labels are in a field of their own"
            )
            return {}
        fields = {CLASSIFICATION: labels.astype(np.uint8)}
        if CLASSIFICATION in cloud.fields:
            names = chain([EARLIER], (f"{EARLIER}{number}" for number in count(2)))
            fields[next(name for name in names if name not in cloud.fields)] = cloud.fields[CLASSIFICATION]
        return fields
