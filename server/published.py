"""Combining intervals that their owners chose to publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError, about
from fedenc.common.statistics.agreement import Status
from fedenc.common.statistics.effects import Z95
from fedenc.common.tables.opening import name_files
from fedenc.common.tables.published import COLUMNS, KEY, NUMBERS, read_published
from fedenc.server.intersection import intersect, sweep
from fedenc.server.weighting import fixed_effect, heterogeneity, random_effects


@dataclass(frozen=True)
class Joint:
    value: float
    lower: float
    upper: float
    status: str
    """`agreed`, `outliers`, `conflict` or `sparse`."""
    intersection: tuple[float, float] | None
    """Where all intervals, or a majority, overlap; None in a conflict or with too few intervals."""
    overlap: int
    """The most intervals that share a point."""
    contributors: tuple[int, ...]
    """The positions of the intervals that were weighted."""


def combine(values: ArrayLike, lowers: ArrayLike, uppers: ArrayLike, *, min_banks: int = 2) -> Joint:
    """Intersect several banks' 95% intervals for one category, and weight their values by inverse variance.

    If a strict majority of at least `min_banks` overlaps, intervals that miss it are left out. If there is
    no such majority the status is `conflict`: all are weighted, and the joint interval is widened.

    >>> joint = combine(values=[0.032, 0.041], lowers=[0.028, 0.037], uppers=[0.036, 0.045])
    >>> round(joint.value, 4), joint.status
    (0.0365, 'conflict')
    """
    try:
        numbers = np.array([values, lowers, uppers], np.float64)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 2 or not numbers.size:
        raise InputError("values, lowers and uppers must be equally long lists of numbers, one per bank.")
    _check(pd.DataFrame(numbers.T, columns=NUMBERS).rename_axis("position"))
    table, weights = combine_rows(numbers[0, None], numbers[1, None], numbers[2, None], min_banks)
    row = table.iloc[0]
    region = (float(row["overlap_lower"]), float(row["overlap_upper"]))
    return Joint(
        value=float(row["value"]),
        lower=float(row["lower"]),
        upper=float(row["upper"]),
        status=row["status"],
        intersection=None if np.isnan(region[0]) else region,
        overlap=int(row["overlap"]),
        contributors=tuple(np.flatnonzero(weights[0]).tolist()),
    )


def combine_tables(tables: Mapping[str, pd.DataFrame], *, min_banks: int = 2) -> pd.DataFrame:
    """`combine` every category of several banks' tables of column, category, value, lower and upper."""
    if len(tables) < 2:
        raise InputError("there is only one table. Give the tables of at least two banks.")
    for bank, table in tables.items():
        with about(bank):
            _check(table)
            if (again := table.duplicated(KEY)).any():
                column, category = table.loc[again, KEY].iloc[0]
                raise InputError(
                    f"{_place(table, again)} repeats category {category!r} of column {column!r}. "
                    "Keep one row for each; case and outer spaces do not tell categories apart."
                )
    stacked = pd.concat([table[COLUMNS] for table in tables.values()], ignore_index=True)
    groups = stacked.groupby(KEY, sort=True)
    numbers = np.full((3, groups.ngroups, len(tables)), np.nan)
    banks = np.repeat(np.arange(len(tables)), [len(table) for table in tables.values()])
    numbers[:, groups.ngroup().to_numpy(), banks] = stacked[NUMBERS].to_numpy(np.float64).T
    joint, _ = combine_rows(numbers[0], numbers[1], numbers[2], min_banks)
    return pd.concat([groups.size().index.to_frame(index=False), joint], axis=1)


def combine_files(paths: Sequence[Path], *, min_banks: int = 2, encoding: str = "utf-8") -> pd.DataFrame:
    tables = {str(path): read_published(path, encoding) for path in name_files(paths).values()}
    return combine_tables(tables, min_banks=min_banks)


def combine_rows(values: Floats, lowers: Floats, uppers: Floats, min_banks: int) -> tuple[pd.DataFrame, Floats]:
    """Joint values and the weights used, from a row per category and a column per bank (NaN if absent)."""
    if min_banks < 1:
        raise InputError(f"min_banks is {min_banks}. It must be at least 1.")
    present = np.isfinite(values)
    coverage, bounds = sweep(lowers, uppers)
    meeting = intersect(coverage, present.sum(axis=1), min_banks)
    start, end = meeting.limits(bounds)
    left_out = (uppers < start[:, None]) | (lowers > end[:, None])
    weights = np.where(present & ~left_out, (2 * Z95 / (uppers - lowers)) ** 2, 0.0)
    values = np.where(present, values, 0.0)
    joint = fixed_effect(values, weights)
    conflict = meeting.status == Status.CONFLICT
    widening = np.zeros(len(values))
    widening[conflict] = _conflict_margin(values[conflict], weights[conflict]) ** 2 - joint.margin[conflict] ** 2
    # Each side is combined on its own (Zou and Donner's MOVER), because a rate's interval is lopsided.
    # For symmetric intervals that is the usual 1.96 / sqrt(sum(w)).
    shares = weights / weights.sum(axis=1, keepdims=True)
    below, above = (np.sqrt(np.nansum((shares * (ends - values)) ** 2, axis=1) + widening) for ends in (lowers, uppers))
    rates = ~((lowers < 0) | (uppers > 1)).any(axis=1)
    table = pd.DataFrame(
        {
            "value": joint.value,
            "lower": np.maximum(joint.value - below, np.where(rates, 0, -np.inf)),
            "upper": np.minimum(joint.value + above, np.where(rates, 1, np.inf)),
            "status": Status.words(meeting.status),
            "banks": meeting.voters,
            "overlap": meeting.overlap,
            "overlap_lower": start,
            "overlap_upper": end,
        }
    )
    return table, weights


def _conflict_margin(values: Floats, weights: Floats) -> Floats:
    """Wide enough to hold the random-effects interval, and always wider than the fixed-effect one."""
    fixed, random = fixed_effect(values, weights), random_effects(values, weights)
    # Intervals can conflict while Q still finds no variance between banks.
    spread = heterogeneity(values, weights).q / weights.sum(axis=-1) / (weights > 0).sum(axis=-1)
    margin: Floats = np.maximum(abs(random.value - fixed.value) + random.margin, Z95 * np.sqrt(fixed.variance + spread))
    return margin


def _check(table: pd.DataFrame) -> None:
    value, lower, upper = (table[name] for name in NUMBERS)
    rules = {
        "is not three finite numbers. Fill them in or leave it out": ~np.isfinite(value + lower + upper),
        "does not have lower <= value <= upper. Check the order of the three": (value < lower) | (value > upper),
        "has no width, which would give it infinite weight. Use a smoothed bootstrap, or more decimals": (
            upper - lower < 1e-100
        ),
    }
    for problem, bad in rules.items():
        if bad.any():
            found = "{:g} [{:g}, {:g}]".format(*table.loc[bad, NUMBERS].iloc[0])
            raise InputError(f"the interval at {_place(table, bad)}, {found}, {problem}.")


def _place(table: pd.DataFrame, bad: "pd.Series[bool]") -> str:
    return f"{table.index.name or 'index'} {table.index[bad][0]}"
