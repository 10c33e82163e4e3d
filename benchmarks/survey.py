"""Airborne surveys: a model beside PDAL's SMRF, the cloth simulation filter (CSF) and the simplest rule.

`accuracy` scores them on classified files, or on a folder's `isprs` and `test` folders, in percent.
`outliers` adds returns far under the ground, and counts the model's labels that change.
`mosaic` lays shifted copies of a folder's files side by side, to make a large survey.
`speed` times whole processes from LAZ to LAZ.
`csf` filters one file; the others run it as a process.

SMRF needs the `pdal` program, and CSF the package cloth-simulation-filter. Both keep their default settings.
"""

import argparse
import math
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import laspy
import numpy as np

# pcloud is imported where it is used, since its imports would count towards CSF's time and memory.
GROUND = 2
NOISE = (7, 18)
MEASURES = ("total error", "ground missed", "false ground", "building IoU", "invented buildings")
APART = "us_autzen_ft"  # left out of the means
OUTLIERS = 40
COPIED = ("intensity", "return_number", "number_of_returns", "classification", "gps_time")


def surveys(paths: list[Path]) -> list[Path]:
    """The files, and the LAS and LAZ files of the folders."""
    found = [file for path in paths for file in (sorted(path.glob("*.la[sz]")) if path.is_dir() else [path])]
    if not found or not all(file.is_file() for file in found):
        sys.exit(f"expected LAS or LAZ files, or folders of them: {', '.join(map(str, paths))}")
    return found


def units(las: laspy.LasData) -> np.ndarray:
    """The metres in a unit of x, y and z."""
    from pcloud.io.crs import units_of

    horizontal, vertical = units_of(las.header) or (1.0, 1.0)
    return np.array([horizontal, horizontal, vertical])


def read_wiped(path: Path) -> tuple[laspy.LasData, np.ndarray]:
    """A file with no classes but its noise, and the classes that it had."""
    las = laspy.read(path)
    truth = np.array(las.classification)
    las.classification = np.where(np.isin(truth, NOISE), truth, 0)
    return las, truth


def plain_header(step: float) -> laspy.LasHeader:
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = np.full(3, step)
    header.offsets = np.zeros(3)
    return header


def records(las: laspy.LasData, rows: np.ndarray, xyz: np.ndarray, header: laspy.LasHeader) -> laspy.LasData:
    """Some rows of a file, at other places and in another point format."""
    copy = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(rows), header=header))
    copy.x, copy.y, copy.z = xyz.T
    for name in set(COPIED) & set(las.point_format.dimension_names):
        copy[name] = np.asarray(las[name])[rows]
    for name in ("return_number", "number_of_returns"):  # SMRF refuses a file in which only some are 0
        copy[name] = np.maximum(np.asarray(copy[name]), 1)
    return copy


def command(method: str, source: Path, out: Path, options: argparse.Namespace) -> list[object]:
    """The process by which a method classifies a file."""
    return {
        "model": [sys.executable, "-m", "pcloud", "predict", options.model, source, "-o", out],
        "smrf": [options.pdal, "translate", source, out, "smrf", "--writers.las.forward=all"],
        "csf": [sys.executable, __file__, "csf", source, out],
    }[method]


def run(words: list[object]) -> tuple[float, float]:
    """The seconds that a command takes, and the peak resident GB of its largest process."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{shlex.join(process.args)} failed:\n{log.read()}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def csf(options: argparse.Namespace) -> None:
    import CSF

    las = laspy.read(options.file)
    simulation = CSF.CSF()
    simulation.setPointCloud(las.xyz - las.header.mins)
    ground = CSF.VecInt()
    simulation.do_filtering(ground, CSF.VecInt(), exportCloth=False)
    labels = np.ones(len(las), np.uint8)
    labels[np.fromiter(ground, np.int64, len(ground))] = GROUND
    las.classification = labels
    las.write(options.out)


def lowest(points: np.ndarray) -> np.ndarray:
    """The simplest rule: ground is what lies within 0.5 m of the lowest point of its 5 m cell."""
    _, cells = np.unique(np.floor(points[:, :2] / 5) @ [1, 1j], return_inverse=True)
    floors = np.full(cells.max() + 1, np.inf)
    np.minimum.at(floors, cells, points[:, 2])
    return np.where(points[:, 2] - floors[cells] <= 0.5, GROUND, 1)


@cache
def load(model: str) -> object:
    import pcloud

    return pcloud.load(model)


def predicted(las: laspy.LasData, model: str) -> np.ndarray:
    import pcloud

    with tempfile.TemporaryDirectory() as folder:
        las.write(source := Path(folder, "in.las"))
        return load(model).predict(pcloud.read(source)).labels


def labelled(method: str, las: laspy.LasData, options: argparse.Namespace) -> np.ndarray:
    """A method's labels. The model must mind units and noise itself; the peers get metres and no noise."""
    if method == "model":
        return predicted(las, options.model)
    labels = np.array(las.classification)
    rows = np.flatnonzero(~np.isin(labels, NOISE))
    points = las.xyz[rows] * units(las)
    if method == "lowest":
        labels[rows] = lowest(points)
        return labels
    given = records(las, rows, points - np.floor(points.min(0)), plain_header(0.001))
    with tempfile.TemporaryDirectory() as folder:
        given.write(source := Path(folder, "in.las"))
        run(command(method, source, out := Path(folder, "out.las"), options))
        found = laspy.read(out)
    # PDAL may put first returns after the others.
    before, after = (np.lexsort((file.return_number, file.Z, file.Y, file.X)) for file in (given, found))
    labels[rows[before]] = np.array(found.classification)[after]
    return labels


