"""What fedenc's transformers do alike: check their settings, and find their columns."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from fedenc.client.encoders.history import Clock, History, Rows
from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import InputError, StaleHistory, counted
from fedenc.common.statistics.periods import date_of
from fedenc.common.tables.dates import format_of
from fedenc.common.tables.frames import Frame

MOST_DAYS = 36_500
INITIAL_RATE = 0.05

Rules = Mapping[str, tuple[bool, str]]
"""For each setting, whether it is sound, and what it must be."""


class Encoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The encoded columns. Date columns are not among them."""
        names: NDArray[np.object_] = super().get_feature_names_out(input_features)
        return names[self._encoded_at]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def read_rows(self, X: Any) -> Rows:
        """`X` as `encode_rows` takes it."""
        frame, at = self._select(X)
        days = self._days(frame) if self.time_column is not None else np.zeros(frame.rows, np.int64)
        return Rows.of(frame, at, self._widths(), days, slice(None))

    @abstractmethod
    def encode_rows(self, rows: Rows) -> Floats:
        """A row of values for each column. The days can be other than the rows' own."""

    def first_day_after(self, known: int) -> int:
        """The first day on which a row can see a label that was known on this one."""
        return known + 1

    @abstractmethod
    def _widths(self) -> list[int]: ...

    @abstractmethod
    def _rules(self) -> Rules: ...

    def check_settings(self) -> None:
        widths = self.widths or {}
        shared: Rules = {
            "widths": (
                isinstance(widths, Mapping) and all(isinstance(width, Integral) for width in widths.values()),
                "a dict from names of X's columns to whole numbers",
            ),
            "missing": (
                self.missing in ("category", "neutral") or isinstance(self.missing, list | tuple),
                "'category', 'neutral', or a list of the columns in which it is neutral",
            ),
            "label_delay_days": (_days_from(self.label_delay_days, 0), f"a whole number from 0 to {MOST_DAYS:,}"),
            "window_days": (_days_from(self.window_days, 1), f"None, or a whole number from 1 to {MOST_DAYS:,}"),
            "date_format": (isinstance(self.date_format, str | None), "None, or a format such as '%d/%m/%Y'"),
            "initial_rate": (self._takes_initial(self.initial_rate), "NaN, or between 0 and 1 for a binary label"),
        }
        for name, (sound, allowed) in (*self._rules().items(), *shared.items()):
            if not sound:
                raise InputError(f"{name} is {getattr(self, name)!r}. It must be {allowed}.")

    def _takes_initial(self, rate: object) -> bool:
        if not isinstance(rate, Real):
            return rate is None and hasattr(self, "target_type")
        return getattr(self, "target_type", None) == "continuous" or not (float(rate) <= 0 or float(rate) >= 1)

    def _is_neutral(self, column: str) -> bool:
        return bool(self.missing == "neutral" or (not isinstance(self.missing, str) and column in self.missing))

    def _check(self, frame: Frame, y: Any) -> None:
        self.check_settings()
        for name, columns in {
            "widths": self.widths,
            "missing": None if isinstance(self.missing, str) else self.missing,
        }.items():
            if not set(columns or ()) <= set(frame.names):
                raise InputError(f"{name} is {columns!r}. It must name only X's columns.")
        if not frame.names:
            raise InputError(f"X has 0 feature(s) (shape=({frame.rows}, 0)) while a minimum of 1 is required.")
        frame.locate(frame.names)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")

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
            raise InputError("X has nothing but dates. Add the columns to encode.")
        # One applicant's date is often ambiguous, so the format that the fitted rows settle is kept.
        date_format = self.date_format or format_of(frame.column(frame.names.index(str(time))))
        return Clock(str(time), outcome, self.label_delay_days or 0, date_format), encoded

    def _remember(self, names: Sequence[str], encoded: Sequence[str], frame: Frame | None = None) -> None:
        self._names, self._labelled = list(names), frame is None or frame.labelled
        position = {name: i for i, name in enumerate(names)}
        self._encoded_at = [position[name] for name in encoded]
        self.n_features_in_, self.feature_names_in_ = len(names), np.array(names, object)
        if frame and not frame.named:
            del self.feature_names_in_

    def _select(self, X: Any, wanted: Sequence[str] | None = None) -> tuple[Frame, list[int]]:
        """`X`, and the position in it of each encoded column, or of each `wanted` one."""
        self._require_fitted()
        frame = Frame.of(X)
        wanted = [self._names[i] for i in self._encoded_at] if wanted is None else wanted
        if frame.labelled and self._labelled:
            return frame, frame.locate(wanted)
        if len(frame.names) != self.n_features_in_:
            raise InputError(
                f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that were fitted."
            )
        return frame, [self._names.index(name) for name in wanted]

    def _days(self, frame: Frame) -> Ints:
        clock: Clock = self.clock_
        return clock.days(frame, self._select(frame, [clock.time_column])[1][0])

    def _require_fitted(self) -> None:
        if not hasattr(self, "_names"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or fit_transform first.")

    def _warn_if_stale(self, history: History, days: Ints) -> None:
        if self.window_days and len(history.known) and (late := days - self.window_days > history.known[-1]).any():
            warnings.warn(
                f"{counted(int(late.sum()), 'row is', 'rows are')} over {self.window_days} days later than the last "
                f"label, of {date_of(history.known[-1])}, so no category has loans in the window. "
                "Add the newer loans with partial_fit.",
                StaleHistory,
                stacklevel=2,
            )


def at_least(value: object, least: float) -> bool:
    return isinstance(value, Real) and least <= float(value) < np.inf


def _days_from(value: object, least: int) -> bool:
    return value is None or (isinstance(value, Integral) and least <= int(value) <= MOST_DAYS)


def _column_name(frame: Frame, column: Any) -> str | None:
    """A table without names takes a position."""
    name = f"x{column}" if isinstance(column, Integral) and not frame.named else column
    return None if column is None else frame.names[frame.locate([str(name)])[0]]
