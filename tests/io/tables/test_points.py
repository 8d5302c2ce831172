import gzip
import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fiedler import read, read_points

CLEAN = "name,x,y\n007,1.5,-2\n7,2.25,4\nNA,1000.5,6\nSøren,0.125,8\n"
NAMES = ["007", "7", "NA", "Søren"]
VALUES = [[1.5, -2], [2.25, 4], [1000.5, 6], [0.125, 8]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": SEMICOLONS,
    "decimal commas and tabs": SEMICOLONS.replace(";", "\t"),
    "thousands points": SEMICOLONS.replace("1000,5", "1.000,5"),
    "thousands commas": CLEAN.replace("1000.5", '"1,000.5"'),
    "semicolons with points": CLEAN.replace(",", ";"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "title": "Survey of 2024\n" + CLEAN,
    "title with a comma": "Survey, 2024\n\n" + CLEAN,
    "padded title": "Survey;;\n;;\n" + SEMICOLONS,
    "details above": "Exported,today,by me\n\n" + CLEAN,
    "comments": "# made today\n" + CLEAN.replace("NA,", "# next\nNA,"),
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n,,\n  \nNA") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes after spaces": CLEAN.replace("1.5", ' "1.5"').replace("NA", '  "NA"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "left margin": "," + CLEAN.replace("\n", "\n,"),
    "aligned": CLEAN.replace(",", "   "),
    "minus sign": CLEAN.replace("-", "−"),
    "totals": CLEAN + "Total,1004.375,16\n",
    "saved index": "," + "".join(f"{i - 1},{line}" if i else line for i, line in enumerate(CLEAN.splitlines(True))),
    "row names as R writes them": CLEAN.replace("name,", "").replace(",", " "),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_saved_forms_give_the_clean_result(save, content):
    points = read(save(content, "Data [1].CSV"))
    assert (points.names.tolist(), points.columns, points.data.tolist()) == (NAMES, ["x", "y"], VALUES)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("CustomerID", [5, 9, 2, 70, 31, 8]),
        ("Unnamed: 0", [3, 1, 4, 0, 5, 2]),
        ("anything", [1, 2, 3, 4, 5, 6]),
        ("Patient no", [105, 109, 102, 170, 131, 108]),
        ("postal", ["01234", "20095", "10115", "80331", "50667", "04109"]),
        ("timestamp", [1700000000 + i * i for i in range(6)]),
        ("class", [0, 1, 0, 1, 2, 2]),
        ("when", [f"2024-01-0{day}" for day in range(1, 7)]),
        ("town", ["Ayr", "Bath", "Cork", "Derry", "Ely", "42"]),
    ],
)
def test_ids_labels_and_text_are_not_features(save, header, cells):
    rows = "".join(f"{cell},{i / 2},{i * i / 4}\n" for i, cell in enumerate(cells))
    points = read(save(f"{header},a,b\n{rows}"))
    assert points.columns == ["a", "b"]
    assert header in " ".join(points.notes)


@pytest.mark.parametrize("cell", ["n/a", "1.2.3", "#DIV/0!", "inf", "nan", "5 kg", ""])
@pytest.mark.parametrize("row", [0, 3, 4000])
def test_one_bad_cell_is_named(save, cell, row):
    rows = [f"{i / 2},{cell if i == row else i / 4}\n" for i in range(5000)]
    with pytest.raises(ValueError, match=f"Line {row + 3}, column 'b'"):
        read(save("a,b\n\n" + "".join(rows)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1.5,n/a\n2.5,1\n3.5,2\n", "Line 1, column 2"),
        ("1.5,oops\n2.5,1\n3.5,2\n", "Line 1, column 2"),
        ("1,oops,3,4,5\n2,1,1,1,1\n3,2,2,2,7\n", "Line 1, column 2"),
        ("x,y\n1,5,2\n3,5,1\n2,25,7\n", "Line 2 has 3 cells"),
        ("n,x\nA,1.5\n% change,2\n", "Line 3 could be a comment or a row"),
        ("a,price\n0.5,$5\n1.5,$7\n", "column 'price' holds '\\$5'"),
        ("a\tb\n1,234\t5\n2,500\t7\n", "`decimal='.'` or `decimal=','`"),
        ("a;b\n1,5;1.234\n2,5;7.5\n3,5;1\n", "Line 3, column 'b'"),
        ("a,b\n1.5,2\n3.5\n4.5,1\n", "Line 3 has 1 cell"),
        ("a,b\n1.5,2\n3,5,7\n4.5,1\n", "Line 3 has 3 cells"),
        ('n,a\np,1.5\n"q,2.5\nr,3.5\n', "Line 3 opens a quote"),
        ("n,a\nSøren,1.5\n".encode("cp1252"), "Line 2 is not UTF-8.*`encoding='cp1252'`"),
        ("", "no rows"),
        ("Id,Label\na,A\nb,B\n", "2 rows hold no measurements"),
    ],
)
def test_errors_name_their_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("0,1\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", [[1.5, 2], [3, 4]]),
        ("1,5 2\n3,0 4\n", [[1.5, 2], [3, 4]]),
        ("  1.5e0\t 2\n  3\t 4\n", [[1.5, 2], [3, 4]]),
        ("order,a,b\n#1,1.5,2\n#2,3,4\n", [[1.5, 2], [3, 4]]),
        ("row,col,index\n1,1,0.5\n1,2,1.5\n", [[1, 1, 0.5], [1, 2, 1.5]]),
        ("My data\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("My data\nx y\n1.5 2\n3 4\n", [[1.5, 2], [3, 4]]),
        ("Report, 2024\nx,y\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("n,x\nA,1\nB,2\nC,6\nAverage,3\n", [[1], [2], [6]]),
        ("842302,1.5,2\n517,3,4.5\n90300,1,1\n", [[1.5, 2], [3, 4.5], [1, 1]]),
        ("a\n1.5\n3\n", [[1.5], [3]]),
        ("a\n1,5\n3,5\n2,5\n", [[1.5], [3.5], [2.5]]),
    ],
)
def test_headers_are_distinguished_from_data(save, content, expected):
    assert read_points(save(content)).data.tolist() == expected


def test_options_choose_and_scale_columns(save):
    path = save("id,a,b,c\np,1,10,5\nq,3,30,5.5\n", "abc.csv")
    assert read_points(path, columns=["B", "2"]).data.tolist() == [[10, 1], [30, 3]]
    assert read_points(path, ignore=["c"], standardize=True).data.tolist() == [[-1, -1], [1, 1]]
    assert read_points(path, id_column="a").names.tolist() == ["1", "3"]
    assert read_points(save("a\tb\n1,234\t5\n"), decimal=".").data.tolist() == [[1234, 5]]
    assert read_points(save(CLEAN.encode("cp1252")), encoding="cp1252").names.tolist() == NAMES
    with pytest.raises(ValueError, match="no column 'z'"):
        read_points(path, columns=["z"])


def test_workbook(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    rows = [[name, *row] for name, row in zip(["007", 7, "NA", "Søren"], VALUES, strict=True)]
    for row in [[], ["Survey"], [], ["Name", "x", "y"], *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "data.XLSX")
    points = read(tmp_path / "data.XLSX")
    assert (points.names.tolist(), points.data.tolist()) == (NAMES, VALUES)
    sheet["C6"] = "lost"
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(ValueError, match="Line 6, column 'x'"):
        read(tmp_path / "data.xlsx")


def test_parquet_shards_keep_their_order_and_expand_lists(tmp_path):
    for part in (10, 2):
        row = f"select '00{part}' as doc, [{part}, 0.5] as vector, true as seen"
        duckdb.execute(f"copy ({row}) to '{tmp_path}/part-{part}.parquet'")
    (tmp_path / "_SUCCESS").touch()
    points = read(tmp_path)
    assert (points.names.tolist(), points.data.tolist()) == (["002", "0010"], [[2, 0.5], [10, 0.5]])


def test_arff_leaves_out_nominal_columns(save):
    header = "% note\n@relation r\n@attribute 'a b' REAL\n@attribute who string\n@ATTRIBUTE kind {1,2}\n@DATA\n"
    points = read(save(header + "1.5,'Søren, jr',1\n%x\n2.5,'O\\'Neil',2\n", "data.arff"))
    assert (points.names.tolist(), points.columns) == (["Søren, jr", "O'Neil"], ["a b"])
    with pytest.raises(ValueError, match="Line 8, column 'a b'"):
        read(save(header + "1.5,p,1\n?,q,2\n", "data.arff"))


def test_arrays(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    np.savez(tmp_path / "b.npz", X=VALUES, y=[0, 0, 1, 1])
    sparse.save_npz(tmp_path / "c.npz", sparse.csr_array(VALUES))
    assert np.asarray(read(tmp_path / "a.npy")).tolist() == read(tmp_path / "b.npz").data.tolist() == VALUES
    assert read(tmp_path / "c.npz").data.toarray().tolist() == VALUES


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames(frame):
    points = read_points(frame({"name": NAMES, "x": [row[0] for row in VALUES], "y": [row[1] for row in VALUES]}))
    assert (points.names.tolist(), points.data.tolist()) == (NAMES, VALUES)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SEMICOLONS.encode())))
    assert read("-").data.tolist() == VALUES


@pytest.mark.parametrize("seed", range(8))
def test_random_tables_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(300, rng.integers(1, 70))) * 10.0 ** rng.integers(-8, 9)
    names = [("".join(rng.choice(list('ab ,;ø"#%'), 5)) + str(i)).strip("#% ") for i in range(len(values))]
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), ("\t", ",")][seed % 4]
    frame = pd.DataFrame(values, index=pd.Index(names, name="id")).add_prefix("f")
    frame.to_csv(tmp_path / "t.csv", sep=separator, decimal=decimal)
    points = read(tmp_path / "t.csv")
    assert points.names.tolist() == names
    np.testing.assert_array_equal(points.data, values)


def test_points_can_be_fitted_as_they_are(save):
    from fiedler import SpectralClustering

    points = read_points(save("x,y\n0,0\n0,0.1\n0.1,0\n9,9\n9,9.1\n"))
    assert SpectralClustering(2).fit(points).labels_.tolist() == [0, 0, 0, 1, 1]
