"""What a column of a loan file appears to hold."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.errors import InputError
from fedenc.common.tables.categories import MISSING, Factorised
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.headers import header_key

Kind = Literal["empty", "date", "identifier", "amount", "rank", "code", "list", "text"]
_FEW_NUMBERS = 20
_NUMBER = r"^[-+]?[$€£¥]? ?[0-9][0-9.,' ]*(e[-+]?[0-9]+)? ?[%$€£¥元]?$|^[-+]?[.,][0-9]+$"
# Whole numbers can be codes, amounts or a spreadsheet's dates, and often only the header tells.
_HEADERS: dict[Kind, str] = {
    "date": r"date|(^|_)(dt|day|on)$|日期",
    "code": r"zip|post|code|naics|(^|_)(sic|nace|mcc|id|cd)($|_)|码|邮编",
    "amount": r"am(ou)?n?t|income|salary|balance|limit|price|value|dollars|金额|收入",
}


def kind_of(column: "pd.Series[Any]", rows: Factorised, date_format: str | None) -> Kind:
    times = np.bincount(rows.codes, minlength=len(rows.names)) * np.asarray(pc.not_equal(rows.names, MISSING))
    names, times = rows.names.filter(times > 0), times[times > 0]
    if not len(names):
        return "empty"

    def mostly(pattern: str) -> bool:
        """A few words, such as `n/a`, do not change what a column is."""
        matches = np.asarray(pc.match_substring_regex(names, pattern))
        return bool(matches.mean() > 0.9 or times[matches].sum() > 0.98 * times.sum())

    numbers, digits = mostly(_NUMBER), mostly("^[0-9]+$")
    if mostly(r"^[0-9]{1,4}[-/.年 ]\w+[-/.月 ][0-9]{1,4}") or not date_problem(column, date_format, names):
        return "date"
    if len(names) > max(0.9 * times.sum(), 50) and (not numbers or (digits and times.max() == 1)):
        return "identifier"
    if numbers and len(names) <= _FEW_NUMBERS:
        return "rank"
    if numbers:
        named = (kind for kind, words in _HEADERS.items() if digits and re.search(words, header_key(str(column.name))))
        return next(named, "code" if digits and code_width(names, times) else "amount")
    listing = times[np.asarray(pc.match_substring(names, ","))].sum() > 0.1 * times.sum()
    values = pc.utf8_trim_whitespace(pc.split_pattern(names, ",").flatten()) if listing else names
    return "list" if len(values.unique()) < 0.8 * len(names) else "text"


def date_problem(column: "pd.Series[Any]", date_format: str | None, names: pa.Array | None = None) -> str | None:
    """Why it cannot be read as dates, if it cannot."""
    if names is not None and not _all_match(names, "[0-9]{2}|^$"):
        return "it has text with no digits"
    try:
        read_days(column, date_format, blank_ok=True)
    except InputError as error:
        return str(error)
    return None


def code_width(names: pa.Array, times: Any) -> int:
    """The length of nearly all of a column's whole numbers, unless they are round, as amounts are. Otherwise 0."""
    lengths = np.bincount(np.asarray(pc.utf8_length(names)), times)
    rounded = times[np.asarray(pc.ends_with(names, "00"))].sum() > 0.5 * times.sum()
    return len(lengths) - 1 if len(lengths) > 4 and lengths[-1] > 0.8 * times.sum() and not rounded else 0


def _all_match(names: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(names, pattern)).as_py())
