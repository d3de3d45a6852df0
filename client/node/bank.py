"""What a node needs of its bank. A deployed bank keeps it in a folder, and a simulated one in memory."""

from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from fedenc.client.node.book import Book, Labelling
from fedenc.client.node.disclosure import Contribution, Disclosure
from fedenc.client.releases.received import Received
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.keystream import Keystream
from fedenc.common.protocol.messages import Reason, Record
from fedenc.common.protocol.plan import Plan


@dataclass(frozen=True)
class Exchange:
    """One request from the server, and the bank's answer to it."""

    round: str
    period: date | None
    request: Record | None
    """None if it could not be read."""
    answer: Record | Reason
    cause: str = ""
    """Of a refusal. It stays at the bank."""


class Bank(Protocol):
    @property
    def disclosures(self) -> MutableMapping[str, Disclosure]: ...

    @property
    def contributions(self) -> MutableMapping[str, Contribution]:
        """To runs whose release has not come."""

    def plans(self) -> Sequence[Plan]:
        """The versions that the bank has approved, the oldest first."""

    def identity(self, plan: Plan) -> Identity: ...

    def book(self, plan: Plan, period: date) -> Book:
        """Its loans as they are now or, if the plan is dated, as they were known when the period began."""

    def labelling(self) -> Labelling:
        """As it is now, without reading the loans."""

    def randomness(self, book: Book, plan: Plan, period: date) -> Keystream:
        """For noise only. Keys and masks always come from the operating system."""

    def epsilon_cap(self) -> float: ...

    def holds(self, release: str) -> bool: ...

    def keep(self, received: Received) -> None:
        """Store a release for good, or raise."""

    def withdraw(self, release: str, reason: str) -> None: ...

    def record(self, exchange: Exchange) -> None:
        """Enter an exchange in the ledger, or raise. An answer leaves only after this."""