def measures(method: str, points: np.ndarray, truth: np.ndarray, labels: np.ndarray) -> list[float]:
    from pcloud.scenes.scoring import ground

    return [
        ground.total_error(truth, labels),
        ground.ground_missed(truth, labels),
        ground.false_ground(points, truth, labels),
        ground.building_iou(truth, labels) if method == "model" else math.nan,
        ground.invented_buildings(truth, labels) if method == "model" else math.nan,
    ]


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(title: object, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def percentages(shares: list[float]) -> list[str]:
    return ["" if math.isnan(share) else f"{100 * share:.2f}" for share in shares]


def score(title: object, files: list[Path], options: argparse.Namespace) -> None:
    """Print a row for each file and method, and then each method's mean and worst figures."""
    print_head(f"{title}, percent", "file", "method", *MEASURES)
    rows: dict[str, list[list[float]]] = {method: [] for method in options.methods}
    for file in files:
        las, truth = read_wiped(file)
        for method in options.methods:
            shares = measures(method, las.xyz * units(las), truth, labelled(method, las, options))
            print_row(file.stem + (" (apart)" if file.stem == APART else ""), method, *percentages(shares))
            if file.stem != APART:
                rows[method].append(shares)
    for method, found in rows.items():
        if found:
            table = np.ma.masked_invalid(found)
            worst = np.ma.where(np.array(MEASURES) == "building IoU", table.min(0), table.max(0))
            print_row(f"**mean of {len(found)}**", method, *percentages(table.mean(0).filled(np.nan)))
            print_row("**worst**", method, *percentages(worst.filled(np.nan)))


def accuracy(options: argparse.Namespace) -> None:
    splits = [path / name for path in options.paths for name in ("isprs", "test") if (path / name).is_dir()]
    for split in splits:
        score(split.name, surveys([split]), options)
    if others := [path for path in options.paths if not any(split.parent == path for split in splits)]:
        score("Classified files", surveys(others), options)


def outliers(options: argparse.Namespace) -> None:
    title = f"{OUTLIERS} unflagged returns added 4 to 40 m under the ground"
    print_head(title, "file", "other labels that stay, percent", "become ground")
    for file in surveys(options.paths):
        las, truth = read_wiped(file)
        if GROUND not in truth:
            sys.exit(f"{file} has no class {GROUND} to add returns under")
        before = predicted(las, options.model)
        random = np.random.default_rng(options.seed)
        above = random.choice(np.flatnonzero(truth == GROUND), OUTLIERS)
        las.points = las.points[np.concatenate([np.arange(len(las)), above])]
        depths = random.uniform(4, 40, OUTLIERS) / units(las)[2]
        las.z = las.z - np.pad(depths, (len(before), 0))
        after, added = np.split(predicted(las, options.model), [len(before)])
        print_row(file.stem, *percentages([np.mean(after == before)]), np.sum(added == GROUND))


def copies(file: Path, count: int) -> Iterator[tuple[laspy.LasData, np.ndarray, np.ndarray]]:
    """Whole copies of a site and then a strip of it, with `count` points in all: its rows, and their places.

    The places are in metres, from the corner of the site and the median of its heights.
    """
    las = laspy.read(file)
    points = las.xyz * units(las)
    points -= [*points[:, :2].min(0), np.median(points[:, 2])]
    from_west = np.argsort(points[:, 0], kind="stable")
    for done in range(0, count, len(las)):
        rows = np.sort(from_west[: count - done])
        yield las, rows, points[rows]


def mosaic(options: argparse.Namespace) -> None:
    """Each site has the same share of the points at any size. Copies fill rows, the longest sites first."""
    from pcloud.io.atomic import replacing

    headers = {}
    for file in surveys(
        [options.folder / "train" if (options.folder / "train").is_dir() else options.folder]
    ):
        with laspy.open(file) as reader:
            headers[file] = reader.header
    files = sorted(headers, key=lambda file: headers[file].mins[1] - headers[file].maxs[1])
    ends = np.cumsum([0, *(headers[file].point_count for file in files)])
    repeats = options.points / ends[-1]
    width = math.sqrt(repeats * sum(np.prod((header.maxs - header.mins)[:2]) for header in headers.values()))
    header = plain_header(0.01)
    x = y = north = 0.0
    with replacing(options.out) as temporary, laspy.open(temporary, "w", header=header) as writer:
        for file, count in zip(files, np.diff(np.rint(ends * repeats).astype(int)), strict=True):
            for las, rows, points in copies(file, count):
                if x > width:
                    x = 0.0
                    y = north
                points += [x, y, 0]
                writer.write_points(records(las, rows, points + 1000, header).points)
                x = points[:, 0].max() + 0.1
                north = max(north, points[:, 1].max() + 0.1)
    print(f"{options.out}: {options.points:,} points from {len(files)} sites")


def speed(options: argparse.Namespace) -> None:
    """The methods take turns, so that a slow minute hits them all."""
    runs: dict[str, list[tuple[float, float]]] = {method: [] for method in options.methods}
    for _ in range(options.rounds):
        for method, found in runs.items():
            with tempfile.TemporaryDirectory() as folder:
                words = command(method, options.file, Path(folder, "out.laz"), options)
                found.append(run([*words, *shlex.split(options.flags if method == "model" else "")]))
    times = {method: statistics.median(seconds for seconds, _ in found) for method, found in runs.items()}
    baseline = "smrf" if "smrf" in times else options.methods[0]
    with laspy.open(options.file) as reader:
        title = f"{reader.header.point_count:,} points, LAZ to LAZ, median of {options.rounds}"
    print_head(title, "method", "seconds", f"times as long as {baseline}", "peak GB of the largest process")
    for method, seconds in times.items():
        peak = max(memory for _, memory in runs[method])
        print_row(method, f"{seconds:.1f}", f"{seconds / times[baseline]:.2f}", f"{peak:.2f}")


def count(text: str) -> int:
    """A whole number above zero, such as 2.1e6."""
    if not 1 <= float(text) < math.inf:
        raise ValueError(text)
    return round(float(text))


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    subparsers = parser.add_subparsers(required=True)
    tasks = {}
    for task in (accuracy, outliers, mosaic, speed, csf):
        tasks[task] = subparsers.add_parser(task.__name__)
        tasks[task].set_defaults(task=task)
    for task in (accuracy, outliers):
        tasks[task].add_argument("paths", type=Path, nargs="+", help="classified files, or folders of them")
    for task in (accuracy, outliers, speed):
        tasks[task].add_argument("--model", default="airborne", help="a shipped model, a file or a run")
    for task, methods in {
        accuracy: ["model", "smrf", "csf", "lowest"],
        speed: ["model", "smrf", "csf"],
    }.items():
        tasks[task].add_argument("--methods", nargs="+", choices=methods, default=methods)
        tasks[task].add_argument("--pdal", default="pdal", help="the program, if it is not on PATH")
    for task in (speed, csf):
        tasks[task].add_argument("file", type=Path)
    tasks[outliers].add_argument("--seed", type=int, default=0)
    tasks[mosaic].add_argument("folder", type=Path, help="of sites; its folder `train`, if it has one")
    tasks[mosaic].add_argument("--points", type=count, required=True, help="such as 7e6")
    for task in (mosaic, csf):
        tasks[task].add_argument("out", type=Path)
    tasks[speed].add_argument("--rounds", type=count, default=3, help="timed runs of each method")
    tasks[speed].add_argument("--flags", default="", help='for pcloud predict, such as --flags="--workers 2"')
    options = parser.parse_args(words)
    methods = vars(options).get("methods", [])
    if "smrf" in methods and not shutil.which(options.pdal):
        parser.error("smrf needs PDAL (conda-forge has it): give --pdal, or leave it out of --methods")
    if "csf" in methods and not find_spec("CSF"):
        parser.error("csf needs pip install cloth-simulation-filter, or leave it out of --methods")
    options.task(options)


if __name__ == "__main__":
    main()
