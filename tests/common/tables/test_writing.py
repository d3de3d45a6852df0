import csv
import io

import pandas as pd
import pyarrow as pa
import pytest

from fedenc.common.errors import InputError
from fedenc.common.storage.files import write_files
from fedenc.common.tables.published import read_published
from fedenc.common.tables.writing import csv_text, write_tables


def test_formulas_stay_text_in_a_spreadsheet_and_read_back_unchanged(tmp_path):
    names = ["=1+1", "+44", "-x", "@sum(a1)", "'=quoted", "'t hooft", "a,b", 'say "hi"', "", "北京", "007"]
    table = pd.DataFrame({"column": "trade", "category": names, "value": -0.5, "lower": -1.0, "upper": 1.0})
    rows = list(csv.DictReader(io.StringIO(csv_text(table))))
    assert not any(row["category"].startswith(("=", "+", "-", "@")) for row in rows)
    assert {row["value"] for row in rows} == {"-0.5"}
    write_files({tmp_path / "table.csv": csv_text(table)})
    assert read_published(tmp_path / "table.csv")["category"].tolist() == names


def test_numbers_keep_ten_digits_at_any_size():
    numbers = [0.1 + 0.2, -1 / 3, 2e-9 / 3, 1234567.0, 0.0, float("nan"), float("inf")]
    cells = [row[0] for row in csv.reader(io.StringIO(csv_text(pd.DataFrame({"x": numbers, "n": 1}))))]
    assert cells == ["x", "0.3", "-0.3333333333", "6.666666667e-10", "1234567", "0", "", "inf"]


def test_a_files_own_columns_pass_through_unchanged_but_for_formulas(tmp_path):
    table = pa.table([["-5", "-1.5e3", "-1+1"], [0.1 + 0.2, None, 1.0], ["x", "y", "z"]], ["=a,b", "x", "x"])
    write_tables([table], tmp_path / "out.csv", file := io.BytesIO())
    rows = list(csv.reader(io.StringIO(file.getvalue().decode())))
    assert rows == [["'=a,b", "x", "x"], ["-5", repr(0.1 + 0.2), "x"], ["-1.5e3", "", "y"], ["'-1+1", "1", "z"]]


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", "cannot be written"), ("out.csv", "Name a .parquet")])
def test_a_table_that_a_format_cannot_hold_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_tables([pa.table({"nested": [[1], [2]]})], tmp_path / name, io.BytesIO())
