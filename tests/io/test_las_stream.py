import multiprocessing
import struct
import subprocess
import sys
from dataclasses import replace

import laspy
import lazrs
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

import pcloud
from pcloud import InputError
from pcloud.io import las_stream
from pcloud.io.las.laz import backend
from pcloud.io.las_stream import read_blocks, read_header, rewrite
from tests.io.files import survey
from tests.support import blob

CLASSES = (np.arange(50) % 5).astype(np.uint8)
ADDED = {"label": np.arange(50) % 4 - 1, "confidence": np.linspace(0, 1, 50, dtype=np.float32)}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(las_stream, "BLOCK_POINTS", 15)


def joined(path, fields=None):
    blocks = list(read_blocks(path, fields))
    assert [len(block) for block in blocks] == [15, 15, 15, 5]
    tables = [contents(block) for block in blocks]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def contents(cloud):
    parts = {"points": cloud.points, "colors": cloud.colors, "normals": cloud.normals, **cloud.fields}
    return {name: values for name, values in parts.items() if values is not None}


def written_whole(source, out, fields):
    cloud = pcloud.read(source)
    pcloud.write(out, replace(cloud, fields=cloud.fields | fields))
    return out.read_bytes()


def as_copc(source, path):
    """The same points in chunks of differing sizes, with the records of a cloud-optimised file."""
    las = laspy.read(source)
    header = las.header
    layout = lazrs.LazVlr.new_for_compression(
        header.point_format.id, header.point_format.num_extra_bytes, True
    )
    header.vlrs.insert(0, laspy.VLR("copc", 1, "", bytes(160)))
    header.vlrs.append(laspy.vlrs.known.LasZipVlr(layout.record_data()))
    header.are_points_compressed = True
    evlrs = VLRList([laspy.VLR("copc", 1000, "", bytes(32)), *las.evlrs])
    with path.open("w+b") as file:
        header.write_to(file)
        compressor = lazrs.LasZipCompressor(file, layout)
        compressor.compress_chunks([part.tobytes() for part in np.split(las.points.array, [7, 40])])
        compressor.done()
        header.start_of_first_evlr = file.tell()
        header.number_of_evlrs = len(evlrs)
        evlrs.write_to(file, as_extended=True)
        file.seek(0)
        header.write_to(file)
    return path


@pytest.mark.parametrize(("name", "version", "point_format"), [("a.las", "1.2", 3), ("a.laz", "1.4", 7)])
def test_blocks_make_up_the_cloud(tmp_path, name, version, point_format):
    path = survey(tmp_path / name, version, point_format)
    np.testing.assert_equal(joined(path), contents(pcloud.read(path)))
    assert read_header(path).point_count == next(read_blocks(path)).las.header.point_count == 50


@pytest.mark.parametrize("point_format", [3, 8])
def test_each_field_can_be_read_alone(tmp_path, point_format):
    las = laspy.create(point_format=point_format)
    noise = np.random.default_rng(0).integers(0, 256, 50 * las.point_format.size, np.uint8)
    las.points = laspy.PackedPointRecord(noise.view(las.point_format.dtype()), las.point_format)
    las.write(tmp_path / "noise.las")
    cloud = pcloud.read(tmp_path / "noise.las")
    fields = cloud.fields | {"pair": blob(50)[:, :2], "user_data": ADDED["confidence"]}
    pcloud.write(tmp_path / "a.laz", replace(cloud, normals=blob(50), fields=fields))
    whole = contents(pcloud.read(tmp_path / "a.laz"))
    for name, values in whole.items():
        np.testing.assert_equal(
            joined(tmp_path / "a.laz", [name, "absent"]), {"points": cloud.points, name: values}
        )


@pytest.mark.parametrize(("last", "white"), [(200, 255), (300, 65535)])
def test_all_blocks_share_one_scale_of_colours(tmp_path, last, white):
    las = laspy.read(survey(tmp_path / "a.laz"))
    las.red = np.r_[np.zeros(15), np.full(34, 100), last]
    las.write(tmp_path / "a.laz")
    assert {block.las.white for block in read_blocks(tmp_path / "a.laz", ["colors"])} == {white}
    assert np.allclose(joined(tmp_path / "a.laz")["colors"][:, 0] * white, las.red)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 7)])
def test_a_rewritten_file_equals_one_written_whole(tmp_path, suffix, version, point_format):
    source = survey(tmp_path / "in.laz", version, point_format)
    np.save(tmp_path / "label.npy", ADDED["label"])
    added = ADDED | {"label": np.load(tmp_path / "label.npy", mmap_mode="r")}
    shown = []
    rewrite(
        source, tmp_path / f"a{suffix}", added, CLASSES, "old", lambda steps, _: shown.append(steps) or steps
    )
    fields = {"classification": CLASSES, "old": pcloud.read(source).fields["classification"], **ADDED}
    assert (tmp_path / f"a{suffix}").read_bytes() == written_whole(source, tmp_path / f"b{suffix}", fields)
    assert len(shown[0]) == 4


