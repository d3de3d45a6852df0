"""Validation over consecutive windows, each predicted from what was known when it began."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fedenc.client.encoders.dated import Encoder
from fedenc.client.encoders.history import Rows
from fedenc.client.encoders.transformer import at_least
from fedenc.common.arrays import Flags, Floats, Ints
from fedenc.common.errors import InputError, about
from fedenc.common.statistics.metrics import auc_and_ks, log_loss, row_by_row
from fedenc.common.statistics.periods import NEVER, first_day, month_of
from fedenc.common.tables.frames import Frame, stacked
from fedenc.common.tables.targets import read_open_target

_RISES = 3
_MOST_CATEGORIES = 200


@dataclass(frozen=True)
class Limits:
    """Rates are shares, so 0.015 is 1.5 points."""

    windows: int = 10
    max_gap: float = 0.015
    max_move: float = 0.005
    min_rows: int = 100
    """That a category must have for its movement to be followed."""

    def __post_init__(self) -> None:
        if not (isinstance(self.windows, Integral) and 1 <= self.windows <= 1000):
            raise InputError(f"windows is {self.windows!r}. It must be a whole number from 1 to 1,000.")
        for name in ("max_gap", "max_move", "min_rows"):
            if not at_least(getattr(self, name), 0):
                raise InputError(f"{name} is {getattr(self, name)!r}. It must be a number from 0.")


@dataclass(frozen=True, eq=False)
class Validation:
    verdicts: pd.DataFrame
    """Per column: `largest_gap`, `within_limit`, `rising`, `passed`, and of its followed `categories` those `moved`."""
    windows: pd.DataFrame
    """Per column and window: `start`, `rows`, the `predicted` and `actual` rates, their `gap`, `log_loss` and `auc`."""
    movement: pd.DataFrame
    """Per followed category: its `rows`, and its `largest_move` from one month to the next, into `month`."""

    @property
    def passed(self) -> bool:
        return bool(self.verdicts["passed"].all())


@dataclass(frozen=True, eq=False)
class Trial:
    """A fitted encoder, and the labelled rows for which it has an earlier label to go by."""

    encoder: Encoder
    rows: Rows
    labels: Floats
    first_day: int
    """On which the encoder has a label to go by."""

    @classmethod
    def of(cls, fitted: Encoder, X: Any, y: Any) -> "Trial":
        with about("y"):
            labels = read_open_target(y)
        _, known = fitted.clock_.read(Frame.of(X), labels)
        first = fitted.first_day_after(int(known.min())) if (known != NEVER).any() else NEVER
        return cls(fitted, fitted.read_rows(X), labels, first).where(~np.isnan(labels)).since(first)

    def since(self, day: int) -> "Trial":
        return self.where(self.rows.days >= day)

    def where(self, wanted: Flags) -> "Trial":
        at = np.flatnonzero(wanted)
        return replace(self, rows=self.rows.take(at), labels=self.labels[at])


def validate_over_time(encoder: Encoder, X: Any, y: Any, **limits: Any) -> Validation:
    """Validate a dated encoder, which need not be fitted. The keywords are those of `Limits`.

    The rows are cut by date into parts of about equal size. The first only teaches, and each of the others is a
    window. A column passes if its mean encoding is within `max_gap` of the default rate in every window, and if
    that gap never rises three times in a row.
    """
    return validate([trial_of(encoder, X, y)], Limits(**limits))


def trial_of(encoder: Encoder, X: Any, y: Any) -> Trial:
    if not isinstance(encoder, Encoder) or encoder.time_column is None or getattr(encoder, "output", "rate") != "rate":
        raise InputError("Give a CreditTargetEncoder, or a TargetEncoder that has a time_column and gives rates.")
    frame = Frame.of(X)
    return Trial.of(clone(encoder).fit(frame, y), frame, y)


def validate(trials: Sequence[Trial], limits: Limits) -> Validation:
    """Several banks' trials share their windows, and are scored together."""
    starts = window_starts(trials, limits.windows)
    windows = score_windows(trials, starts)
    movement = pd.concat([_movement(trial.since(starts[0]), limits.min_rows) for trial in trials], ignore_index=True)
    verdicts = judge(windows, limits)
    followed = movement["column"].value_counts()
    moved = movement["column"][movement["largest_move"] > limits.max_move].value_counts()
    counts = {"categories": followed, "moved": moved}
    verdicts = verdicts.assign(**{name: found.reindex(verdicts.index, fill_value=0) for name, found in counts.items()})
    return Validation(verdicts, windows, movement.sort_values("largest_move", ascending=False, ignore_index=True))


