import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedenc.common.errors import InputError
from fedenc.common.tables import chunks, delimited, reading
from fedenc.common.tables.chunks import Dialect
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.opening import read_toml
from fedenc.common.tables.reading import read_table
from fedenc.common.tables.targets import read_amounts

CLEAN = "zip,note,default\n00501,a,1\nNA,b,0\n,c,0\n"


def read(tmp_path, content, name="loans.csv", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ["zip", "default"], Dialect(**options))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        "\ufeff" + CLEAN,
        "Loan book, 2024\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("zip,note,default", '" ZIP ",Note,Default '),
        CLEAN.replace("NA,", "\n,,\n  \nNA,") + "\n\n",
        CLEAN.replace(",a,", ',"two\nlines, quoted",'),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    assert read(tmp_path, content).to_numpy().tolist() == [["00501", "1"], ["NA", "0"], ["", "0"]]


def test_rows_are_numbered_as_a_spreadsheet_numbers_them(tmp_path):
    assert read(tmp_path, "Title\nzip,default\n1,0\n\n \n2,1\n").index.tolist() == [3, 6]


def test_a_row_that_is_blank_only_in_the_wanted_columns_is_kept(tmp_path):
    assert len(read(tmp_path, CLEAN + ",d,\n")) == 4


def test_another_encoding_is_read_when_named_and_refused_when_not(tmp_path):
    content = "zip,default\n北京,1\n".encode("gbk")
    assert read(tmp_path, content, encoding="gbk")["zip"].tolist() == ["北京"]
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        read(tmp_path, content)


def test_parquet_keeps_large_integer_codes_exact_beside_gaps(tmp_path):
    pd.DataFrame({"Zip": pd.array([2**53 + 1, None]), "default": [1, 0]}).to_parquet(tmp_path / "loans.parquet")
    assert read_table(tmp_path / "loans.parquet", ["zip"])["zip"].tolist() == [2**53 + 1, pd.NA]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "loans.csv", "the file is empty"),
        ("zips,default\n1,0\n", "loans.csv", "no column 'zip'.*Did you mean 'zips'"),
        ("ZIP,Zip,default\n1,2,0\n", "loans.csv", "more than one column is named 'zip'"),
        ("zip,default\n1,0\n2,3,0\n", "loans.csv", "row 3 has 3 cells but the header has 2"),
        ('default,zip\n0,"1\n1,2\n0,3\n', "loans.csv", "row 2 .*quote"),
        ("not parquet", "loans.parquet", "cannot be read"),
        ("PK", "loans.xlsx", "cannot be read as a workbook"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path, content, name)


@given(st.lists(st.tuples(*[st.text('ab5", \n北', max_size=6)] * 3), max_size=30), st.integers(8, 60))
def test_rows_come_out_the_same_wherever_the_blocks_end(tmp_path_factory, cells, block):
    rows = [
        [f"z{zip_code}".replace(",", ""), note.replace("\n", ""), default.replace(",", "")]
        for zip_code, note, default in cells
    ]
    text = io.StringIO()
    csv.writer(text).writerows([["zip", "note", "default"], *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", block)
        patch.setattr(delimited, "_HEADER_CHARACTERS", 20)
        table = read(tmp_path_factory.mktemp("blocks"), text.getvalue() + '5" nail,,1\n' * 3)
    assert table.to_numpy().tolist() == [[row[0], row[2]] for row in rows] + [['5" nail', "1"]] * 3
    assert table.index.tolist() == list(range(2, len(rows) + 5))


@pytest.mark.parametrize(
    ("content", "decimal", "expected"),
    [
        ("zip;default\n1.234,5;1\n2.000;0\n-0,25;0\n", None, [1234.5, 2000, -0.25]),
        ("zip;default\n0.125;1\n1.500;0\n", None, [0.125, 1.5]),
        ("zip;default\n52.000;1\n950;0\n", ",", [52_000, 950]),
        ("zip;default\n52.000;1\n950;0\n", None, "could mark thousands.*--decimal"),
        ('zip,default\n"12,5",1\n"1,234.5",0\n"1,234,567",0\n', None, [12.5, 1234.5, 1_234_567]),
        ("zip\tdefault\n1,234\t1\n", ".", [1234]),
        ("zip\tdefault\n1,234\t1\n", ",", [1.234]),
        ("zip\tdefault\n1,234\t1\n", None, "found '1,234'.*--decimal"),
    ],
)
def test_a_decimal_mark_is_read_if_it_can_be_only_one_thing(tmp_path, content, decimal, expected):
    def amounts():
        return read_amounts(Frame(read(tmp_path, content, decimal=decimal)), ["zip"])[0].tolist()

    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            amounts()
    else:
        assert amounts() == expected


def test_two_sheets_that_fit_must_be_told_apart(tmp_path):
    with pd.ExcelWriter(tmp_path / "loans.xlsx") as book:
        for year in (2023, 2024):
            pd.DataFrame({"zip": [year]}).to_excel(book, sheet_name=str(year), startrow=2, startcol=1, index=False)
    with pytest.raises(InputError, match=r"as loans\.xlsx#2023"):
        read_table(tmp_path / "loans.xlsx", ["zip"])
    assert read_table(tmp_path / "loans.xlsx#2024", ["zip"])["zip"].to_dict() == {4: "2024"}


def test_a_file_of_a_folder_that_lacks_a_column_is_named(tmp_path):
    pd.DataFrame({"zip": [1]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"zap": [1]}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b\.parquet: there is no column 'zip'"):
        read_table(tmp_path, ["zip"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select 1", "names no database"),
        ("-- database: sqlite:///absent.db\nselect 1", "no database at"),
        ("-- database: nosuch://me:secret@localhost/x\nselect 1", "NoSuchModuleError"),
    ],
)
def test_a_bad_query_says_why_without_the_password(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read(tmp_path, text, "loans.sql")
    assert "secret" not in str(raised.value)


def test_a_long_file_that_must_fit_in_memory_is_sampled_with_a_notice(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_HELD", 300)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 1200)
    pd.DataFrame({"zip": range(1000)}).to_parquet(tmp_path / "loans.parquet")
    told = []
    chunk = reading.read_all(tmp_path / "loans.parquet", ["zip"], on_sample=told.append)
    assert 200 < len(chunk.rows) < 300
    assert chunk.table["zip"].to_pylist() == (chunk.rows - 1).tolist()
    assert f"1,000 rows, so a random {len(chunk.rows)}" in told[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_saved_on_windows_are_read(tmp_path, encoding):
    (tmp_path / "plan.toml").write_bytes('columns = ["行业"]\r\n'.encode(encoding))
    assert read_toml(tmp_path / "plan.toml") == {"columns": ["行业"]}
