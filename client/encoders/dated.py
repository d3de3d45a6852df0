"""What the encoders that can go by dates do alike."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fedenc.client.encoders.history import Clock, History, Rows
from fedenc.client.encoders.transformer import Rules, Transformer, whole_from
from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import InputError, StaleHistory, counted
from fedenc.common.statistics.periods import date_of
from fedenc.common.tables.dates import format_of
from fedenc.common.tables.frames import Frame

MOST_DAYS = 36_500
INITIAL_RATE = 0.05


class Encoder(Transformer, ABC):
    def read_rows(self, X: Any) -> Rows:
        """`X` as `encode_rows` takes it."""
        frame, at = self._select(X)
        days = self._days(frame) if self.time_column is not None else np.zeros(frame.rows, np.int64)
        return Rows.of(frame, at, list(map(self._width, self._encoded)), days, slice(None))

    @abstractmethod
    def encode_rows(self, rows: Rows) -> Floats:
        """A row of values for each column. The days can be other than the rows' own."""

    def first_day_after(self, known: int) -> int:
        """The first day on which a row can see a label that was known on this one."""
        return known + 1

    def _rules(self) -> Rules:
        return {
            "missing": (
                self.missing in ("category", "neutral") or isinstance(self.missing, list | tuple),
                "'category', 'neutral', or a list of the columns in which it is neutral",
            ),
            "label_delay_days": (_days_from(self.label_delay_days, 0), f"a whole number from 0 to {MOST_DAYS:,}"),
            "window_days": (_days_from(self.window_days, 1), f"None, or a whole number from 1 to {MOST_DAYS:,}"),
            "date_format": (isinstance(self.date_format, str | None), "None, or a format such as '%d/%m/%Y'"),
            "initial_rate": (self._takes_initial(self.initial_rate), "NaN, or between 0 and 1 for a binary label"),
        }

    def _takes_initial(self, rate: object) -> bool:
        if not isinstance(rate, Real):
            return rate is None and hasattr(self, "target_type")
        return getattr(self, "target_type", None) == "continuous" or not (float(rate) <= 0 or float(rate) >= 1)

    def is_neutral(self, column: str) -> bool:
        return bool(self.missing == "neutral" or (not isinstance(self.missing, str) and column in self.missing))

    def _naming_columns(self) -> Mapping[str, Any]:
        return {**super()._naming_columns(), "missing": None if isinstance(self.missing, str) else self.missing}

    def _read_clock(self, frame: Frame) -> tuple[Clock, list[str]]:
        """The date columns, and the others, which are to be encoded."""
        if self.time_column is None:
            raise InputError("time_column is not set. Name the column with each loan's date.")
        if self.label_delay_days is None and self.outcome_column is None:
            raise InputError(
                "The label delay has no safe default. Set label_delay_days to the days after which a loan's label is "
                "known, or outcome_column to the column that says when it was."
            )
        time, outcome = (_column_name(frame, column) for column in (self.time_column, self.outcome_column))
        if not (encoded := [name for name in frame.names if name not in (time, outcome)]):
            raise InputError(f"X has {len(frame.names)} feature(s), and nothing but dates. Add the columns to encode.")
        # One applicant's date is often ambiguous, so the format that the fitted rows settle is kept.
        date_format = self.date_format or format_of(frame.column(frame.names.index(str(time))))
        return Clock(str(time), outcome, self.label_delay_days or 0, date_format), encoded

    def _days(self, frame: Frame) -> Ints:
        clock: Clock = self.clock_
        return clock.days(frame, self._select(frame, [clock.time_column])[1][0])

    def _warn_if_stale(self, history: History, days: Ints) -> None:
        if self.window_days and len(history.known) and (late := days - self.window_days > history.known[-1]).any():
            warnings.warn(
                f"{counted(int(late.sum()), 'row is', 'rows are')} over {self.window_days} days later than the last "
                f"label, of {date_of(history.known[-1])}, so no category has loans in the window. "
                "Add the newer loans with partial_fit.",
                StaleHistory,
                stacklevel=2,
            )


def _days_from(value: object, least: int) -> bool:
    return value is None or whole_from(value, least, MOST_DAYS)[0]


def _column_name(frame: Frame, column: Any) -> str | None:
    """A table without names takes a position."""
    name = f"x{column}" if isinstance(column, Integral) and not frame.named else column
    return None if column is None else frame.names[frame.locate([str(name)])[0]]
