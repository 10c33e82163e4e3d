"""Check the options of `pcloud predict` that are for surveys, before any work."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

from pcloud.errors import InputError
from pcloud.io import label_file
from pcloud.io.paths import expanded
from pcloud.scenes.predictor import SceneSegmenter
from pcloud.scenes.standard import GROUND
from pcloud.scenes.survey.rasters import KINDS, check_rasters
from pcloud.scenes.survey.runners import check_dask


def raster_paths(options: Namespace, model: SceneSegmenter) -> dict[str, Path]:
    """The file for each kind of raster that is asked for."""
    paths = {kind: expanded(getattr(options, kind)) for kind in KINDS if getattr(options, kind) is not None}
    if options.resolution is not None and not paths:
        raise InputError("--resolution is that of rasters; add --dtm, --dsm or --chm")
    for path in paths.values():
        if path.suffix.lower() not in (".tif", ".tiff"):
            raise InputError(f"{path}: a raster is a GeoTIFF, so its name must end in .tif or .tiff")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("two rasters would be written to one file; give each a name of its own")
    if paths:
        check_rasters(model.names)
    return paths


def check_survey_options(options: Namespace, model: SceneSegmenter, outputs: Collection[Path]) -> None:
    """Refuse --keep, --height, --workers or --scheduler where they cannot work."""
    if min(options.keep or [0]) < 0:
        raise InputError(f"--keep takes classes, which are never negative, not {min(options.keep)}")
    if options.height:
        if options.out is None:
            raise InputError("--height adds a field to the labelled points; add -o")
        if any(path.suffix.lower() == label_file.SUFFIX for path in outputs):
            raise InputError(f"--height adds a field, and a {label_file.SUFFIX} file has none; write .laz")
        if GROUND not in model.names or not model.standard:
            raise InputError(f"--height needs a model that labels the ground as class {GROUND}; use airborne")
    if options.workers is not None and options.scheduler is not None:
        raise InputError("--workers starts a cluster and --scheduler joins one; give only one of them")
    if options.scheduler == "":
        raise InputError("--scheduler is empty; give an address such as tcp://HOST:8786")
    if options.workers or options.scheduler:
        check_dask()
