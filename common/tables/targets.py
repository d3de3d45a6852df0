"""Reading a column of labels, targets or weights, with an error that points at the first bad row."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from fedenc.common.arrays import Flags, Floats
from fedenc.common.errors import InputError, about, listed
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.categories import MISSING, factorise
from fedenc.common.tables.decimals import DECIMAL_SETTING, number_in
from fedenc.common.tables.frames import Frame, one_column

TargetType = Literal["auto", "binary", "continuous", "multiclass"]

DEFAULT_WORDS, GOOD_WORDS = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")
_WORDS = dict.fromkeys(DEFAULT_WORDS, "1") | dict.fromkeys(GOOD_WORDS, "0")
_RECODE = (
    "Recode it as 1 for a default and 0 otherwise (true/false and yes/no also work), or at the command line give "
    "--default-values and --good-values."
)


def require_apart(target: str, columns: Sequence[str]) -> None:
    if target in columns:
        raise InputError(f"column {target!r} is the target, so it cannot be a feature too. Take it out of the columns.")


def read_target(values: Any, kind: TargetType = "auto", weights: Any = None) -> Target:
    """The target as numbers. With `auto` it is binary if it holds nothing but 0 and 1."""
    series = one_column(values)
    if not len(series):
        raise InputError("there are no rows. Give at least one loan.")
    numbers, missing = _numbers(series)
    if missing.any():
        raise InputError(
            f"the label is missing in {first_of(missing, series)}. "
            "Fill it in, or leave out loans whose outcome is not known yet."
        )
    other = (numbers != 0) & (numbers != 1)
    if kind == "binary" and other.any():
        raise InputError(
            f"the label is not binary: {found_in(other, series)}. {_RECODE}"
            " Only local encoding takes other numbers (target_type='continuous', client intervals --continuous)."
        )
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(
            f"the label is neither binary nor a finite number: {found_in(~finite, series)}. {_RECODE} "
            f"Write a continuous target with no units. {DECIMAL_SETTING} For classes, set target_type='multiclass'."
        )
    binary = kind != "continuous" and not other.any()
    return Target.of(numbers, binary, None if weights is None else _weights(weights, len(numbers)))


def read_open_target(values: Any, binary: bool = True) -> Floats:
    """Each row's target, or NaN where it is blank because its outcome is open."""
    series = one_column(values)
    labels, blank = _numbers(series)
    if not (len(blank) and blank.all()):
        read_target(series[~blank] if blank.any() else series, "binary" if binary else "continuous")
    return labels


def read_numbers(values: Any) -> Floats:
    """A column that must hold a finite number in every row."""
    series = one_column(values)
    numbers, _ = _numbers(series)
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(
            f"{found_in(~finite, series)}. Give a finite number in every row, with a decimal point and no units."
        )
    return numbers


def refuse_total_row(numbers: Floats, rows: "pd.Index[Any]") -> None:
    """A spreadsheet's total would otherwise pass for one enormous row."""
    if np.count_nonzero(numbers) > 3 and numbers[-1] and np.isclose(numbers[-1], numbers[:-1].sum(), 1e-6, 0):
        raise InputError(f"row {rows[-1]} is the sum of the rows above it. Remove that total.")


def _numbers(series: "pd.Series[Any]") -> tuple[Floats, Flags]:
    """Each row's number (NaN if it has none), and whether it is missing rather than unreadable."""
    if series.dtype.kind in "biuf":
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        return numbers, np.isnan(numbers)
    column = factorise(series)
    names = column.names.to_pylist()
    distinct = np.array([number_in(_WORDS.get(name, name)) for name in names], np.float64)
    return distinct[column.codes], (np.array(names, object) == MISSING)[column.codes]


def _weights(values: Any, rows: int) -> Floats:
    with about("sample_weight"):
        weights = read_numbers(values)
    if len(weights) != rows:
        raise InputError(f"sample_weight has {len(weights):,} values. Give one for each of the {rows:,} rows.")
    if not (weights.min() >= 0 and weights.any()):
        raise InputError("sample_weight must not be negative, and the weights not all zero.")
    if not 0.2 <= weights.mean() <= 100:
        warnings.warn(
            f"sample_weight averages {weights.mean():.3g}, and each weight counts as that many loans, which sets the "
            "smoothing. If they are amounts or shares, divide them by their mean.",
            stacklevel=2,
        )
    return weights


def first_of(bad: Flags, series: "pd.Series[Any]") -> str:
    first, count = series.index[int(bad.argmax())], int(bad.sum())
    place = f"{series.index.name or 'index'} {first}"
    return f"1 row, at {place}" if count == 1 else f"{count:,} rows, first at {place}"


def found_in(bad: Flags, series: "pd.Series[Any]") -> str:
    return f"found {listed(dict.fromkeys(series[bad].head(1000).tolist()), 4)} in {first_of(bad, series)}"


def read_amounts(frame: Frame, columns: Sequence[str]) -> list[Floats]:
    """Columns of numbers, with NaN for a blank."""
    amounts = []
    for name, position in zip(columns, frame.locate(columns), strict=True):
        numbers, blank = _numbers(series := one_column(frame.column(position)))
        if (bad := ~np.isfinite(numbers) & ~blank).any():
            raise InputError(f"column {name!r}: {found_in(bad, series)}. Give numbers with no units. {DECIMAL_SETTING}")
        amounts.append(numbers)
    return amounts
