"""What a simulated federation leaves."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fedenc.client import TargetEncoder
from fedenc.client.node.book import Book
from fedenc.client.node.noise import NoisedBook
from fedenc.client.releases.disagreement import Disagreement, disagreements
from fedenc.client.releases.received import Received
from fedenc.common.protocol.plan import Plan
from fedenc.common.protocol.release import Release
from fedenc.common.storage.files import file_stem
from fedenc.common.tables.writing import csv_text
from fedenc.simulations.grid import Transmission


@dataclass(frozen=True, repr=False)
class FederatedRun:
    encoders: dict[str, TargetEncoder]
    """Each bank's joint encoder, fitted on all its rows, for new rows."""
    training: dict[str, Any]
    """Each bank's own rows, encoded without their own labels or, if dated, any later ones."""
    transcript: list[Transmission]
    """Everything that the server received."""
    received: dict[str, Received]
    """What each bank holds. It is private to that bank; only a simulation sees them together."""
    releases: list[Release]
    """One for each period, the oldest first. The other attributes are about the last."""
    history: dict[str, list[Received]] = field(default_factory=dict)
    """If the loans are dated, what each bank received in each period."""

    @property
    def release(self) -> Release:
        return self.releases[-1]

    @property
    def plan(self) -> Plan:
        return next(iter(self.received.values())).disclosure.plan

    @property
    def books(self) -> dict[str, Book]:
        return {bank: received.disclosure.book for bank, received in self.received.items()}

    @property
    def noised(self) -> dict[str, NoisedBook]:
        return {bank: received.disclosure.noised for bank, received in self.received.items()}

    @cached_property
    def warnings(self) -> dict[str, list[Disagreement]]:
        """Where each bank's rows contradict the others'."""
        return {bank: disagreements(received) for bank, received in self.received.items()}

    def tables(self) -> dict[str, str]:
        """Each bank's table as CSV, by a file name that is safe and distinct on any system."""
        files: dict[str, str] = {}
        for bank, encoder in self.encoders.items():
            stem = file_stem(bank)
            while f"{stem}.encodings.csv" in files:
                stem += f"-{len(files) + 1}"
            files[f"{stem}.encodings.csv"] = csv_text(encoder.table())
        return files

    def __repr__(self) -> str:
        released = {name: len(column.token) for name, column in self.release.columns.items()}
        return f"FederatedRun(banks={list(self.encoders)}, released={released})"
