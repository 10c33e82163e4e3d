import pickle
import struct

import laspy
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from pcloud.io.crs import coordinate_system, is_geographic, units_of
from pcloud.io.las_stream import read_header

FOOT = 0.3048
US_FOOT = 1200 / 3937
BOUND = CRS("+proj=utm +zone=10 +ellps=GRS80 +towgs84=1,2,3 +units=ft +type=crs")
LOCAL = 'LOCAL_CS["site",LOCAL_DATUM["site",0],UNIT["foot",0.3048],AXIS["x",EAST],AXIS["y",NORTH]]'


def header_with(wkt=None, keys=None, doubles=()):
    """A key whose value is None points to the first of `doubles`."""
    header = laspy.LasHeader(version="1.4", point_format=1)
    if wkt is not None:
        header.vlrs.append(WktCoordinateSystemVlr(wkt))
    if keys is not None:
        rows = [(1, 1, 0, len(keys))]
        rows += [(key, 34736, 1, 0) if value is None else (key, 0, 1, value) for key, value in keys.items()]
        header.vlrs.append(
            laspy.VLR("LASF_Projection", 34735, "", b"".join(struct.pack("<4H", *row) for row in rows))
        )
        header.vlrs.append(
            laspy.VLR("LASF_Projection", 34736, "", struct.pack(f"<{len(doubles)}d", *doubles))
        )
    return header


@pytest.mark.parametrize("version", ["WKT1_GDAL", "WKT1_ESRI", "WKT2_2019"])
@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("EPSG:2154", (1, 1)),
        ("EPSG:2992", (FOOT, FOOT)),
        ("EPSG:2263+6360", (US_FOOT, US_FOOT)),
        ("EPSG:26910+8228", (1, FOOT)),
        ("EPSG:2263+5703", (US_FOOT, 1)),
        ("EPSG:4326", (1, 1)),
        ("EPSG:4269+6360", (1, US_FOOT)),
    ],
)
def test_units_in_wkt(name, units, version):
    header = header_with(CRS(name).to_wkt(version))
    assert units_of(header) == pytest.approx(units, rel=1e-9)
    assert is_geographic(header) == CRS(name).is_geographic
    assert coordinate_system(header).is_compound == ("+" in name)


@pytest.mark.parametrize(
    ("wkt", "units"),
    [
        (BOUND.to_wkt(), (FOOT, FOOT)),
        (BOUND.to_wkt("WKT1_GDAL"), (FOOT, FOOT)),
        (f'COMPD_CS["both",{BOUND.to_wkt("WKT1_GDAL")},{CRS(5703).to_wkt("WKT1_GDAL")}]', (FOOT, 1)),
        (CRS(2992).to_3d().to_wkt(), (FOOT, 1)),
        (LOCAL, (FOOT, FOOT)),
        (LOCAL + "\0left over", (FOOT, FOOT)),
    ],
    ids=["bound", "bound in WKT 1", "compound of a bound one", "three axes", "local", "padded"],
)
def test_units_of_other_kinds_of_crs(wkt, units):
    assert units_of(header_with(wkt)) == pytest.approx(units, rel=1e-9)


@pytest.mark.parametrize(
    ("keys", "units", "crs"),
    [
        ({3072: 2154}, (1, 1), "EPSG:2154"),
        ({3072: 2263}, (US_FOOT, US_FOOT), "EPSG:2263"),
        ({3072: 2263, 3076: 9003, 4099: 9001}, (US_FOOT, 1), "EPSG:2263"),
        ({3072: 26910, 4099: 9002}, (1, FOOT), "EPSG:26910"),
        ({3072: 26910, 4096: 6360}, (1, US_FOOT), "EPSG:26910+6360"),
        ({3072: 26910, 4096: 5703, 4099: 9003}, (1, US_FOOT), "EPSG:26910+6360"),
        ({3072: 2263, 4096: 5703}, (US_FOOT, 1), "EPSG:2263+5703"),
        ({3072: 2263, 4096: 5105}, (US_FOOT, US_FOOT), "EPSG:2263"),  # a datum of GeoTIFF 1.0
        ({3072: 2991, 3076: 9002}, (FOOT, FOOT), None),
        ({1024: 1, 2048: 4269, 3072: 32767, 3076: 9002}, (FOOT, FOOT), ""),
        ({3072: 32767, 3076: 32767, 3077: None}, (0.5, 0.5), ""),
        ({4099: 9002}, (1, FOOT), ""),
        ({1024: 2, 2048: 4326, 3076: 9002}, (1, 1), "EPSG:4326"),
        ({1024: 2, 2048: 32767, 4099: 9002}, (1, FOOT), ""),
    ],
)
def test_units_in_geotiff_keys(keys, units, crs):
    header = header_with(keys=keys, doubles=[0.5])
    assert units_of(header) == pytest.approx(units, rel=1e-9)
    assert is_geographic(header) == (keys.get(1024) == 2)
    found = coordinate_system(header)
    if crs is None:
        assert [axis.unit_name for axis in found.axis_info] == ["foot", "foot"]
    else:
        assert found == (CRS(crs) if crs else None)


def test_keys_give_the_heights_that_wkt_leaves_out():
    header = header_with(CRS(2263).to_wkt(), {3072: 2263, 4096: 5703})
    assert units_of(header) == pytest.approx((US_FOOT, 1), rel=1e-9)
    assert coordinate_system(header) == CRS("EPSG:2263+5703")


def test_wkt_in_an_evlr(tmp_path):
    las = laspy.create(point_format=6)
    las.xyz = [[1, 2, 3]]
    las.evlrs = VLRList([WktCoordinateSystemVlr(CRS(2992).to_wkt())])
    las.write(tmp_path / "a.laz")
    header = pickle.loads(pickle.dumps(read_header(tmp_path / "a.laz")))
    assert units_of(header) == (FOOT, FOOT)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "header", [header_with(), header_with(""), header_with("''"), header_with(keys={1024: 1})]
)
def test_no_coordinate_system(header):
    assert (coordinate_system(header), units_of(header), is_geographic(header)) == (None, None, False)


@pytest.mark.parametrize(
    "header",
    [
        header_with('PROJCS["made up"]'),
        header_with(keys={3072: 1234}),
        header_with(keys={3076: 77}),
        header_with(keys={3077: None}),
        header_with(keys={3077: None}, doubles=[0]),
    ],
)
def test_a_damaged_record_is_ignored_with_a_warning(header):
    for ask in (coordinate_system, units_of):
        with pytest.warns(UserWarning, match="not understood"):
            assert ask(header) is None


def test_keys_stand_in_for_damaged_wkt():
    with pytest.warns(UserWarning, match="WKT"):
        assert units_of(header_with("PROJCS[", {3072: 2992})) == (FOOT, FOOT)