def test_fields_that_the_source_has_are_replaced_as_in_a_whole_cloud(tmp_path):
    source = survey(tmp_path / "in.las", "1.2", 1)
    steps = [
        {"depth": np.arange(50.0)[::-1]},
        {"depth": ADDED["confidence"], "classification": CLASSES + 60, "pair": blob(50)},
        {"pair": blob(50)[:, :2], "tilt": CLASSES},
        {"classification": CLASSES},
    ]
    for fields in steps:
        whole = written_whole(source, tmp_path / "whole.las", fields)
        rewrite(source, source, fields)
        assert source.stat().st_size == len(whole)
        np.testing.assert_equal(contents(pcloud.read(source)), contents(pcloud.read(tmp_path / "whole.las")))


def test_a_classification_that_did_not_fit_is_the_earlier_one(tmp_path):
    written_whole(survey(tmp_path / "in.las"), tmp_path / "a.las", {"classification": ADDED["label"]})
    rewrite(tmp_path / "a.las", tmp_path / "b.las", {}, CLASSES, "old")
    fields = pcloud.read(tmp_path / "b.las").fields
    np.testing.assert_equal([fields["old"], fields["classification"]], [ADDED["label"], CLASSES])


def test_copc_is_read_and_becomes_plain_laz(tmp_path):
    plain = survey(tmp_path / "plain.las")
    copc = as_copc(plain, tmp_path / "a.copc.laz")
    np.testing.assert_equal(joined(copc), joined(plain))
    rewrite(copc, tmp_path / "a.laz", ADDED)
    assert (tmp_path / "a.laz").read_bytes() == written_whole(plain, tmp_path / "b.laz", ADDED)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_bad_sources_are_refused_as_read_refuses_them(tmp_path, name):
    path = tmp_path / name
    content = survey(path, "1.2", 3).read_bytes()
    counted = [content[:107] + struct.pack("<I", count) + content[111:] for count in (0, 10**8)]
    for damaged in (b"", b"text", content[:-100], *counted, None):
        path.unlink() if damaged is None else path.write_bytes(damaged)
        with pytest.raises(InputError) as expected:
            pcloud.read(path)
        for use in (read_header, joined, lambda path: rewrite(path, tmp_path / "out.laz", {})):
            with pytest.raises(InputError) as refusal:
                use(path)
            assert str(refusal.value) == str(expected.value)


def test_damage_that_is_met_late_leaves_the_output_as_it_was(tmp_path):
    source = survey(tmp_path / "in.laz", "1.2", 3)
    content = source.read_bytes()
    source.write_bytes(content[:107] + struct.pack("<I", 500) + content[111:])
    (tmp_path / "out.laz").write_text("kept")
    with pytest.raises(InputError, match="cut short") as refusal:
        rewrite(source, tmp_path / "out.laz", {})
    assert str(refusal.value).startswith(str(source))
    assert (tmp_path / "out.laz").read_text() == "kept" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "added", "earlier", "message"),
    [
        ("out.ply", {}, None, "only .las and .laz"),
        ("out.las", {"label": CLASSES[1:]}, None, "49 rows, but there are 50"),
        ("out.las", {"n" * 33: CLASSES}, None, "32 bytes"),
        ("out.las", {"name": CLASSES.astype(str)}, None, "only numbers"),
        ("out.las", {"red": CLASSES}, None, "two columns"),
        ("out.las", {}, "depth", "two columns"),
        ("out.las", {"old": CLASSES}, "old", "two columns"),
    ],
)
def test_bad_outputs_are_refused(tmp_path, name, added, earlier, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        rewrite(survey(tmp_path / "in.las"), tmp_path / name, added, CLASSES, earlier)
    assert not (tmp_path / name).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
def test_a_full_disk_is_blamed_on_the_output(tmp_path):
    pcloud.write(tmp_path / "in.las", pcloud.PointCloud(blob(5000)))
    script = (
        "import resource; from pcloud.io.las_stream import rewrite\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); rewrite('in.las', 'out.laz', {})"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "InputError: out.laz: " in done.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["in.las"]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("method", "expected"), [("fork", "Lazrs"), ("spawn", "LazrsParallel")])
def test_only_a_forked_worker_goes_without_threads(method, expected):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(backend).name == expected


@pytest.mark.parametrize(("version", "point_format"), [("1.3", 4), ("1.4", 9)])
@pytest.mark.parametrize("streamed", [False, True])
def test_waveforms_inside_a_file_stay_where_its_header_says(tmp_path, version, point_format, streamed):
    path = survey(tmp_path / "in.las", version, point_format)
    record = struct.pack("<H16sHQ32s", 0, b"LASF_Spec", 65535, 400, b"") + b"wave" * 100
    content = bytearray(path.read_bytes())
    content[6] |= 2  # they are internal
    struct.pack_into("<Q", content, 227, len(content))
    if version == "1.4":
        content[243] += 1  # the count of EVLRs
    path.write_bytes(content + record)
    if streamed:
        rewrite(path, path, ADDED)
    else:
        cloud = pcloud.read(path)
        pcloud.write(path, replace(cloud, fields=cloud.fields | ADDED), overwrite=True)
    start = pcloud.read(path).las.header.start_of_waveform_data_packet_record
    assert path.read_bytes()[start:].startswith(record)


def test_wave_packets_that_compression_would_damage_are_refused(tmp_path):
    las = laspy.read(survey(tmp_path / "in.las", point_format=9))
    las.wavepacket_index = np.ones(50, int)
    las.scanner_channel = np.arange(50) % 2
    las.write(tmp_path / "in.las")
    with pytest.raises(InputError, match=r"write \.las"):
        rewrite(tmp_path / "in.las", tmp_path / "out.laz", ADDED)
