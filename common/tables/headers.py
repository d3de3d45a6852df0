"""Finding columns in a file's header, whatever its case and spacing."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from fedenc.common.errors import InputError, listed
from fedenc.common.tables.categories import category_name

_HEADER_WITHIN = 30


@lru_cache(20_000)
def header_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", category_name(name))


def match_columns(wanted: list[str], header: list[str]) -> list[int]:
    """Each wanted column's position: by its exact name if that is there, else ignoring case and spacing."""
    at, by_key = [], dict[str, list[int]]()
    for i, cell in enumerate(header):
        by_key.setdefault(header_key(cell), []).append(i)
    for name in wanted:
        alike = by_key.get(header_key(name), [])
        matches = [i for i in alike if header[i] == name] or alike
        if not matches:
            close = get_close_matches(name, header, 1)
            advice = f"Did you mean {close[0]!r}?" if close else "Correct the name or add the column."
            raise InputError(f"there is no column {name!r}. The columns are {listed(header, 30)}. {advice}")
        if len(matches) > 1:
            raise InputError(f"more than one column is named {name!r}. Rename or drop one.")
        if matches[0] in at:
            raise InputError(f"column {header[matches[0]]!r} is asked for twice. Name it once.")
        at += matches
    return at


def find_header(rows: Iterator[list[str]], wanted: list[str]) -> tuple[tuple[int, int, int], list[str], int]:
    """The first row that shows most of the wanted columns, after its merit and before its number.

    If it shows them all, no later row has been taken.
    """
    keys, candidates = set(map(header_key, wanted)), []
    for number, cells in enumerate(islice(rows, _HEADER_WITHIN), 1):
        found = len(keys & set(map(header_key, cells)))
        candidates.append(((found, -number if found else 0, sum(map(bool, cells))), cells, number))
        if found == len(keys):
            break
    if not candidates:
        raise InputError("it is empty. It needs a header and a row for each loan.")
    return max(candidates, key=lambda candidate: candidate[0])
