"""CSV and its relatives, compressed or not."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError
from fedenc.common.tables.chunks import Chunk, Dialect, without_blank_rows
from fedenc.common.tables.decimals import holds
from fedenc.common.tables.headers import find_header, match_columns
from fedenc.common.tables.opening import decoded

BLOCK_BYTES = 2**25
_DELIMITERS = ",;\t|"
_HEADER_CHARACTERS = 130_000
_LAST_CELL = "\x1efedenc"
"""Of a row that is put after each block. If it does not come out as a row, the block ends inside quotes."""


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [
        member for member in archive.infolist() if not (member.is_dir() or member.filename.startswith("__MACOSX"))
    ]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise InputError(
            f"it holds {len(members)} files, or has a password. Unpack it, and give the one with the loans."
        )
    return archive.open(members[0])


COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
    ".zip": _only_member,
}


def read_delimited(path: Path, wanted: list[str], dialect: Dialect) -> Iterator[Chunk]:
    """All columns as text. The header is the row that shows the `wanted` ones. Only wholly blank rows are left out."""
    with path.open("rb") as raw:
        unpack, size = COMPRESSED.get(path.suffix.lower()), path.stat().st_size
        file = unpack(raw) if unpack else raw
        lines = io.IncrementalNewlineDecoder(None, translate=True)
        texts = map(lines.decode, decoded(iter(lambda: file.read(BLOCK_BYTES), b""), dialect.encoding))
        start = ""
        while len(start) < _HEADER_CHARACTERS and (text := next(texts, None)) is not None:
            start += text
        delimiter, header, before, end = _find_header(start[:_HEADER_CHARACTERS], wanted)
        match_columns(wanted, header)
        decimal, left = dialect.decimal or ("likely ," if delimiter == ";" else None), b""
        blocks = (text.encode() for text in chain([start[end:]], texts))
        for block, is_last in _with_last(blocks):
            left += block
            cut = len(left) if is_last else _after_last_row(left)
            parsed, opened = _parse(left[:cut], delimiter, len(header), before)
            if parsed is None:
                if is_last or len(left) > max(3 * BLOCK_BYTES, 2**20):
                    raise InputError(f"row {opened} opens a quote that is never closed. Close or remove the quote.")
                continue
            table, rows = without_blank_rows(*parsed)
            left, before = left[cut:], opened - 1
            yield Chunk(
                table.rename_columns(header), rows, raw.tell() / size if size and not raw.closed else None, decimal
            )


def _with_last(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    block = next(blocks)
    for following in blocks:
        yield block, False
        block = following
    yield block, True


def _after_last_row(text: bytes) -> int:
    """Where the last whole row most likely ends. A stray quote can mislead this, so `_parse` checks it."""
    last = cut = text.rfind(b"\n") + 1
    quotes = text.count(b'"', 0, cut) if b'"' in text else 0
    for _ in range(1000):
        if not quotes % 2:
            return cut
        earlier = text.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - text.count(b'"', earlier, cut), earlier
    return last


def _parse(body: bytes, delimiter: str, width: int, before: int) -> tuple[tuple[pa.Table, Ints] | None, int]:
    """The rows with their numbers, and the next row's. If the body ends inside quotes: None, and that row's."""
    blank: list[int] = []
    ragged: list[pa.csv.InvalidRow] = []

    def other_width(row: pa.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"{delimiter}'):
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    def read(handler: Any) -> pa.Table | None:
        names = [str(i) for i in range(width)]
        try:
            return pa.csv.read_csv(
                pa.BufferReader(body),
                # Arrow numbers rows only on one thread, so that is kept for a block that has odd ones.
                pa.csv.ReadOptions(
                    column_names=names, use_threads=not handler, block_size=len(body) if handler else 2**23
                ),
                pa.csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            if handler and not ragged:
                raise
            return None

    quoted, ended = b'"' in body, body.endswith(b"\n") or not body
    body += (("" if ended else "\n") + delimiter * (width - 1) + _LAST_CELL + "\n").encode()
    if (table := read(None) or read(other_width)) is None:
        if _LAST_CELL in ragged[0].text:
            return None, before + ragged[0].number
        raise InputError(
            f"row {before + ragged[0].number} has {ragged[0].actual_columns} cells but the header has {width}. "
            f"Put quotes around cells that hold {delimiter!r}, close every quote, and remove notes and totals."
        )
    rows = before + 1 + np.delete(np.arange(table.num_rows + len(blank)), blank)
    if table.column(width - 1)[-1].as_py() != _LAST_CELL:
        return None, int(rows[-1])
    if quoted:
        _refuse_swallowed_rows(table, rows, delimiter)
    return (table[:-1], rows[:-1]), int(rows[-1])


def _refuse_swallowed_rows(table: pa.Table, rows: Ints, delimiter: str) -> None:
    """A stray quote takes the rows up to the next into its cell, and a parser sees nothing wrong."""
    whole_row = rf"\n([^\n]*[{delimiter}]){{{min(table.num_columns - 1, 1000)}}}"
    for column in table.columns:
        if holds(column, "\n") and (first := pc.index(pc.match_substring_regex(column, whole_row), True).as_py()) >= 0:
            raise InputError(
                f"row {rows[first]} opens a quote that takes in the rows after it. Close or remove the quote."
            )


def _find_header(start: str, wanted: list[str]) -> tuple[str, list[str], int, int]:
    """The delimiter, and the header's cells, its number and its end."""
    if "\0" in start.partition("\n")[0]:
        raise UnicodeError
    candidates = []
    for delimiter in _DELIMITERS:
        text = io.StringIO(start)
        with suppress(InputError):
            merit, cells, number = find_header(
                csv.reader(iter(text.readline, ""), delimiter=delimiter, skipinitialspace=True), wanted
            )
            candidates.append((merit, delimiter, cells, number, text.tell()))
    if not candidates:
        raise InputError("the file is empty. It needs a header and a row for each loan.")
    return max(candidates, key=lambda candidate: candidate[0])[1:]
