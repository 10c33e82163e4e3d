"""Descriptors are packed and parsed here by table 24 of the LAS 1.4 specification, not by laspy."""

import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest

import pcloud
from pcloud.io import las_stream

LAYOUT = struct.Struct("<2xBB32s4x8s16x8s16x8s16xd16xd16x32s")
CODES = {1: "Q", 3: "Q", 6: "q", 9: "d"}  # of no_data, min and max, by data type
NO_DATA, RANGE, SCALED = 1, 6, 24
LABEL = np.array([3, 1, 6, 2], np.uint8)


def descriptor(name, data_type, options=0, no_data=0, scale=0, offset=0, description=b""):
    no_data = struct.pack(CODES[data_type], no_data)
    return LAYOUT.pack(data_type, options, name, no_data, b"wrong", b"wrong", scale, offset, description)


def source(path, records, *columns):
    """Four points of format 6 that are followed by `columns`, and extra-bytes records as they are given."""
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_extra_dims([laspy.ExtraBytesParams(f"_{n}", each.dtype) for n, each in enumerate(columns)])
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(4, header=header))
    for n, values in enumerate(columns):
        las[f"_{n}"] = values
    header.vlrs[:] = [laspy.VLR("LASF_Spec", 4, "", b"".join(record)) for record in records]
    with laspy.open(path, "w", header=header) as writer:
        writer.write_points(las.points)
    return path


def described(path):
    content = path.read_bytes()
    assert content.count(b"LASF_Spec") == 1
    start = content.index(b"LASF_Spec") - 2
    record_id, length = struct.unpack_from("<HH", content, start + 18)
    assert record_id == 4
    found = {}
    for data_type, options, name, *values, scale, offset, text in LAYOUT.iter_unpack(
        content[start + 54 :][:length]
    ):
        numbers = [struct.unpack(CODES.get(data_type, "Q"), each)[0] for each in values]
        found[name.rstrip(b"\0").decode()] = (data_type, options, *numbers, scale, offset, text.rstrip(b"\0"))
    return found


@pytest.fixture(params=["whole.las", "streamed.laz"])
def labelled(request, tmp_path, monkeypatch):
    monkeypatch.setattr(las_stream, "BLOCK_POINTS", 1)
    out = tmp_path / request.param

    def label(path):
        cloud = pcloud.read(path)
        if out.stem == "whole":
            pcloud.write(out, replace(cloud, fields=cloud.fields | {"label": LABEL}))
        else:
            las_stream.rewrite(path, out, {"label": LABEL})
        np.testing.assert_equal(pcloud.read(out).fields, cloud.fields | {"label": LABEL})
        return out

    return label


def test_descriptors_survive_with_true_ranges(tmp_path, labelled):
    first = [descriptor(b"depth", 6, NO_DATA | RANGE | SCALED, -9999, 0.5, 10, b"below water")]
    second = [descriptor(b"width", 9, NO_DATA, -99.9), descriptor(b"unset", 3, NO_DATA | RANGE, 7)]
    columns = np.int32([4, -9999, -6, 9]), np.float32([np.nan, 2.5, -99.9, -1]), np.uint16([7, 7, 7, 7])
    out = labelled(source(tmp_path / "in.las", [first, second], *columns))
    assert described(out) == {
        "depth": (6, NO_DATA | RANGE | SCALED, -9999, -6, 9, 0.5, 10, b"below water"),
        "width": (9, NO_DATA | RANGE, -99.9, -1, 2.5, 0, 0, b""),
        "unset": (3, NO_DATA, 7, 0, 0, 0, 0, b""),
        "label": (1, RANGE, 0, 1, 6, 0, 0, b""),
    }
    assert np.array_equal(laspy.read(out).depth, [12, -4989.5, 7, 14.5])


@pytest.mark.parametrize(
    ("records", "names"),
    [
        ([[b"height", b"height"]], ["height", "height_2"]),
        ([[b"intensity"], [b"x"]], ["intensity_2", "x_2"]),
        ([[b"a"], [b"a", b"b"]], ["a", "b"]),
        ([[b"a", b"b"], [b"a", b"b"]], ["a", "b"]),
        ([[b"nor:x"]], ["nor:x", "ExtraBytes"]),
    ],
)
def test_every_extra_byte_gets_one_name(tmp_path, labelled, records, names):
    records = [[descriptor(name, 1) for name in record] for record in records]
    out = labelled(source(tmp_path / "in.las", records, LABEL + 1, LABEL + 2))
    assert list(described(out)) == [*names, "label"]
    np.testing.assert_equal([pcloud.read(out).fields[name] for name in names], [LABEL + 1, LABEL + 2])


def test_undescribed_bytes_stay_so(tmp_path, labelled):
    out = labelled(source(tmp_path / "in.las", [], np.uint64([1, 2, 3, 4])))
    assert described(out)["ExtraBytes[7]"][:2] == (0, 1)
    assert np.array_equal(pcloud.read(out).fields["ExtraBytes"].view("<u8").ravel(), [1, 2, 3, 4])
    assert np.array_equal(laspy.read(out).label, LABEL)


def test_more_dimensions_than_the_record_holds_are_refused(tmp_path):
    with pytest.raises(pcloud.InputError, match="341 extra dimensions, not 342"):
        pcloud.write(tmp_path / "a.las", pcloud.PointCloud(np.eye(3), fields={"wide": np.zeros((3, 342))}))
