"""Numbers that are written with a decimal comma, or with marks between thousands."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.errors import InputError

_SPACES = " '\u00a0\u202f"
_WITH_COMMA = rf"^[-+]?([0-9]+|[0-9]{{1,3}}([.{_SPACES}][0-9]{{3}})+),[0-9]+([eE][-+]?[0-9]+)?$"
_POINTS_FOR_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+$"
_COMMAS_FOR_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?$"
DECIMAL_SETTING = "Say which is the decimal mark: --decimal, or `decimal` in a bank's config."


def with_decimal_points(column: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """With its numbers as `1234.5`. `likely ,` is for a file with semicolons, which seldom has decimal points."""
    if decimal is None or not holds(column, ",."):
        return column
    if decimal == ".":
        return pc.if_else(
            pc.match_substring_regex(column, _COMMAS_FOR_THOUSANDS), pc.replace_substring(column, ",", ""), column
        )
    commas, points = (pc.match_substring_regex(column, form) for form in (_WITH_COMMA, _POINTS_FOR_THOUSANDS))
    if decimal != "," and not pc.any(commas).as_py():
        if pc.any(points).as_py() and pc.sum(points) == pc.sum(pc.match_substring(column, ".")):
            raise InputError(
                f"the point in {column.filter(points)[0].as_py()!r} could mark thousands. {DECIMAL_SETTING}"
            )
        return column
    plain = pc.replace_substring(pc.replace_substring_regex(column, f"[.{_SPACES}]", ""), ",", ".")
    return pc.if_else(pc.or_(commas, points), plain, column)


def number_in(text: str) -> float:
    """NaN unless it can be only one number, which `1,234` cannot."""
    try:
        return float(text)
    except ValueError:
        thousands, comma = (re.match(form, text) for form in (_COMMAS_FOR_THOUSANDS, _WITH_COMMA))
    if thousands and not comma:
        return float(text.replace(",", ""))
    return float(re.sub(f"[.{_SPACES}]", "", text).replace(",", ".")) if comma and not thousands else np.nan


def holds(column: pa.ChunkedArray, characters: str) -> bool:
    """Whether a column of text may have one of these anywhere. It is far quicker than a search by cell."""
    texts = (bytes(part.buffers()[2] or b"") for part in column.chunks)
    return any(character in text for text in texts for character in characters.encode())
