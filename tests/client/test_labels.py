import pandas as pd
import pytest

from fedenc.client import bad_within
from fedenc.common.errors import InputError

LOANS = pd.DataFrame(
    [
        ("bad in time", "2022-01-31", "2022-07-31"),
        ("bad too late", "2022-01-31", "2022-08-01"),
        ("just mature", "2022-06-30", None),
        ("immature and good", "2022-07-01", None),
        ("immature and bad", "2022-07-01", "2022-08-01"),
        ("bad before it began", "2022-03-01", "2022-02-01"),
    ],
    columns=["case", "opened", "late"],
).assign(as_of="2022-12-30")


@pytest.mark.parametrize("extract", ["2022-12-30", pd.Timestamp("2022-12-30"), "as_of"])
def test_immature_loans_are_left_out_whether_good_or_bad(extract):
    with pytest.warns(UserWarning, match="'late' before 'opened': 1 loan"):
        labelled = bad_within(LOANS, 6, origination="opened", event="late", extract=extract)
    assert labelled.set_index("case")["default"].to_dict() == {"bad in time": 1, "bad too late": 0, "just mature": 0}
    assert labelled["outcome_date"].dt.strftime("%m-%d").tolist() == ["07-31", "07-31", "12-30"]


def test_an_extract_that_is_neither_a_day_nor_a_column_is_refused():
    with pytest.raises(InputError, match="extract, which names no column: found 'asof'"):
        bad_within(LOANS, 6, origination="opened", event="late", extract="asof")
