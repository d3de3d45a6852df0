"""A whole federation in one call, through the same Flower apps that a deployment runs."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from numbers import Integral
from typing import Any

from fedenc.client import TargetEncoder
from fedenc.client.node.app import client_app
from fedenc.client.node.book import Book, Loans, tally_book
from fedenc.client.node.noise import NoisedBook
from fedenc.client.node.session import Node
from fedenc.client.releases.disagreement import Disagreement, disagreements
from fedenc.client.releases.joint import JointTable
from fedenc.client.releases.received import Received
from fedenc.common.errors import InputError, PrivacyNotice, about, listed
from fedenc.common.protocol.handshake import Identity
from fedenc.common.protocol.plan import MOST_BANKS, TWO_BANKS, Plan, Settings
from fedenc.common.protocol.release import Release
from fedenc.server.app import server_app
from fedenc.simulations.bank import SimulatedBank, simulated_noise
from fedenc.simulations.grid import InProcessGrid, Transmission


@dataclass(frozen=True, repr=False)
class FederatedRun:
    encoders: dict[str, TargetEncoder]
    """Each bank's joint encoder, fitted on all its rows, for new rows."""
    training: dict[str, Any]
    """Each bank's own rows, encoded without their own labels."""
    transcript: list[Transmission]
    """Everything that the server received."""
    received: dict[str, Received]
    """What each bank holds. It is private to that bank; only a simulation sees them together."""

    @property
    def release(self) -> Release:
        return next(iter(self.received.values())).release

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
    if not isinstance(seed, Integral | None):
        raise InputError(f"seed is {seed!r}. It must be a whole number or None.")
    chosen = settings_for(banks, {"columns": [columns] if isinstance(columns, str) else columns, **settings})
    if chosen.min_banks < 3:
        warnings.warn(TWO_BANKS, PrivacyNotice, stacklevel=2)
    return run_federation(check_banks(banks, target, chosen), chosen, seed, cross_fit=True)


def settings_for(banks: Mapping[str, Any], settings: Mapping[str, Any]) -> Settings:
    """The settings for these banks: as given, but two banks need not state `min_banks`."""
    if not isinstance(banks, Mapping) or not all(isinstance(name, str) and 0 < len(name) <= 200 for name in banks):
        raise InputError("banks must be a dict from each bank's name, as text of up to 200 characters, to its loans.")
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
            built[bank] = SimulatedBank(identities[bank], [plan], tally_book(loans, plan), simulated_noise(seed, bank))
    return built


def run_federation(banks: Mapping[str, Loans], settings: Settings, seed: int | None, cross_fit: bool) -> FederatedRun:
    """Without `cross_fit`, the encoders are fitted but `training` is left empty."""
    built = build_banks(banks, settings, seed)
    plan = next(iter(built.values())).approved[0]
    grid, releases = InProcessGrid({name: client_app(Node(bank)) for name, bank in built.items()}), list[Release]()
    grid.serve(server_app(plan, plan.period_of(date.today()), releases.append))

    received = {name: bank.releases[releases[0].name] for name, bank in built.items()}
    if not cross_fit:
        encoders = {bank: JointTable.of(held).encoder() for bank, held in received.items()}
        return FederatedRun(encoders, {}, grid.transcript, received)
    folds_seed = None if seed is None else seed % 2**32
    encoders = {bank: TargetEncoder(evidence=received[bank].evidence, random_state=folds_seed) for bank in banks}
    training = {bank: encoders[bank].fit_transform(loans.columns, loans.label.values) for bank, loans in banks.items()}
    return FederatedRun(encoders, training, grid.transcript, received)
