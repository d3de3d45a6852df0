"""A fitted column as a table of values and intervals."""

import numpy as np
import pandas as pd

from fedenc.client.encoders.bootstrap import mean_interval, rate_interval
from fedenc.client.encoders.column import FittedColumn
from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.tally import Target, tally
from fedenc.common.tables.categories import Column, factorise, find

_RESAMPLES = 1000


def binary_limits(column: FittedColumn) -> tuple[Floats, Floats]:
    return rate_interval(column.own + column.smoothing.as_rows(column.others))


def continuous_limits(
    column: FittedColumn, cells: Column, target: Target, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Limits from resampling the rows that the column was fitted on."""
    rows, size = factorise(cells, column.width), len(column.names)
    codes = find(rows.names, column.names)[rows.codes]
    if codes.min() < 0 or not np.allclose(tally(codes, size, target).total, column.own.total):
        raise InputError("these are not the rows that were fitted. Pass the same X, y and sample_weight.")
    return mean_interval(codes, size, target, _RESAMPLES, rng)


def column_table(column: FittedColumn, limits: tuple[Floats, Floats], log_odds: bool) -> pd.DataFrame:
    """One row per category, largest first."""
    smoothing = column.smoothing
    numbers = {
        "value": column.values,
        # Smoothing can pull a value outside the resampled range, which is then stretched to hold it.
        "lower": np.minimum(limits[0], column.values),
        "upper": np.maximum(limits[1], column.values),
    }
    if log_odds:
        numbers = {name: log_odds_ratio(rates, smoothing.base) for name, rates in numbers.items()}
    table = pd.DataFrame(
        {
            "category": column.names.to_pandas(),
            **numbers,
            "rows": column.recorded.count,
            "defaults" if smoothing.binary else "total": column.recorded.total,
            "source": column.source_of(column.names),
        }
    )
    return table.sort_values(["rows", "category"], ascending=[False, True])
