"""A bank that lives in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from fedenc.client.node.bank import Exchange
from fedenc.client.node.book import Book, Labelling
from fedenc.client.node.disclosure import Contribution, Disclosure
from fedenc.client.releases.received import Received
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.keystream import Keystream, digest, fresh_key
from fedenc.common.protocol.plan import Plan


def simulated_noise(seed: int | None, bank: str) -> Keystream:
    return Keystream(fresh_key() if seed is None else digest("simulated noise", str(seed), bank))


@dataclass
class SimulatedBank:
    keys: Identity
    approved: list[Plan]
    loans: Book
    noise: Keystream
    disclosures: dict[str, Disclosure] = field(default_factory=dict)
    contributions: dict[str, Contribution] = field(default_factory=dict)
    releases: dict[str, Received] = field(default_factory=dict)

    def plans(self) -> Sequence[Plan]:
        return self.approved

    def identity(self, plan: Plan) -> Identity:
        return self.keys

    def book(self, plan: Plan) -> Book:
        return self.loans

    def labelling(self) -> Labelling:
        return self.loans.labelling

    def randomness(self, book: Book, plan: Plan, period: date) -> Keystream:
        return self.noise

    def epsilon_cap(self) -> float:
        return math.inf

    def holds(self, release: str) -> bool:
        return release in self.releases

    def keep(self, received: Received) -> None:
        self.releases[received.release.name] = received

    def withdraw(self, release: str, reason: str) -> None:
        del self.releases[release]

    def record(self, exchange: Exchange) -> None:
        """The grid's transcript is a simulation's ledger."""
