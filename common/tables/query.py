"""A `.sql` file: one query, and the database that it is for."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedenc.common.errors import InputError
from fedenc.common.tables.categories import TEXT, as_text
from fedenc.common.tables.chunks import Chunk, chunk_rows
from fedenc.common.tables.headers import match_columns
from fedenc.common.tables.opening import read_text

_DATABASE = re.compile(r"^\s*--\s*database:(.*)$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Query:
    database: str
    """A SQLAlchemy URL, or `spark`."""
    text: str

    @classmethod
    def at(cls, path: Path) -> "Query | None":
        if path.suffix.lower() != ".sql":
            return None
        text = read_text(path)
        stated = _DATABASE.search(text)
        if not (database := (stated[1] if stated else os.environ.get("FEDENC_DATABASE", "")).strip()):
            raise InputError("it names no database. Start it with a line `-- database: URL`, or set FEDENC_DATABASE.")
        return cls(database, _DATABASE.sub("", text).strip().removesuffix(";"))

    @property
    def in_spark(self) -> bool:
        return self.database == "spark"


def read_query(query: Query, wanted: list[str]) -> Iterator[Chunk]:
    """As text, since a column of SQLite's can hold any type. Nothing is committed."""
    from sqlalchemy import NullPool, create_engine, make_url
    from sqlalchemy.exc import SQLAlchemyError

    try:
        url = make_url(query.database)
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file() and "uri" not in url.query:
            raise InputError(
                f"there is no database at {url.database!r}. Check the path: an absolute one has four slashes."
            )
        with create_engine(url, poolclass=NullPool).connect() as connection:
            result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query.text)
            header, read = list(result.keys()), 0
            match_columns(wanted, header)
            while (rows := result.fetchmany(chunk_rows(len(header)) // 8 + 1)) or not read:
                columns = [_texts(cells) for cells in zip(*rows, strict=True)] or [pa.array([], TEXT)] * len(header)
                yield Chunk(pa.table(columns, header), read + 1 + np.arange(len(rows)))
                read += len(rows) or 1
    except ImportError as error:
        raise InputError(f"the database's driver is not installed: {error}. Install it beside fedenc.") from None
    except InputError:
        raise
    except (SQLAlchemyError, ValueError) as error:
        # SQLAlchemy's own text can quote the URL, and so a password.
        cause = str(getattr(error, "orig", None) or type(error).__name__).partition("\n")[0]
        raise InputError(f"the query failed: {cause}. Check it, and the database's URL.") from None


def _texts(cells: tuple[object, ...]) -> pa.Array:
    kinds = set(map(type, cells))
    plain = kinds <= {str, type(None)}
    return pa.array(cells if plain else list(map(as_text, cells)), TEXT).fill_null("")
