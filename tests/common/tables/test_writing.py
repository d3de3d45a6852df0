import csv
import io

import pandas as pd
import pytest

from fedenc.common.errors import InputError
from fedenc.common.tables.published import read_published
from fedenc.common.tables.writing import csv_text, write_files


def test_formulas_stay_text_in_a_spreadsheet_and_read_back_unchanged(tmp_path):
    names = ["=1+1", "+44", "-x", "@sum(a1)", "'=quoted", "'t hooft", "a,b", 'say "hi"', "", "北京", "007"]
    table = pd.DataFrame({"column": "trade", "category": names, "value": -0.5, "lower": -1.0, "upper": 1.0})
    rows = list(csv.DictReader(io.StringIO(csv_text(table))))
    assert not any(row["category"].startswith(("=", "+", "-", "@")) for row in rows)
    assert {row["value"] for row in rows} == {"-0.5"}
    write_files({tmp_path / "table.csv": csv_text(table)})
    assert read_published(tmp_path / "table.csv")["category"].tolist() == names


def test_when_one_file_cannot_be_written_none_is(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    (tmp_path / "b.csv").mkdir()
    with pytest.raises(InputError, match=r"b\.csv cannot be written"):
        write_files({tmp_path / "a.csv": "new", tmp_path / "b.csv": "new"})
    assert (tmp_path / "a.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv"]


def test_an_input_is_never_overwritten(tmp_path):
    loans = tmp_path / "loans.csv"
    loans.write_text("loans")
    with pytest.raises(InputError, match="is an input"):
        write_files({tmp_path / "." / "loans.csv": "table"}, [loans])
    assert loans.read_text() == "loans"


def test_numbers_keep_ten_digits_at_any_size():
    numbers = [0.1 + 0.2, -1 / 3, 2e-9 / 3, 1234567.0, 0.0, float("nan"), float("inf")]
    cells = [row[0] for row in csv.reader(io.StringIO(csv_text(pd.DataFrame({"x": numbers, "n": 1}))))]
    assert cells == ["x", "0.3", "-0.3333333333", "6.666666667e-10", "1234567", "0", "", "inf"]
