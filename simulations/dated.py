"""A federation in time: a release for each period, and encoders that use only those that precede a row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from fedenc.client import TargetEncoder
from fedenc.client.encoders.evidence import DatedEvidence
from fedenc.client.encoders.history import Clock
from fedenc.client.node.app import client_app
from fedenc.client.node.book import Loans
from fedenc.client.node.session import Node
from fedenc.client.releases.joint import planned_encoder
from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError, about
from fedenc.common.protocol.plan import Settings
from fedenc.common.protocol.release import Release
from fedenc.common.statistics.periods import NEVER, date_of, day_of
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.targets import read_open_target, require_apart
from fedenc.server.app import server_app
from fedenc.simulations.bank import build_banks
from fedenc.simulations.grid import InProcessGrid
from fedenc.simulations.run import FederatedRun


@dataclass(frozen=True)
class DatedLoans:
    table: Frame
    """The plan's columns, and then the date columns."""
    labels: Floats
    """NaN where the outcome is open."""
    loans: Loans

    @classmethod
    def of(cls, table: Any, target: str, settings: Settings, clock: Clock) -> "DatedLoans":
        frame, dates = Frame(table), [name for name in (clock.time_column, clock.outcome_column) if name]
        if not frame.rows:
            raise InputError("it has no rows. Give it loans, or leave it out.")
        require_apart(target, settings.inputs)
        if both := set(dates) & {target, *settings.inputs}:
            raise InputError(f"column {both.pop()!r} holds the dates, so it cannot be the target or be encoded too.")
        position = frame.locate([*settings.inputs, *dates, target])[-1]
        with about(f"column {target!r}"):
            labels = read_open_target(frame.column(position))
        days, known = clock.read(frame, labels)
        if (known == NEVER).all():
            raise InputError("it has no loan whose outcome is known. Leave it out.")
        kept = frame.only([*settings.inputs, *dates])
        return cls(kept, labels, Loans(kept, Target.of(np.nan_to_num(labels), binary=True), days=days, known=known))


def check_dated(banks: Mapping[str, Any], target: str, settings: Settings, clock: Clock) -> dict[str, DatedLoans]:
    if settings.bad_within_months:
        raise InputError(
            "A simulation takes labels as given. Make them with bad_within, and give their outcome column."
        )
    checked = {}
    for bank, table in banks.items():
        with about(f"bank {bank!r}"):
            checked[bank] = DatedLoans.of(table, target, settings, clock)
    return checked


def periods_for(banks: Mapping[str, DatedLoans], settings: Settings, until: date | None = None) -> list[date]:
    """From the first in which a label is known to the first in which all are, within the plan and the past."""
    known = np.concatenate([bank.loans.known for bank in banks.values()])
    first, last = (settings.period_after(date_of(day)) for day in (known.min(), known[known != NEVER].max()))
    starts = max(first, settings.starts) if "starts" in settings.model_fields_set else first
    periods = settings.model_copy(update={"starts": starts}).periods_until(min(last, until or last, date.today()))
    if not periods:
        raise InputError(
            f"The first label is known on {date_of(known.min())}, so no period has one to go by. "
            "Give older loans or a shorter label delay, and check the plan's starts and ends."
        )
    return periods


def dated_encoder(settings: Settings, clock: Clock, evidence: DatedEvidence | None = None) -> TargetEncoder:
    encoder = planned_encoder(settings)
    encoder.set_params(
        time_column=clock.time_column,
        outcome_column=clock.outcome_column,
        label_delay_days=clock.delay,
        date_format=clock.date_format,
        window_days=settings.window_days,
        refresh=settings.calendar,
        evidence=evidence,
    )
    return encoder


def run_periods(
    banks: Mapping[str, DatedLoans],
    settings: Settings,
    clock: Clock,
    periods: list[date],
    seed: int | None,
    on_period: Callable[[], None] = lambda: None,
) -> FederatedRun:
    """The encoders are not fitted yet."""
    starting = settings.model_copy(update={"starts": periods[0]})
    built = build_banks({name: bank.loans for name, bank in banks.items()}, starting, seed)
    plan, releases = next(iter(built.values())).approved[0], list[Release]()
    grid = InProcessGrid({name: client_app(Node(bank)) for name, bank in built.items()})
    for period in periods:
        grid.serve(server_app(plan, period, releases.append))
        on_period()
    encoders = {}
    for name, bank in built.items():
        evidence = {day_of(release.as_of): bank.releases[release.name].evidence for release in releases}
        encoders[name] = dated_encoder(settings, clock, DatedEvidence(evidence))
    history = {name: list(bank.releases.values()) for name, bank in built.items()}
    received = {name: held[-1] for name, held in history.items()}
    return FederatedRun(encoders, {}, grid.transcript, received, releases, history)
