"""One format for a column of dates that is read in chunks. One chunk alone may be ambiguous, or may mislead."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from fedenc.common.tables.chunks import Chunk, Dialect
from fedenc.common.tables.dates import ISO, best_format, is_iso
from fedenc.common.tables.reading import read_chunks


def settle_formats(
    first: Chunk, path: Path, dialect: Dialect, columns: Sequence[str], stated: str | None
) -> dict[str, str | None]:
    """Dates that are neither ISO 8601 nor in a `stated` format take a pass over the file of their own."""
    if stated or first.last:
        return dict.fromkeys(columns, stated)
    unsure = [name for name, cells in first.frame(columns).items() if not is_iso(cells)]
    found = formats_in(read_chunks(path, list(map(str, unsure)), dialect), list(map(str, unsure))) if unsure else {}
    return {name: found.get(name, ISO) for name in columns}


def formats_in(chunks: Iterable[Chunk], columns: Sequence[str]) -> dict[str, str | None]:
    distinct: dict[str, pd.Series] = {}
    for chunk in chunks:
        for name, cells in chunk.frame(columns).items():
            # The days of a century are few, and a sample of timestamps is enough to have them all.
            cells = pd.concat([distinct.get(str(name), cells[:0]), cells]).drop_duplicates()
            distinct[str(name)] = cells.iloc[:: len(cells) // 100_000 + 1]
    return {name: best_format(cells) for name, cells in distinct.items()}
