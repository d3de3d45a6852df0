"""SQLite, for logs that several processes read and write."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from fedenc.common.errors import StorageError


@contextmanager
def transaction(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """Statements that take effect together. `schema` makes the tables if they are not there."""
    try:
        if not path.exists():
            path.touch(0o600)
        with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
            connection.row_factory = sqlite3.Row
            connection.executescript(schema)
            yield connection
    except (OSError, sqlite3.Error) as error:
        raise StorageError.of(path, error) from None


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
