from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedenc.common.errors import InputError
from fedenc.common.tables.categories import category_name, factorise

texts = st.text(st.characters(codec="utf-8"), max_size=6) | st.from_regex(
    r"[ \t]?-?[0-9A-c]{0,3}(\.0*)? ?", fullmatch=True
)


def names_by_row(column, width=0):
    rows = factorise(column, width)
    assert len(set(rows.names.to_pylist())) == len(rows.names)
    return rows.names.take(rows.codes).to_pylist()


@pytest.mark.parametrize(
    "spellings",
    [
        [7, 7.0, "7", "7.0", " 7.00", "7.", np.int8(7), np.float32(7), Decimal("7.0"), "\uff17"],
        [None, np.nan, pd.NA, pd.NaT, "", "  ", "\u3000"],
        ["Café", "CAFE\u0301", " café\u00a0", b"caf\xc3\xa9"],
        ["Straße", "STRASSE", "strasse \0\0", "\u200bstrasse"],
        [True, np.True_, "TRUE"],
        [date(2020, 1, 2), pd.Timestamp("2020-01-02"), "2020-01-02"],
        [7.2, "7.2", np.float32(7.2), float(np.float32(7.2))],
        [1e15, 10**15, "1000000000000000"],
    ],
)
def test_spellings_of_one_value_are_one_category(spellings):
    assert len({category_name(value) for value in spellings}) == 1
    assert len(factorise(np.array(spellings, object)).names) == 1


def test_different_values_stay_apart():
    values = ["007", "7", "70", "7.5", "NA", "None", "null", "nan", None, 2**53, 2**53 + 1]
    assert len(factorise(np.array(values, object)).names) == len(values)


def test_a_width_restores_lost_zeros_on_codes_only():
    column = np.array([501, "501", 501.0, "00501", "ab", None, "123456"], object)
    assert names_by_row(column, 5) == ["00501"] * 4 + ["ab", "", "123456"]


@given(st.lists(texts | st.none(), max_size=12))
def test_columns_are_named_as_single_values_are(values):
    expected = [category_name(value) for value in values]
    arrow = pa.array(values, pa.string())
    chunked = pa.chunked_array([arrow[:3], arrow[3:3], arrow[3:]])
    for column in (arrow, chunked, arrow.dictionary_encode(), arrow.cast(pa.string_view()), np.array(values, object)):
        assert names_by_row(column) == expected


@given(texts)
def test_a_name_names_itself(text):
    assert category_name(category_name(text)) == category_name(text)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([1, None, 2]), ["1", "", "2"]),
        (pd.Series([2**53 + 1, None], dtype="Int64"), [str(2**53 + 1), ""]),
        (pd.Series([True, None, False]), ["true", "", "false"]),
        (pd.Series([True, None], dtype="boolean"), ["true", ""]),
        (pd.Series(["b", None], dtype=pd.CategoricalDtype(["a", "b"])), ["b", ""]),
        (pd.cut(pd.Series([1, 7]), [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.Series(pd.PeriodIndex(["2020-01", None], freq="M")), ["2020-01", ""]),
        (pd.Series(pd.to_datetime(["2020-01-02", None])), ["2020-01-02", ""]),
        (pd.Series([1, 0], dtype="Sparse[int]"), ["1", "0"]),
        (pd.Series([None, None]), ["", ""]),
    ],
)
def test_every_kind_of_column_gives_the_names_of_its_values(column, expected):
    assert names_by_row(column) == expected


def test_long_object_columns_are_named_alike_whether_or_not_they_share_strings():
    levels = np.array([f"Town {i}" for i in range(500)] + [None, 7, "7.0"], object)
    shared = levels[np.random.default_rng(0).integers(len(levels), size=120_000)][::2]
    copied = np.array(["".join(value) if isinstance(value, str) else value for value in shared], object)
    assert names_by_row(shared) == names_by_row(copied) == [category_name(value) for value in shared]


def test_lists_in_cells_are_refused():
    with pytest.raises(InputError, match="one text or number per row"):
        factorise(pa.array([[1, 2]]))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_many_whole_numbers_in_a_narrow_range_get_the_names_that_few_do(dtype):
    values = np.random.default_rng(0).choice([-128, -3, 0, 7, 127], 30_000).astype(dtype)
    rows = factorise(values, 3)
    assert rows.names.take(rows.codes).to_pylist() == [category_name(value, 3) for value in values.tolist()]
