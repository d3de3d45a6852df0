"""Finding columns in a file's header, whatever its case and spacing."""

import re
from difflib import get_close_matches

from fedenc.common.errors import InputError, listed
from fedenc.common.tables.categories import category_name


def header_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", category_name(name))


def match_columns(wanted: list[str], header: list[str]) -> list[int]:
    """Each wanted column's position: by its exact name if that is there, else ignoring case and spacing."""
    at = []
    for name in wanted:
        matches = [i for i, cell in enumerate(header) if cell == name] or [
            i for i, cell in enumerate(header) if header_key(cell) == header_key(name)
        ]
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