def window_starts(trials: Sequence[Trial], windows: int) -> Ints:
    days, shares = np.concatenate([trial.rows.days for trial in trials]), np.arange(1, windows + 1) / (windows + 1)
    distinct = np.unique(days)
    if len(distinct) <= windows:
        raise InputError(
            f"Only {len(distinct)} dates come after the first label was known, and {windows} windows need "
            f"{windows + 1}. Give a longer history or a shorter label delay."
        )
    starts: Ints = np.quantile(days, shares, method="higher")
    # If a few dates hold most of the rows, the windows get equal numbers of dates instead.
    return (
        starts if (np.diff(starts, prepend=distinct[0]) > 0).all() else np.quantile(distinct, shares, method="higher")
    )


def score_windows(trials: Sequence[Trial], starts: Ints) -> pd.DataFrame:
    # A bank joins with the first window that begins when it has a label.
    later = [trial.since(int(starts[starts >= trial.first_day].min(initial=NEVER))) for trial in trials]
    numbers = [np.searchsorted(starts, trial.rows.days, side="right") - 1 for trial in later]
    frozen = [
        trial.encoder.encode_rows(replace(trial.rows, days=starts[at]))
        for trial, at in zip(later, numbers, strict=True)
    ]
    window, labels = np.concatenate(numbers), np.concatenate([trial.labels for trial in later])
    inside = [window == i for i in range(len(starts))]
    tables = {
        name: pd.DataFrame([_score(predicted, labels, rows) for rows in inside])
        for name, predicted in zip(later[0].encoder.get_feature_names_out(), np.hstack(frozen), strict=True)
    }
    dates = {"window": np.arange(1, len(starts) + 1), "start": starts.astype("datetime64[D]")}
    return stacked({name: pd.DataFrame(dates).join(table) for name, table in tables.items()})


def judge(windows: pd.DataFrame, limits: Limits) -> pd.DataFrame:
    def verdict(gaps: Floats) -> dict[str, Any]:
        rising = "1" * _RISES in "".join(map(str, (np.diff(gaps) > 0).astype(int)))
        within = bool((gaps < limits.max_gap).all())
        return {"largest_gap": gaps.max(), "within_limit": within, "rising": rising, "passed": within and not rising}

    by_column = windows.groupby("column", sort=False)["gap"]
    return pd.DataFrame.from_dict({name: verdict(gaps.to_numpy()) for name, gaps in by_column}, orient="index")


def _score(predicted: Floats, labels: Floats, rows: Flags) -> dict[str, float]:
    predicted, actual = predicted[rows], row_by_row(labels[rows])
    return {
        "rows": len(predicted),
        "predicted": float(predicted.mean()),
        "actual": float(actual.total.mean()),
        "gap": float(abs(predicted.mean() - actual.total.mean())),
        "log_loss": log_loss(predicted, actual),
        "auc": auc_and_ks(predicted, actual)[0],
    }


def _movement(trial: Trial, min_rows: int) -> pd.DataFrame:
    """The largest categories of each column, encoded on the first of every month."""
    rows, names = trial.rows, trial.encoder.get_feature_names_out()
    span = month_of(rows.days)
    months = first_day(np.arange(span.min(initial=2**20) + 1, span.max(initial=0) + 1))
    counts = [np.bincount(codes, minlength=1) for codes in rows.codes]
    followed = [np.argsort(-c, kind="stable")[: min((c >= max(min_rows, 1)).sum(), _MOST_CATEGORIES)] for c in counts]
    width = max(map(len, followed)) * (len(months) > 1)
    codes = np.array([np.tile(np.pad(at, (0, _MOST_CATEGORIES))[:width], len(months)) for at in followed], np.int32)
    values = trial.encoder.encode_rows(Rows(np.repeat(months, width), rows.names, codes))
    tables = {}
    for i, name in enumerate(names):
        at = followed[i][:width]
        moves = abs(np.diff(values[i].reshape(len(months), width), axis=0))[:, : len(at)] if width else np.zeros((1, 0))
        tables[name] = pd.DataFrame(
            {
                "category": rows.names[i].take(at).to_pandas(),
                "rows": counts[i][at],
                "largest_move": moves.max(axis=0),
                "month": months[moves.argmax(axis=0) + 1].astype("datetime64[D]"),
            }
        )
    return stacked(tables)
