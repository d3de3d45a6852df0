"""A bank's ledger: every request, what was sent in answer, and the epsilon spent by then."""

from pathlib import Path
from typing import Any

from fedenc.client.node.bank import Exchange
from fedenc.common.protocol import messages as m
from fedenc.common.statistics.effects import GRID_CELLS
from fedenc.common.storage.database import now, transaction

_SCHEMA = """
CREATE TABLE IF NOT EXISTS ledger (
    entry INTEGER PRIMARY KEY, time TEXT, period TEXT, request TEXT, outcome TEXT, sent TEXT, cause TEXT,
    epsilon_spent REAL, request_checksum TEXT, reply_checksum TEXT
);
"""


class Ledger:
    """Entries are added, and never changed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, exchange: Exchange, spent: float) -> None:
        answer, request = exchange.answer, exchange.request
        entry = (
            now(),
            exchange.period and f"{exchange.period:%Y-%m}",
            exchange.round,
            "refused" if isinstance(answer, m.Reason) else "answered",
            sent(answer),
            _cause(exchange),
            spent,
            request and request.digest().hex(),
            None if isinstance(answer, m.Reason) else answer.digest().hex(),
        )
        with transaction(self._path, _SCHEMA) as database:
            database.execute("INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", entry)

    def entries(self) -> list[dict[str, Any]]:
        with transaction(self._path, _SCHEMA) as database:
            return [dict(row) for row in database.execute("SELECT * FROM ledger ORDER BY entry")]


def _cause(exchange: Exchange) -> str | None:
    """The ledger is kept for good, so a cause that could quote a loan goes to the node's log alone."""
    if not isinstance(reason := exchange.answer, m.Reason):
        return None
    return reason.text if reason in (m.Reason.DATA, m.Reason.FAILED) else exchange.cause or reason.text


def sent(answer: m.Record | m.Reason) -> str:
    """In words. The figures behind it are in the period's disclosure."""
    match answer:
        case m.KeysReply():
            return "signed keys"
        case m.VocabularyReply(tokens=tokens):
            return f"{sum(map(len, tokens)) // 8:,} tokens, padding included"
        case m.CensusReply(rows=rows):
            return f"masked totals, and capped rows for {len(rows) // 8:,} tokens"
        case m.IntervalsReply(votes=votes):
            return f"masked votes for {len(votes) // (GRID_CELLS + 1):,} tokens"
        case m.WeightsReply(terms=terms, public_names=names):
            return f"masked terms for {len(terms) // 16:,} tokens, and {len(names):,} public names"
        case m.PublishReply(release=checksum):
            return f"a receipt for release {checksum[:4].hex()}"
        case m.WithdrawReply(release=name):
            return f"a receipt for the withdrawal of {name}"
    return f"the code {answer}"
