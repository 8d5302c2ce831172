"""Which columns of a table are features, and what typed sources keep."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fiedler import read_graph, read_points

VALUES = np.random.default_rng(0).random((60, 5))
PERMUTATION = np.random.default_rng(0).permutation(60)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1), PERMUTATION])
@pytest.mark.parametrize(
    ("first_column", "is_feature"),
    [(np.arange(60) ** 2 // 7 + np.arange(60), True), (np.arange(60) + 101, False), (10 * np.arange(60), False)],
)
def test_features_do_not_depend_on_the_order_of_the_rows(save, order, first_column, is_feature):
    frame = pd.DataFrame({"first": first_column, "a": VALUES[:, 0], "b": VALUES[:, 1]}).iloc[order]
    assert read_points(save(frame.to_csv(index=False))).columns == (["first", "a", "b"] if is_feature else ["a", "b"])


@pytest.mark.parametrize("accounts", [PERMUTATION**3 + 100, (PERMUTATION % 9) ** 3 + 10**7])
def test_long_integers_are_not_guessed_to_be_a_feature(accounts):
    frame = pd.DataFrame({"a": VALUES[:, 0], "b": VALUES[:, 1], "account": accounts})
    with pytest.raises(ValueError, match=r"'account'.*`id_column`"):
        read_points(frame)
    assert read_points(frame, id_column="account").columns == ["a", "b"]
    assert read_points(frame, standardize=True).shape == read_points(frame, columns=list(frame)).shape == (60, 3)


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ([400, 410, 420, 430, 440], VALUES),
        ([0.1, 0.2, 0.3, 0.4, 0.5], VALUES),
        ([2000, 2005, 2010], (100 * VALUES[:, :3]).round()),
        ([1043, 877], VALUES[:, :2]),
    ],
)
def test_a_header_of_numbers_is_not_a_point(save, header, body):
    path = save(pd.DataFrame(body, columns=header).to_csv(index=False))
    with pytest.raises(ValueError, match="`header=True` or `header=False`"):
        read_points(path)
    assert_array_equal(read_points(path, header=True).data, body)


@pytest.mark.parametrize("values", [VALUES, np.sort(VALUES), np.r_[np.zeros((1, 5)), VALUES], VALUES + np.arange(5)])
def test_an_ordinary_first_row_is_a_point(save, values):
    assert_array_equal(read_points(save(pd.DataFrame(values).to_csv(index=False, header=False))).data, values)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(VALUES, columns=pd.MultiIndex.from_arrays([list("aabbb"), [2020, 2021, 2020, 2021, 2022]])),
        pd.DataFrame(VALUES, index=pd.Index(1000 * VALUES[:, 0], name="depth")),
        pd.DataFrame(VALUES, index=pd.MultiIndex.from_product([[1.5, 2.5], range(30)], names=["dose", None])),
        pd.DataFrame(VALUES, index=pd.period_range("2020-01", periods=60, freq="M"), columns=list("aabbc")),
        pd.DataFrame({"embedding": list(VALUES[:, :4]), "last": VALUES[:, 4]}),
        pd.DataFrame({"embedding": VALUES.tolist(), "grade": pd.Categorical(PERMUTATION % 3)}),
        pd.DataFrame(VALUES).assign(
            postal=(PERMUTATION % 7 + 10115).astype(str), remark=["2,3", "a", "b"] * 20, is_new=True
        ),
        pd.DataFrame(VALUES).astype({0: "Float64", 1: object, 2: pd.SparseDtype(float), 3: "double[pyarrow]"}),
        pl.DataFrame({"embedding": VALUES[:, :4], "last": VALUES[:, 4]}),
        pl.DataFrame({"embedding": VALUES.tolist(), "remark": ["# 1,5"] * 60}),
    ],
)
def test_a_frame_keeps_its_values_exactly(frame):
    assert_array_equal(read_points(frame).data, VALUES)


def test_a_named_index_names_the_rows():
    frame = pd.DataFrame({"town": ["x", "y"], "a": [0.5, 2]}, index=pd.Index([70, 30], name="station"))
    assert read_points(frame).names.tolist() == ["70", "30"]


def test_a_frame_of_edges_keeps_names_that_look_like_comments():
    edges = pd.DataFrame({"source": ["# a", "% b"], "target": ["% b", "c,d"], "count": [2, 3]})
    assert read_graph(edges.set_index(["source", "target"])).names.tolist() == ["# a", "% b", "c,d"]


@pytest.fixture
def save_workbook(tmp_path):
    def save(*sheets, hides_first=False):
        book = openpyxl.Workbook()
        for index, rows in enumerate(sheets):
            sheet = book.create_sheet() if index else book.active
            for row in rows:
                sheet.append(row)
        book.worksheets[0].sheet_state = "hidden" if hides_first else "visible"
        book.active = len(sheets) - 1
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_text_cells_do_not_change_the_numbers_of_a_workbook(save_workbook):
    path = save_workbook([["x", "y", "remark"], [1.234, "2,5", "a"], [2.345, 1, "2,3"], [12, 1e-20, "c"]])
    assert read_points(path).data.tolist() == [[1.234, 2.5], [2.345, 1], [12, 1e-20]]


def test_a_hidden_sheet_is_skipped(save_workbook):
    edges = [["source", "target", "weight"], ["a", "b", 2], ["b", "c", 3], ["Total", None, 5]]
    path = save_workbook([["source", "target"], *[["old", "older"]] * 9], edges, hides_first=True)
    assert read_graph(path).degrees.tolist() == [2, 5, 3]
    assert read_graph(path, sheet="Sheet").n_nodes == 2


def test_formulas_without_results_are_not_an_empty_column(save_workbook):
    path = save_workbook([["x", "y", "z"], [1.5, 2, "=A2*2"], [2.5, 1, "=A3*2"]])
    with pytest.raises(ValueError, match=r"'z' is empty.*formulas"):
        read_points(path)
    assert read_points(path, ignore=["z"]).columns == ["x", "y"]
    assert read_points(save_workbook([["x", "y", "remark"], [1.5, 2], [2.5, 1]])).columns == ["x", "y"]
