"""The server's log of runs, receipts and connections. Commands talk to the running server through it."""

import json
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from sqlite3 import Connection, IntegrityError, Row

from fedenc.common.errors import FederationError
from fedenc.common.storage.database import now, transaction

_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY, period TEXT, plan INTEGER, timeout REAL, wait REAL, started TEXT, finished TEXT,
    round TEXT DEFAULT '', waiting TEXT DEFAULT '[]', cancelled INTEGER DEFAULT 0, release TEXT, message TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS one_at_a_time ON runs (finished IS NULL) WHERE finished IS NULL;
CREATE TABLE IF NOT EXISTS receipts (bank TEXT, release TEXT, request TEXT, time TEXT, UNIQUE (bank, release, request));
CREATE TABLE IF NOT EXISTS connected (bank TEXT PRIMARY KEY);
"""


@dataclass(frozen=True)
class Run:
    number: int
    period: date
    plan: int
    timeout: float
    """Seconds for each round."""
    wait: float
    """Seconds for the banks to connect."""
    started: str
    finished: str | None
    round: str
    """The last that it reached."""
    waiting: list[str]
    cancelled: bool
    release: str | None
    message: str | None


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path

    def request(self, period: date, plan: int, timeout: float, wait: float) -> int:
        with self._open() as database:
            try:
                added = database.execute(
                    "INSERT INTO runs (period, plan, timeout, wait, started) VALUES (?, ?, ?, ?, ?)",
                    (period.isoformat(), plan, timeout, wait, now()),
                )
            except IntegrityError:
                raise FederationError(
                    "Another run is in progress, so this one did not start. `fedenc server status` shows it."
                ) from None
        return added.lastrowid or 0

    def advance(self, number: int, round_name: str, waiting: Collection[str]) -> None:
        self._change(number, "round = ?, waiting = ?", round_name, json.dumps(list(waiting)))

    def cancel(self, number: int) -> None:
        self._change(number, "cancelled = 1")

    def finish(self, number: int, release: str | None, message: str) -> None:
        self._change(number, "finished = ?, waiting = '[]', release = ?, message = ?", now(), release, message)

    def runs(self) -> list[Run]:
        return self._runs("ORDER BY number")

    def run(self, number: int) -> Run:
        return self._runs("WHERE number = ?", number)[0]

    def in_progress(self) -> Run | None:
        return next(iter(self._runs("WHERE finished IS NULL")), None)

    def last_answered(self) -> date | None:
        """The latest period for which a bank may have stored its figures."""
        return max((run.period for run in self._runs("WHERE round NOT IN ('', 'keys')")), default=None)

    def add_receipt(self, bank: str, release: str, request: str) -> None:
        with self._open() as database:
            database.execute("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)", (bank, release, request, now()))

    def receipts(self) -> set[tuple[str, str, str]]:
        with self._open() as database:
            return set(map(tuple, database.execute("SELECT bank, release, request FROM receipts")))

    def set_connected(self, banks: Collection[str]) -> None:
        with self._open() as database:
            database.execute("DELETE FROM connected")
            database.executemany("INSERT INTO connected VALUES (?)", [(bank,) for bank in banks])

    def connected(self) -> set[str]:
        with self._open() as database:
            return {bank for (bank,) in database.execute("SELECT bank FROM connected")}

    def _open(self) -> AbstractContextManager[Connection]:
        return transaction(self._path, _SCHEMA)

    def _change(self, number: int, assignments: str, *values: object) -> None:
        with self._open() as database:
            database.execute(f"UPDATE runs SET {assignments} WHERE number = ? AND finished IS NULL", (*values, number))

    def _runs(self, clause: str, *values: object) -> list[Run]:
        with self._open() as database:
            return [_run(row) for row in database.execute(f"SELECT * FROM runs {clause}", values)]


def _run(row: Row) -> Run:
    read = {"period": date.fromisoformat(row["period"]), "waiting": json.loads(row["waiting"])}
    return Run(**{**dict(row), **read, "cancelled": bool(row["cancelled"])})
