"""A bank's joint encodings for one release: the others' evidence blended with its own tallies of that time."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedenc.client.encoders.blend import Smoothing
from fedenc.client.encoders.column import FittedColumn, fit_smoothing
from fedenc.client.encoders.evidence import ColumnEvidence, Evidence
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.node.book import Book
from fedenc.client.releases.received import Received
from fedenc.common.arrays import map_columns
from fedenc.common.protocol.plan import Settings


@dataclass(frozen=True, eq=False, repr=False)
class JointTable:
    """What a bank stores. The smoothing is fitted once, so that no upgrade moves a model's inputs."""

    received: Received
    smoothing: dict[str, Smoothing]

    @classmethod
    def of(cls, received: Received) -> "JointTable":
        return cls(received, _fit(received.disclosure.book, received.evidence.columns))

    def encoder(self) -> TargetEncoder:
        """Fitted, under the bank's own column names."""
        disclosure = self.received.disclosure
        return _encoder(disclosure.book, disclosure.plan, self.smoothing, self.received.evidence.columns)


def local_encoder(book: Book, settings: Settings) -> TargetEncoder:
    """What the bank has without the others."""
    return _encoder(book, settings, _fit(book, {}), {})


def _fit(book: Book, evidence: Mapping[str, ColumnEvidence]) -> dict[str, Smoothing]:
    def fit(name: str) -> Smoothing:
        return fit_smoothing(book.columns[name].names, book.restored(name), book.base, evidence.get(name))

    return dict(zip(book.columns, map_columns(fit, book.columns, book.rows), strict=True))


def _encoder(
    book: Book, settings: Settings, smoothing: Mapping[str, Smoothing], evidence: Mapping[str, ColumnEvidence]
) -> TargetEncoder:
    own = {name: book.own_names.get(name, name) for name in book.columns}
    columns = {
        own[name]: FittedColumn.of(
            cells.names, book.restored(name), smoothing[name], settings.widths.get(name, 0), evidence.get(name)
        )
        for name, cells in book.columns.items()
    }
    renamed = Evidence({own[name]: column for name, column in evidence.items()}) if evidence else None
    return TargetEncoder(evidence=renamed).with_columns(columns)
