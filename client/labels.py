"""Labels from dates: whether a loan went bad within so many months."""

import warnings
from dataclasses import dataclass
from datetime import date
from numbers import Integral

import numpy as np
import pandas as pd

from fedenc.common.arrays import Flags, Floats, Ints
from fedenc.common.errors import InputError, about, counted
from fedenc.common.statistics.periods import day_of, months_later
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.frames import Frame

MOST_MONTHS = 600


@dataclass(frozen=True)
class Horizon:
    labels: Floats
    ends: Ints
    """The last day of each loan's outcome period."""
    mature: Flags
    """An immature loan that went bad is left out too: keeping it, and not its good peers, would raise the rate."""


def horizon(origination: Ints, event: Ints, extract: Ints, months: int) -> Horizon:
    ends = months_later(origination, months)
    return Horizon((event <= ends).astype(np.float64), ends, ends <= extract)


def bad_within(
    loans: pd.DataFrame,
    months: int,
    *,
    origination: str,
    event: str,
    extract: str | date,
    date_format: str | None = None,
) -> pd.DataFrame:
    """The loans whose first `months` had passed by the extract, with columns `default` and `outcome_date` set.

    `origination` and `event` name columns of dates; the event is blank for a loan that has not gone bad.
    `extract` is the day up to which events are recorded, or a column of such days. A loan whose event comes
    before its origination is not trusted, and is left out with a warning.

    >>> loans = pd.DataFrame({"opened": ["2022-01-31", "2022-03-01", "2023-06-01"]})
    >>> loans["late"] = ["2022-09-15", "", "2023-07-01"]
    >>> bad_within(loans, 12, origination="opened", event="late", extract="2023-12-31")
           opened        late  default outcome_date
    0  2022-01-31  2022-09-15        1   2023-01-31
    1  2022-03-01                    0   2023-03-01
    """
    if not isinstance(loans, pd.DataFrame):
        raise InputError(f"loans is a {type(loans).__name__}. Give a pandas DataFrame.")
    if not (isinstance(months, Integral) and 1 <= months <= MOST_MONTHS):
        raise InputError(f"months is {months!r}. It must be a whole number from 1 to {MOST_MONTHS}.")
    frame = Frame(loans)

    def days(column: str, blank_ok: bool = False) -> Ints:
        position = frame.locate([column])[0]
        with about(f"column {column!r}"):
            return read_days(frame.column(position), date_format, blank_ok)

    with about("extract, which names no column"):
        last = None if extract in frame.names else read_days(pd.Series([extract]), date_format)
    began, went_bad = days(origination), days(event, blank_ok=True)
    last = days(str(extract)) if last is None else last
    if (last > day_of(date.today()) + 1).any():
        raise InputError("extract is in the future, so open loans would count as good. Give the day of the extract.")
    found = horizon(began, went_bad, last, months)
    if untrusted := np.count_nonzero(went_bad < began):
        warnings.warn(
            f"Left out for having {event!r} before {origination!r}: {counted(int(untrusted), 'loan')}.", stacklevel=2
        )
    labelled = loans.assign(default=found.labels.astype(np.int8), outcome_date=found.ends.astype("datetime64[D]"))
    return labelled[found.mature & (went_bad >= began)]
