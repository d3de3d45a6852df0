import pandas as pd
import pytest

from fedenc.common.errors import InputError
from fedenc.common.tables.reading import read_table

CLEAN = "zip,note,default\n00501,a,1\nNA,b,0\n,c,0\n"


def read(tmp_path, content, name="loans.csv", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ["zip", "default"], **options)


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
        ("PK", "loans.xlsx", "Save the sheet as CSV"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path, content, name)
