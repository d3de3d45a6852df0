"""Reading a column of dates as days. A time with a zone counts for its day in UTC."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError
from fedenc.common.statistics.periods import NEVER, day_of
from fedenc.common.tables.categories import MISSING, factorise_spellings
from fedenc.common.tables.frames import one_column
from fedenc.common.tables.targets import first_of, found_in

_FIRST, _LAST = (np.datetime64(day).astype(np.int64) for day in ("1900-01-01", "2199-12-31"))
_UNREADABLE = -NEVER
_FUTURE_DAYS = 3650

_DAYS = (
    *(f"{first}{mark}{second}{mark}%Y" for mark in "/.-" for first, second in (("%d", "%m"), ("%m", "%d"))),
    *("%d-%b-%y", "%d-%b-%Y", "%d%b%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y年%m月%d日"),
)
_MONTHS = ("%b-%y", "%b-%Y", "%b %Y", "%B %Y", "%Y年%m月")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = tuple(day + time for time in _TIMES for day in _DAYS) + _MONTHS
ISO = "ISO8601"


def read_days(values: Any, date_format: str | None = None, blank_ok: bool = False) -> Ints:
    """Days from 1970, and `NEVER` for a blank if that is allowed.

    Text is read in `date_format` or as ISO 8601 or, without `date_format`, in the one usual format that fits.
    """
    series = one_column(values)
    days = _from_dates(series) if _holds_dates(series) else _from_text(series, date_format)
    if not blank_ok and (blank := days == NEVER).any():
        raise InputError(f"the date is missing in {first_of(blank, series)}. Fill it in, or leave the row out.")
    if (bad := ((days < _FIRST) | (days > _LAST)) & (days != NEVER)).any():
        raise InputError(
            f"{found_in(bad, series)}, which is not a date from 1900 to 2199 written like the others. "
            "Write dates as 2024-03-31, or give their format as date_format, such as '%d/%m/%y'. "
            "A month without a day counts as its first day, so add 31 days to the label delay for those."
        )
    return days


def format_of(values: Any) -> str | None:
    """The format that `read_days` finds for these values, if they are text and not ISO 8601."""
    return None if (found := best_format(values)) == ISO else found


def best_format(values: Any) -> str | None:
    """ISO 8601 for real dates. None if they are all blank, or could be read in two ways."""
    series = one_column(values)
    if _holds_dates(series):
        return ISO
    if not (distinct := _Texts(series)).written.any():
        return None
    first, *others = _readings(distinct.texts, None)
    return None if others else first


def is_iso(values: Any) -> bool:
    return best_format(values) == ISO


def _holds_dates(series: "pd.Series[Any]") -> bool:
    if isinstance(series.dtype, pd.ArrowDtype):
        return bool(pa.types.is_timestamp(series.dtype.pyarrow_dtype) or pa.types.is_date(series.dtype.pyarrow_dtype))
    return series.dtype.kind == "M"


def _from_dates(series: "pd.Series[Any]") -> Ints:
    instants = pa.array(series).to_numpy(zero_copy_only=False)
    return np.where(np.isnat(instants), NEVER, instants.astype("datetime64[D]").astype(np.int64))


class _Texts:
    """A column's distinct texts."""

    def __init__(self, series: "pd.Series[Any]") -> None:
        rows = factorise_spellings(series)
        names = pd.Series(rows.names.to_pandas()).str.upper()
        self.codes = rows.codes
        self.written = (np.bincount(rows.codes, minlength=len(names)) > 0) & (names != MISSING).to_numpy()
        self.texts = names[self.written]


def _from_text(series: "pd.Series[Any]", date_format: str | None) -> Ints:
    distinct = _Texts(series)
    days = np.full(len(distinct.written), NEVER)
    if distinct.written.any():
        first, *others = _readings(distinct.texts, date_format).values()
        days[distinct.written] = first
        if others and (differs := (first != others[0])).any():
            ambiguous = np.isin(distinct.codes, np.flatnonzero(distinct.written)[differs])
            raise InputError(
                f"the day could be first or the month could: {found_in(ambiguous, series)}. "
                "Write dates as 2024-03-31, or give their format as date_format, such as '%d/%m/%Y' or '%m/%d/%Y'."
            )
    read: Ints = days[distinct.codes]
    return read


def _readings(texts: "pd.Series[str]", date_format: str | None) -> dict[str, Ints]:
    """Under each format that fits all texts or, if none does, under the one that fits most."""
    readings = {}
    for form in (date_format, ISO) if date_format else (ISO,):
        readings[form] = _parse(texts, form)
        if (readings[form] != _UNREADABLE).all():
            return {form: readings[form]}
    sample = texts.iloc[:: len(texts) // 20 + 1]
    for form in () if date_format else _FORMATS:
        if (_parse(sample, form) != _UNREADABLE).any():
            readings[form] = _parse(texts, form)
    whole = {form: days for form, days in readings.items() if (days != _UNREADABLE).all()}
    return whole or dict([min(readings.items(), key=lambda found: np.count_nonzero(found[1] == _UNREADABLE))])


def _parse(texts: "pd.Series[str]", form: str) -> Ints:
    try:
        parsed = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    except ValueError as error:
        raise InputError(f"date_format is {form!r}: {error}. Give one such as '%d/%m/%Y'.") from None
    days = _from_dates(parsed)
    if "%y" in form:
        # pandas puts the years up to 68 in this century.
        days = np.where(days > day_of(date.today()) + _FUTURE_DAYS, NEVER, days)
    # It would also take a bare year or month, and words such as "today".
    shape = r"^[0-9]{8}|^[0-9]{4}[^0-9][0-9]+[^0-9][0-9]" if form == ISO else "[0-9]"
    return np.where((days == NEVER) | ~texts.str.contains(shape).to_numpy(), _UNREADABLE, days)
