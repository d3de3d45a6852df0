"""A whole federation in one call, through the same Flower apps that a deployment runs."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from fedenc.client import TargetEncoder
from fedenc.client.node.app import client_app
from fedenc.client.node.book import Loans, tally_book
from fedenc.client.node.session import Node
from fedenc.client.releases.disagreement import Disagreement, disagreements
from fedenc.client.releases.received import Received
from fedenc.common.errors import InputError, PrivacyNotice, about, listed
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.keystream import Keystream, digest, fresh_key
from fedenc.common.protocol.plan import MOST_BANKS, Plan, Settings
from fedenc.common.protocol.release import Release
from fedenc.server.app import server_app
from fedenc.simulations.grid import InProcessGrid, Transmission

TWO_BANKS = (
    "With min_banks = 2, two banks that alone hold a category can each work out the other's noised figures "
    "from the release. In a deployment every bank must agree to that; three or more banks are safer."
)


@dataclass(frozen=True, repr=False)
class FederatedRun:
    plan: Plan
    release: Release
    encoders: dict[str, TargetEncoder]
    """Each bank's joint encoder, fitted on all its rows, for new rows."""
    training: dict[str, Any]
    """Each bank's own rows, encoded without their own labels."""
    warnings: dict[str, list[Disagreement]]
    """Where each bank's rows contradict the others'."""
    transcript: list[Transmission]
    """Everything that the server received."""
    nodes: dict[str, Node] = field(compare=False)
    """Each bank's private state, which only a simulation can see together."""

    @property
    def received(self) -> dict[str, Received]:
        """The release as each bank holds it."""
        return {bank: node.received[self.release.period] for bank, node in self.nodes.items()}

    def __repr__(self) -> str:
        released = {name: len(column.token) for name, column in self.release.columns.items()}
        return f"FederatedRun(banks={list(self.encoders)}, released={released})"


def federate(
    banks: Mapping[str, Any], *, target: str, columns: Sequence[str], seed: int | None = None, **settings: Any
) -> FederatedRun:
    """Run the private protocol over each bank's table of loans.

    `target` names a binary label. Further keywords are the plan's settings, such as `epsilon=1.0`. `seed`
    fixes the noise and the folds, so that results repeat; keys and masks are always fresh.
    """
    chosen = settings_for(banks, {"columns": [columns] if isinstance(columns, str) else columns, **settings})
    if chosen.min_banks < 3:
        warnings.warn(TWO_BANKS, PrivacyNotice, stacklevel=2)
    return run_federation(check_banks(banks, target, chosen), chosen, seed)


def settings_for(banks: Mapping[str, Any], settings: Mapping[str, Any]) -> Settings:
    """The settings for these banks: as given, but two banks need not state `min_banks`."""
    if not isinstance(banks, Mapping) or not all(isinstance(name, str) and name for name in banks):
        raise InputError("banks must be a dict from each bank's name, as text, to its table of loans.")
    if len(banks) < 2:
        found = f"only one bank, {listed(banks)}" if banks else "no bank"
        raise InputError(f"There is {found}. Give at least two; for one bank's own encodings, use TargetEncoder.")
    if len(banks) > MOST_BANKS:
        raise InputError(f"There are {len(banks):,} banks, and the limit is {MOST_BANKS}. Take the largest (--banks).")
    return Settings.of({"min_banks": min(len(banks), 3), **settings})


def check_banks(banks: Mapping[str, Any], target: str, settings: Settings) -> dict[str, Loans]:
    checked = {}
    for bank, table in banks.items():
        with about(f"bank {bank!r}"):
            checked[bank] = Loans.of(table, target, settings)
    return checked


def build_nodes(banks: Mapping[str, Loans], settings: Settings, seed: int | None) -> dict[str, Node]:
    """A node for each bank, with new keys and a plan that has them all on its roster."""
    identities = {bank: Identity(bank) for bank in banks}
    plan = Plan.of({**dict(settings), "banks": [identity.member for identity in identities.values()]})
    nodes = {}
    for bank, loans in banks.items():
        with about(f"bank {bank!r}"):
            book = tally_book(loans, plan)
        noise_key = fresh_key() if seed is None else digest("simulated noise", str(seed), bank)
        nodes[bank] = Node(identities[bank], plan, book, Keystream(noise_key))
    return nodes


def run_federation(banks: Mapping[str, Loans], settings: Settings, seed: int | None) -> FederatedRun:
    nodes = build_nodes(banks, settings, seed)
    plan = next(iter(nodes.values())).plan
    period = plan.period_of(max(date.today(), plan.starts))
    grid, releases = InProcessGrid({bank: client_app(node) for bank, node in nodes.items()}), list[Release]()
    grid.serve(server_app(plan, period, releases.append))

    encoders, training, warned = {}, {}, {}
    for bank, node in nodes.items():
        evidence = node.received[period].evidence
        encoders[bank] = TargetEncoder(evidence=evidence, random_state=None if seed is None else seed % 2**32)
        training[bank] = encoders[bank].fit_transform(banks[bank].columns, banks[bank].label.values)
        warned[bank] = disagreements(node.book, node.received[period])
    return FederatedRun(plan, releases[0], encoders, training, warned, grid.transcript, nodes)
