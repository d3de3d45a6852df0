from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pytest

from fedenc.common.errors import InputError
from fedenc.common.statistics.periods import date_of
from fedenc.common.tables.dates import read_days

DAYS = [date(1997, 2, 28), date(2024, 3, 1)]


@pytest.mark.parametrize(
    "values",
    [
        DAYS,
        [datetime(1997, 2, 28, 23, 59), date(2024, 3, 1)],
        pa.array(DAYS),
        pd.Series(pd.to_datetime(DAYS)).astype("category"),
        pd.Series(pd.to_datetime(["1997-03-01 02:00", "2024-03-01 12:00"])).dt.tz_localize("Asia/Shanghai"),
        ["1997-03-01T02:00:00+08:00", "2024-02-29T22:00-05:00"],
        [" 1997-02-28", "2024-03-01 10:15:00"],
        ["1997/2/28", "2024/03/01"],
        [19970228, 20240301.0],
        ["28/02/1997", "01/03/2024"],
        ["2/28/1997 9:05 PM", "3/1/2024 1:00 AM"],
        ["28.02.1997", "1.3.2024"],
        ["28-feb-97", "01-MAR-24"],
        ["28FEB1997", "01MAR2024"],
        ["Feb 28, 1997", "Mar 1, 2024"],
        ["1997年2月28日", "2024年3月1日"],
    ],
)
def test_dates_as_people_keep_them_give_the_same_days(values):
    assert list(map(date_of, read_days(pd.Series(values) if isinstance(values, list) else values))) == DAYS


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            ["01/01/2024", "01/02/2024"],
            "day could be first or the month could: found '01/02/2024' in 1 row, at index 1",
        ),
        (["13/01/2024", "14/01/2024", "01/13/2024"], "found '01/13/2024' in 1 row, at index 2"),
        (["2024-02-28", "2024-02-30"], "found '2024-02-30' in 1 row, at index 1"),
        (["2024-02-28", " "], "missing in 1 row, at index 1"),
        (["2024-02-28", "9999-12-31"], "found '9999-12-31'"),
        (["01/02/03"], "give their format"),
        (["2024-03"], "A month without a day"),
        ([2024.10], "found 2024.1"),
        (["15-Mar-65"], "found '15-Mar-65'"),
        (["today"], "found 'today'"),
        ([2024], "found 2024"),
        ([45000], "found 45000"),
    ],
)
def test_a_date_is_never_guessed(values, message):
    with pytest.raises(InputError, match=message):
        read_days(pd.Series(values))


@pytest.mark.parametrize(
    ("text", "form", "day"), [("01/02/03", "%d/%m/%y", date(2003, 2, 1)), ("Mar-19", "%b-%y", date(2019, 3, 1))]
)
def test_a_stated_format_settles_it(text, form, day):
    assert date_of(read_days(pd.Series([text]), form)[0]) == day
