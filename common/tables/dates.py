"""Reading a column of dates as days. A time with a zone counts for its day in UTC."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError
from fedenc.common.statistics.periods import NEVER
from fedenc.common.tables.categories import MISSING, factorise_spellings
from fedenc.common.tables.frames import one_column
from fedenc.common.tables.targets import first_of, found_in

_FIRST, _LAST = (np.datetime64(day).astype(np.int64) for day in ("1900-01-01", "2199-12-31"))
_UNREADABLE = -NEVER

_DAYS = (
    *(f"{first}{mark}{second}{mark}%Y" for mark in "/.-" for first, second in (("%d", "%m"), ("%m", "%d"))),
    *("%d-%b-%y", "%d-%b-%Y", "%d%b%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y年%m月%d日"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = (*(day + time for time in _TIMES for day in _DAYS), "%b-%Y", "%b %Y", "%B %Y")


def read_days(values: Any, date_format: str | None = None, blank_ok: bool = False) -> Ints:
    """Days from 1970, and `NEVER` for a blank if that is allowed.

    Text is read in `date_format`, or as ISO 8601, or in the one usual format that fits every row.
    """
    series = one_column(values)
    days = _from_dates(series) if _holds_dates(series) else _from_text(series, date_format)
    if not blank_ok and (blank := days == NEVER).any():
        raise InputError(f"the date is missing in {first_of(blank, series)}. Fill it in, or leave the row out.")
    if (bad := ((days < _FIRST) | (days > _LAST)) & (days != NEVER)).any():
        raise InputError(
            f"{found_in(bad, series)}, which is not a date from 1900 to 2199 written like the others. "
            "Write dates as 2024-03-31, or give their format as date_format, such as '%d/%m/%y'."
        )
    return days


def _holds_dates(series: "pd.Series[Any]") -> bool:
    if isinstance(series.dtype, pd.ArrowDtype):
        return bool(pa.types.is_timestamp(series.dtype.pyarrow_dtype) or pa.types.is_date(series.dtype.pyarrow_dtype))
    return series.dtype.kind == "M"


def _from_dates(series: "pd.Series[Any]") -> Ints:
    instants = pa.array(series).to_numpy(zero_copy_only=False)
    return np.where(np.isnat(instants), NEVER, instants.astype("datetime64[D]").astype(np.int64))


def _from_text(series: "pd.Series[Any]", date_format: str | None) -> Ints:
    rows = factorise_spellings(series)
    used = np.bincount(rows.codes, minlength=len(rows.names)) > 0
    texts = pd.Series(rows.names.to_pandas()).str.upper()
    written = used & (texts != MISSING).to_numpy()
    days = np.full(len(texts), NEVER)
    if written.any():
        first, *others = _readings(texts[written], date_format)
        days[written] = first
        if others and (differs := (first != others[0])).any():
            ambiguous = np.isin(rows.codes, np.flatnonzero(written)[differs])
            raise InputError(
                f"the day could be first or the month could: {found_in(ambiguous, series)}. "
                "Give the format as date_format, such as '%d/%m/%Y' or '%m/%d/%Y'."
            )
    read: Ints = days[rows.codes]
    return read


def _readings(texts: "pd.Series[str]", date_format: str | None) -> list[Ints]:
    """Under each format that fits all texts or, if none does, under the one that fits most."""
    if date_format:
        return [_parse(texts, date_format)]
    iso = _parse(texts, "ISO8601")
    if (iso != _UNREADABLE).all():
        return [iso]
    sample = texts.iloc[:: len(texts) // 20 + 1]
    readings = [_parse(texts, form) for form in _FORMATS if (_parse(sample, form) != _UNREADABLE).any()]
    whole = [days for days in readings if (days != _UNREADABLE).all()]
    return whole or [min([iso, *readings], key=lambda days: np.count_nonzero(days == _UNREADABLE))]


def _parse(texts: "pd.Series[str]", form: str) -> Ints:
    try:
        parsed = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    except ValueError as error:
        raise InputError(f"date_format is {form!r}: {error}. Give one such as '%d/%m/%Y'.") from None
    days = _from_dates(parsed)
    # pandas would take a bare year, and words such as "today".
    return np.where((days == NEVER) | ~texts.str.contains(r"[0-9].{4}|.{4}[0-9]").to_numpy(), _UNREADABLE, days)
