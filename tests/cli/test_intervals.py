import io

import pandas as pd
import pytest

from fedenc.client import TargetEncoder
from fedenc.server import combine

LOANS = "--target default --columns trade,town"


def test_intervals_writes_the_encoders_table_and_says_what_it_reveals(fedenc, files, banks):
    result, loans = fedenc(f"client intervals c.csv {LOANS}"), banks["bank 3"]
    expected = TargetEncoder().fit(loans[["trade", "town"]], loans["default"]).table()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), expected.iloc[:, :5], check_dtype=False)
    assert "exact number of loans and of defaults" in result.stderr
    assert f"{(expected['rows'] == 1).sum()} of them hold one loan" in result.stderr


def test_small_categories_can_be_left_out(fedenc, files, banks):
    result = fedenc("client intervals c.csv --target default --columns town --min-rows 10 --out table.csv")
    counts = banks["bank 3"]["town"].value_counts()
    assert set(pd.read_csv("table.csv")["category"]) == set(counts.index[counts >= 10])
    assert f"{(counts < 10).sum()} smaller categories were left out" in result.stderr


def test_a_continuous_target_must_be_declared(fedenc, refused, files, banks):
    line = "client intervals c.csv --target true_rate --columns trade --smooth 0"
    assert "--continuous" in refused(line)
    table = pd.read_csv(io.StringIO(fedenc(f"{line} --continuous").stdout), index_col="category")
    assert table["value"].to_dict() == pytest.approx(banks["bank 3"].groupby("trade")["true_rate"].mean().to_dict())


def test_the_loans_are_never_overwritten(refused, files):
    assert "is an input" in refused(f"client intervals a.csv {LOANS} --out a.csv")


def test_published_tables_combine_as_their_rows_do(fedenc, files):
    for bank in "abc":
        fedenc(f"client intervals {bank}.csv {LOANS} --out tables/{bank}.csv")
    result = fedenc("server combine tables/a.csv tables/b.csv tables/c.csv")
    joint = pd.read_csv(io.StringIO(result.stdout), index_col="category")
    published = pd.concat(pd.read_csv(f"tables/{bank}.csv") for bank in "abc")
    assert len(joint) == published["category"].nunique()
    for category, rows in published[published["column"] == "trade"].groupby("category"):
        expected = combine(rows["value"], rows["lower"], rows["upper"])
        assert (joint.loc[category, "value"], joint.loc[category, "status"]) == (
            pytest.approx(expected.value),
            expected.status,
        )


def test_the_two_bank_example_typed_by_hand(fedenc, refused, tmp_path):
    (tmp_path / "a.csv").write_text("column,category,value,lower,upper\njob,Driver,0.032,0.028,0.036\n")
    (tmp_path / "b.csv").write_text("Category;Column;Value;Lower;Upper\ndriver ;Job;0.041;0.037;0.045\n")
    assert fedenc("server combine a.csv b.csv").stdout.splitlines()[1].startswith('"job","driver",0.0365,')
    assert "only one table" in refused("server combine a.csv")
    (tmp_path / "b.csv").write_text("column,category,value,lower,upper\njob,driver,4.1%,0.037,0.045\n")
    assert "b.csv: column 'value': found '4.1%' in 1 row, at row 2" in refused("server combine a.csv b.csv")


def test_a_total_row_is_not_taken_for_a_loan(refused, tmp_path):
    (tmp_path / "a.csv").write_text("trade,loss\ncafe,10.5\nvet,2\ncafe,7\nTotal,19.5\n")
    assert "row 5 is the sum" in refused("client intervals a.csv --target loss --continuous --columns trade")


def test_a_width_restores_the_zeros_in_published_codes(fedenc, refused, tmp_path):
    (tmp_path / "a.csv").write_text("zip,default\n501,1\n00501,0\n")
    line = "client intervals a.csv --target default --columns zip --widths zip=5"
    assert [row.split(",")[1] for row in fedenc(line).stdout.splitlines()] == ["category", '"00501"']
    assert "no category has 3 rows" in refused(f"{line} --min-rows 3")
