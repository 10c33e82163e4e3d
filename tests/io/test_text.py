import numpy as np
import pytest

import pcloud
from pcloud import InputError
from tests.io.files import read

POINTS = [[500000.125, 6000000.25, -1.5], [500001.5, 6000002.75, 2.25], [500003, 6000004.1, 0.3]]
BODY = "500000.125,6000000.25,-1.5\n500001.5,6000002.75,2.25\n500003,6000004.1,0.3\n"
CSV = "x,y,z\n" + BODY
SPACED = BODY.replace(",", " ")
QUOTED = "".join('"' + line.replace(",", '";"') + '"\n' for line in CSV.split())

SAVED = {
    "no header": BODY,
    "aligned": "  " + BODY.replace(",", " \t ").replace("\n", " \n  "),
    "comma and space": CSV.replace(",", ", "),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r").strip(),
    "count": "3\n" + SPACED,
    "a count for each scan": "1\n" + SPACED.replace("\n", "\n2\n", 1),
    "cloudcompare": "//X Y Z\n3\n" + SPACED,
    "savetxt": "# x y z\n" + BODY,
    "comments": "# x y z are in metres\n" + SPACED.replace("\n", "\n# 1 2 3\n"),
    "title": "Site 7, 12 March 2024\n\n" + CSV,
    "title alone": "My point cloud\n" + SPACED,
    "empty rows": CSV.replace("\n", "\n\n,,\n"),
    "trailing delimiter": CSV.replace("\n", ",\n"),
    "spaces and a trailing comma": SPACED.replace("\n", ",\n"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": SPACED.replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ",").replace(";", ","),
    "order and case": "".join(" ".join(line.split(",")[::-1]) + "\n" for line in CSV.upper().split()),
    "units": "Easting (m),Northing (m),Elevation (m)\n" + BODY,
    "row of units": "x,y,z\nm,m,m\n" + BODY,
    "typographic minus": CSV.replace("-", "\u2212"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_text_as_people_save_it(tmp_path, text):
    cloud = read(tmp_path, text, "a.txt")
    assert cloud.points.tolist() == POINTS and not cloud.fields


def test_named_columns(tmp_path):
    text = ",name,X,Y,Z,R,G,B,Normal X,Normal Y,Normal Z,Time\n"
    text += '0,"oak, old",1,2,3,255,0,51,0,0,1,9007199254740993\n'
    cloud = read(tmp_path, text + "1,elm,,,,0,0,0,0,1,0,5\n", "a.csv")
    np.testing.assert_array_equal(cloud.points, [[1, 2, 3], [np.nan] * 3])
    assert np.allclose(cloud.colors[0], [1, 0, 0.2]) and cloud.normals[0].tolist() == [0, 0, 1]
    assert {name: values.tolist() for name, values in cloud.fields.items()} == {
        "column_0": [0, 1],
        "name": ["oak, old", "elm"],
        "Time": [2**53 + 1, 5],
    }


@pytest.mark.parametrize(
    ("rest", "colors", "normals", "fields"),
    [
        ("7", False, False, ["column_3"]),
        ("0 0.6 0.8 45.000", False, True, ["column_6"]),
        ("0.5 -3 9", False, False, ["column_3", "column_4", "column_5"]),
        ("255 0 10 4", True, False, ["column_6"]),
        ("-900 255 0 10", True, False, ["column_3"]),
        ("0.1 0.2 0.3 0 0 -1", True, True, []),
    ],
)
def test_unnamed_columns(tmp_path, rest, colors, normals, fields):
    cloud = read(tmp_path, SPACED.replace("\n", f" {rest}\n"), "a.xyz")
    assert (cloud.colors is not None, cloud.normals is not None, list(cloud.fields)) == (
        colors,
        normals,
        fields,
    )


def test_a_name_is_not_taken_for_a_comment(tmp_path):
    cloud = read(tmp_path, "id,x,y,z\n#1,1,2,3\n# a note\n#2,4,5,6\n", "a.csv")
    assert cloud.fields["id"].tolist() == ["#1", "#2"]


def test_leica_intensity_comes_before_the_colours(tmp_path):
    cloud = read(tmp_path, "1\n1.5 2 3 100 255 0 0\n", "a.pts")
    assert cloud.fields["intensity"].tolist() == [100] and cloud.colors.tolist() == [[1, 0, 0]]


def test_shapenetpart_keeps_its_parts(real_data):
    cloud = pcloud.read(next((real_data / "shapenetpart_txt" / "04225987").glob("*.txt")))
    assert cloud.normals is not None and {*cloud.fields["column_6"]} <= {44, 45, 46}


REFUSALS = [
    (CSV[:-5], "line 4 has 2 columns"),
    (CSV + "1,2,3,4\n", "line 5 has 4 columns"),
    ("1 2\n" + SPACED, "line 2 has 3 columns"),
    ("1.50 2.50 3.50\n" * 12 + "1.50 2.50 3.", "fewer decimals"),
    (CSV.replace("500003", "#DIV/0!"), "line 4 has '#DIV/0!'"),
    ("1.5m 2.5m 3.5m\n" + SPACED, "line 1 is not a point"),
    (SPACED.replace("\n", " 7,oak\n"), "line 1 has '7,oak'"),
    ("x,y,z\n1m,2m,3m\n" + BODY, "line 2 has '1m'"),
    ("x,y,z\n#REF!,#REF!,#REF!\n" + BODY, "line 2 has '#REF!'"),
    ("1 2\n3 4\n", "need three"),
    (CSV.replace("2.25", "2.25m"), "line 3 has '2.25m'"),
    (BODY.replace("-1.5", "?"), "line 1 has '\\?'"),
    (CSV.replace("2.25", ""), "line 3 has an empty coordinate"),
    (CSV + CSV, "line 5 has 'x'"),
    (f"{10**12}\n" + SPACED, "cut short"),
    ("2\n" + SPACED, "too low"),
    ("x,y,z\n", "no points"),
    ("a,b,c\n" + BODY, "not x, y and z"),
    ("north east up\n" + SPACED, "not x, y and z"),
    ("x,y,z,x\n1,2,3,4\n", "two columns"),
    ("x (m),y (m),z (mm)\n" + BODY, "different units"),
    (CSV.replace(".", ",").replace("500003", "500003,0"), "names 3 columns"),
    ("1,05,2,5,3,5\n", "both columns and decimals"),
    ("1,234\t2.5\t3\n", "decimals or thousands"),
    ('"1,234","2,500",3\n', "decimals or thousands"),
    ("1.234,5;2;3\n", "not a plain number"),
    ("0,1,2\n" + BODY.replace("500003", "0.5"), "columns' numbers"),
    ("".join(f"{row},{line}\n" for row, line in enumerate(BODY.split())), "counts the rows"),
    (CSV.encode("utf-16"), "UTF-8"),
    (CSV.encode("utf-16-le"), "UTF-8"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_refusals(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"a\.txt: .*{cause}"):
        read(tmp_path, content, "a.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ncols 3\nnrows 1\ncellsize 2\n1.5 2.5 3.5\n", "ESRI grid"),
        ((" ".join(["0.5"] * 50) + "\n") * 3, "transposed"),
        ("101,5.1,2.5,1.2,TREE\n102,5.2,2.5,1.2,POLE\n107,5.3,2.5,1.2,TREE\n", "may not be x"),
        ("# id east north height\n7 5.1 2.5 1.2\n3 5.2 2.5 1.2\n", "names are not x, y and z"),
    ],
)
def test_tables_that_only_look_like_points_are_refused(text, message, tmp_path):
    (tmp_path / "a.asc").write_text(text)
    with pytest.raises(InputError, match=message):
        pcloud.read(tmp_path / "a.asc")


def test_a_label_after_black_is_not_blue(tmp_path):
    (tmp_path / "a.txt").write_text("0.5 1.5 2.5 0 0 0 4\n1.5 1.5 2.5 0 0 0 2\n")
    cloud = pcloud.read(tmp_path / "a.txt")
    assert cloud.colors is None and cloud.fields["column_6"].tolist() == [4, 2]
