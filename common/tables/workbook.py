"""A sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from fedenc.common.errors import InputError, listed
from fedenc.common.tables.categories import TEXT, as_text
from fedenc.common.tables.chunks import Chunk, chunk_rows, without_blank_rows
from fedenc.common.tables.headers import find_header, match_columns

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(path: Path, sheet: str, wanted: list[str]) -> Iterator[Chunk]:
    """As text, from the named sheet or from the only one that has the `wanted` columns."""
    with path.open("rb") as file:
        try:
            book = CalamineWorkbook.from_filelike(file)
            names = [found.name for found in book.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
            if sheet and sheet not in names:
                raise InputError(f"it has no sheet {sheet!r}. Name one of {listed(names)}.")
            sheets = {name: book.get_sheet_by_name(name) for name in ([sheet] if sheet else names)}
        except CalamineError as error:
            raise InputError(f"it cannot be read as a workbook: {error}. Save it again, with no password.") from None
    found = {}
    for name, cells in sheets.items():
        if cells.start:
            rows = (list(map(_text, row)) for row in cells.iter_rows(preserve_errors=True))
            found[name] = (*find_header(rows, wanted), rows)
    if not found:
        raise InputError("the workbook is empty. It needs a header and a row for each loan.")
    if len(fitting := [name for name, (merit, *_) in found.items() if merit[0] == len(wanted)]) > 1:
        raise InputError(f"the sheets {listed(fitting)} all have those columns. Name one, as {path.name}#{fitting[0]}.")
    name = max(found, key=lambda name: found[name][0])
    (_, header, read, rows), height = found[name], sheets[name].total_height + 1
    match_columns(wanted, header)
    first = True
    while (part := list(islice(rows, chunk_rows(len(header))))) or first:
        table = pa.table([pa.array([row[i] for row in part], TEXT) for i in range(len(header))], header)
        yield Chunk(*without_blank_rows(table, read + 1 + np.arange(len(part))), min((read + len(part)) / height, 1))
        first, read = False, read + len(part)


def _text(cell: object) -> str:
    """An error is text such as `#N/A`, as it is in the sheet's CSV."""
    return cell.value if isinstance(cell, CellError) else as_text(cell)
