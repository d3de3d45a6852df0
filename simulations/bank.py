"""Banks that live in memory."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

from fedenc.client.node.bank import Exchange
from fedenc.client.node.book import Book, Labelling, Loans, tally_book
from fedenc.client.node.disclosure import Contribution, Disclosure
from fedenc.client.releases.received import Received
from fedenc.common.errors import about
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.keystream import Keystream, digest, fresh_key
from fedenc.common.protocol.plan import Plan, Settings


def simulated_noise(seed: int | None, bank: str) -> Keystream:
    return Keystream(fresh_key() if seed is None else digest("simulated noise", str(seed), bank))


@dataclass
class SimulatedBank:
    keys: Identity
    approved: list[Plan]
    books: Callable[[date], Book]
    noise: Keystream
    disclosures: dict[str, Disclosure] = field(default_factory=dict)
    contributions: dict[str, Contribution] = field(default_factory=dict)
    releases: dict[str, Received] = field(default_factory=dict)

    def plans(self) -> Sequence[Plan]:
        return self.approved

    def identity(self, plan: Plan) -> Identity:
        return self.keys

    def book(self, plan: Plan, period: date) -> Book:
        return self.books(period)

    def labelling(self) -> Labelling:
        return Labelling()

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


def from_today(settings: Settings) -> dict[str, Any]:
    """The settings, in force today, so that a plan can be tried before it starts or after it ends."""
    return {**dict(settings), "starts": min(settings.starts, date.today()), "ends": None}


def build_banks(banks: Mapping[str, Loans], settings: Settings, seed: int | None) -> dict[str, SimulatedBank]:
    """Banks with new keys, and a plan that has them all on its roster."""
    identities = {bank: Identity(bank) for bank in banks}
    plan = Plan.of({**from_today(settings), "banks": [identity.member for identity in identities.values()]})
    built = {}
    for bank, loans in banks.items():
        with about(f"bank {bank!r}"):
            first = tally_book(loans, plan, plan.starts)
        books = partial(tally_book, loans, plan) if plan.dated else lambda period, book=first: book
        built[bank] = SimulatedBank(identities[bank], [plan], books, simulated_noise(seed, bank))
    return built
