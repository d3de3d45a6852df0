"""A whole federation in one call, through the same Flower apps that a deployment runs."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import date
from numbers import Integral
from typing import Any

from fedenc.client.encoders.history import Clock
from fedenc.client.node.app import client_app
from fedenc.client.node.book import Loans
from fedenc.client.node.session import Node
from fedenc.client.releases.joint import JointTable, joint_encoder
from fedenc.common.errors import InputError, PrivacyNotice, about, listed
from fedenc.common.protocol.plan import MOST_BANKS, TWO_BANKS, Settings
from fedenc.common.protocol.release import Release
from fedenc.server.app import server_app
from fedenc.simulations.bank import build_banks
from fedenc.simulations.dated import check_dated, periods_for, run_periods
from fedenc.simulations.grid import InProcessGrid
from fedenc.simulations.run import FederatedRun


def federate(
    banks: Mapping[str, Any],
    *,
    target: str,
    columns: Sequence[str],
    seed: int | None = None,
    time_column: str | None = None,
    outcome_column: str | None = None,
    date_format: str | None = None,
    **settings: Any,
) -> FederatedRun:
    """Run the private protocol over each bank's table of loans.

    `target` names a binary label. Further keywords are the plan's settings, such as `epsilon=1.0`. `seed`
    fixes the noise and the folds, so that results repeat; keys and masks are always fresh.

    With `time_column`, and `label_delay_days` or `outcome_column`, there is a release for every period, and each
    row is encoded from the latest that precedes it.
    """
    if not isinstance(seed, Integral | None):
        raise InputError(f"seed is {seed!r}. It must be a whole number or None.")
    clock = clock_for(time_column, outcome_column, date_format, settings)
    delay = {"label_delay_days": clock.delay} if clock else {}
    chosen = settings_for(banks, {"columns": [columns] if isinstance(columns, str) else columns, **settings, **delay})
    if chosen.min_banks < 3:
        warnings.warn(TWO_BANKS, PrivacyNotice, stacklevel=2)
    if clock is None:
        return run_federation(check_banks(banks, target, chosen), chosen, seed, cross_fit=True)
    dated = check_dated(banks, target, chosen, clock)
    run = run_periods(dated, chosen, clock, periods_for(dated, chosen), seed)
    run.training.update(
        {name: run.encoders[name].fit_transform(bank.table, bank.labels) for name, bank in dated.items()}
    )
    return run


def clock_for(
    time_column: str | None, outcome_column: str | None, date_format: str | None, settings: Mapping[str, Any]
) -> Clock | None:
    """None for a federation that does not go by dates."""
    delay, timed = settings.get("label_delay_days"), ("label_delay_days", "window_days", "bad_within_months")
    if time_column is None:
        if outcome_column or date_format or any(settings.get(key) is not None for key in timed):
            raise InputError("These settings go by dates, so they need a time column (time_column, --time-column).")
        return None
    if delay is None and outcome_column is None:
        raise InputError(
            "The label delay has no safe default. Give the days after which a loan's label is known "
            "(label_delay_days, --label-delay-days), or the column that says when it was (outcome_column)."
        )
    return Clock(time_column, outcome_column, 0 if delay is None else delay, date_format)


def settings_for(banks: Mapping[str, Any], settings: Mapping[str, Any]) -> Settings:
    """The settings for these banks: as given, but two banks need not state `min_banks`, nor `columns` the crosses."""
    if not isinstance(banks, Mapping) or not all(isinstance(name, str) and 0 < len(name) <= 200 for name in banks):
        raise InputError("banks must be a dict from each bank's name, as text of up to 200 characters, to its loans.")
    if len(banks) < 2:
        found = f"only one bank, {listed(banks)}" if banks else "no bank"
        raise InputError(f"There is {found}. Give at least two; for one bank's own encodings, use TargetEncoder.")
    if len(banks) > MOST_BANKS:
        raise InputError(f"There are {len(banks):,} banks, and the limit is {MOST_BANKS}. Take the largest (--banks).")
    columns, crosses = settings.get("columns"), settings.get("crosses")
    if isinstance(columns, list | tuple) and isinstance(crosses, Mapping):
        settings = {**settings, "columns": [*columns, *(name for name in crosses if name not in columns)]}
    return Settings.of({"min_banks": min(len(banks), 3), **settings})


def check_banks(banks: Mapping[str, Any], target: str, settings: Settings) -> dict[str, Loans]:
    checked = {}
    for bank, table in banks.items():
        with about(f"bank {bank!r}"):
            checked[bank] = Loans.of(table, target, settings)
    return checked


def run_federation(banks: Mapping[str, Loans], settings: Settings, seed: int | None, cross_fit: bool) -> FederatedRun:
    """Without `cross_fit`, the encoders are fitted but `training` is left empty."""
    built = build_banks(banks, settings, seed)
    plan = next(iter(built.values())).approved[0]
    grid, releases = InProcessGrid({name: client_app(Node(bank)) for name, bank in built.items()}), list[Release]()
    grid.serve(server_app(plan, plan.period_of(date.today()), releases.append))

    received = {name: bank.releases[releases[0].name] for name, bank in built.items()}
    if not cross_fit:
        encoders = {bank: JointTable.of(held).encoder() for bank, held in received.items()}
        return FederatedRun(encoders, {}, grid.transcript, received, releases)
    folds_seed = None if seed is None else seed % 2**32
    encoders = {bank: joint_encoder(received[bank].evidence, random_state=folds_seed) for bank in banks}
    training = {bank: encoders[bank].fit_transform(loans.columns, loans.label.values) for bank, loans in banks.items()}
    return FederatedRun(encoders, training, grid.transcript, received, releases)
