"""What a column of a loan file appears to hold."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.errors import InputError
from fedenc.common.tables.categories import MISSING, Factorised
from fedenc.common.tables.dates import read_days

Kind = Literal["empty", "date", "identifier", "amount", "rank", "code", "list", "text"]
_FEW_NUMBERS = 20


def kind_of(column: "pd.Series[Any]", rows: Factorised, date_format: str | None) -> Kind:
    times = np.bincount(rows.codes, minlength=len(rows.names)) * np.asarray(pc.not_equal(rows.names, MISSING))
    names, times = rows.names.filter(times > 0), times[times > 0]
    if not len(names):
        return "empty"
    numbers, digits = (
        _all_match(names, pattern) for pattern in (r"^[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?%?$", "^[0-9]+$")
    )
    if _all_match(names, "[0-9]") and (not numbers or _all_match(names, "^(19|20)[0-9]{6}$")):
        try:
            read_days(column, date_format, blank_ok=True)
            return "date"
        except InputError:
            pass
    if len(names) > max(0.9 * times.sum(), 50) and (not numbers or (digits and times.max() == 1)):
        return "identifier"
    if numbers and len(names) <= _FEW_NUMBERS:
        return "rank"
    if numbers:
        return "code" if digits and code_width(names, times) else "amount"
    listing = times[np.asarray(pc.match_substring(names, ","))].sum() > 0.1 * times.sum()
    values = pc.utf8_trim_whitespace(pc.split_pattern(names, ",").flatten()) if listing else names
    return "list" if len(values.unique()) < 0.8 * len(names) else "text"


def code_width(names: pa.Array, times: Any) -> int:
    """The length of nearly all of a column's whole numbers, unless they are round, as amounts are. Otherwise 0."""
    lengths = np.bincount(np.asarray(pc.utf8_length(names)), times)
    rounded = times[np.asarray(pc.ends_with(names, "00"))].sum() > 0.5 * times.sum()
    return len(lengths) - 1 if len(lengths) > 4 and lengths[-1] > 0.8 * times.sum() and not rounded else 0


def _all_match(names: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(names, pattern)).as_py())
