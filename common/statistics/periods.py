"""Days, as whole numbers from 1970, and the calendar's periods."""

from datetime import date, timedelta
from typing import Literal

import numpy as np

from fedenc.common.arrays import Ints

Calendar = Literal["monthly", "quarterly", "yearly"]
MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}

NEVER = 2**30
"""The day of something that has not happened."""

_EPOCH = date(1970, 1, 1)


def day_of(when: date) -> int:
    return (when - _EPOCH).days


def date_of(day: int) -> date:
    return _EPOCH + timedelta(days=int(day))


def month_of(days: Ints) -> Ints:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def first_day(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def period_start(days: Ints, calendar: str) -> Ints:
    """The first day of each day's period. `daily` leaves the days as they are."""
    return days if calendar == "daily" else first_day(month_of(days) // MONTHS[calendar] * MONTHS[calendar])


def next_start(day: int, calendar: str) -> int:
    if calendar == "daily":
        return day + 1
    return int(months_later(period_start(np.array([day]), calendar), MONTHS[calendar])[0])


def months_later(days: Ints, months: int) -> Ints:
    """The same day of the month, or the last day of a shorter month."""
    month = month_of(days)
    return np.minimum(first_day(month + months) + days - first_day(month), first_day(month + months + 1) - 1)


def by_day(days: Ints) -> tuple[Ints | slice, Ints, Ints]:
    """What puts rows in order of day, the distinct days, and the bounds of each one's rows in that order."""
    order = in_order(days)
    ordered = days[order]
    starts = np.flatnonzero(np.diff(ordered, prepend=-NEVER))
    return order, ordered[starts], np.append(starts, len(days))


def in_order(days: Ints) -> Ints | slice:
    """A stable sort's indexes, or a slice that copies nothing if the days are in order."""
    if (days[1:] >= days[:-1]).all():
        return slice(None)
    # NumPy sorts 16-bit numbers in linear time.
    offsets = days - days.min()
    return np.argsort(offsets.astype(np.uint16) if offsets.max() < 2**16 else offsets, kind="stable")
