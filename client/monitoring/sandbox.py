"""Two releases side by side, through one model with one cutoff."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.recent import read_recent
from fedenc.client.deploy.samples import read_sample, with_extras
from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.monitoring.alerts import FLIPPED, find_alerts
from fedenc.client.monitoring.gates import Gate, decision_gates, ranking_gates
from fedenc.client.monitoring.observed import comparable, observe_release
from fedenc.client.releases.joint import JointTable, joint_encoder
from fedenc.client.releases.stored import withdrawal
from fedenc.client.validation.downstream import SETTINGS, Downstream, Sample
from fedenc.client.validation.uplift import Uplift
from fedenc.common.errors import InputError, about, counted, listed
from fedenc.common.pages.render import render
from fedenc.common.statistics.periods import NEVER, day_of
from fedenc.common.tables.targets import read_amounts

_MODEL = next(iter(SETTINGS))
_ENOUGH_LATER = 500


def compare(bank: BankFolder, release: str | None, against: str | None, path: Path | None) -> dict[str, Any]:
    """A release, or the latest, against another or the one in service. Every figure is a plain JSON value."""
    if not (against := against or bank.in_service().live):
        raise InputError("No release is in service to compare with. Name one with --against, or promote one.")
    names, config = (bank.releases.choose(against), bank.releases.choose(release)), bank.config()
    old, new = (bank.releases[name] for name in names)
    gates, notices = list(_release_gates(bank, old, new)), list[str]()
    if all(gate.passed for gate in gates):
        gates += _model_gates(bank, old, new, path, notices)
    base = [joint.received.disclosure.book.base for joint in (old, new)]
    passed = not any(gate.passed is False for gate in gates)
    if not passed and config.scale == "rate" and abs(base[1] - base[0]) > config.thresholds.move * base[0]:
        notices.append(
            f"The base rate went from {base[0]:.2%} to {base[1]:.2%}, and every rate goes with it. A model that is "
            'fitted on log odds does not move for that: see scale = "log_odds".'
        )
    return {
        "release": names[1],
        "against": names[0],
        "passed": passed,
        "gates": [asdict(gate) for gate in gates],
        "notices": notices,
        "settings": {
            "model": _MODEL,
            **config.model_dump(include={"scale", "numeric", "segments", "decline_share"}),
            "limits": config.thresholds.model_dump(),
        },
    }


def sandbox_report(found: dict[str, Any]) -> str:
    return render("fedenc.client.monitoring", "sandbox.html", **found)


def _release_gates(bank: BankFolder, old: JointTable, new: JointTable) -> Iterator[Gate]:
    config, notice = bank.config(), withdrawal(bank.releases, new.received.release.name)
    yield Gate("standing", notice is None, notice or "it is not withdrawn")
    same, (was, now) = comparable(old, new), (joint.received.disclosure for joint in (old, new))
    lost = [name for name in was.plan.columns if name not in same]
    lost += [own for name, own in now.book.own_names.items() if was.book.own_names.get(name) != own]
    yield Gate("columns", not lost, f"{listed(lost)} differ, so callers must change" if lost else "the same")
    alerts = find_alerts(observe_release(old, new, config.scale), config.thresholds, 1)
    flipped = [alert.message for alert in alerts if alert.kind == FLIPPED]
    yield Gate("labels", not flipped, flipped[0] if flipped else "not flipped")


def _model_gates(
    bank: BankFolder, old: JointTable, new: JointTable, path: Path | None, notices: list[str]
) -> list[Gate]:
    config, plan, seen_until = bank.config(), old.received.disclosure.plan, day_of(new.received.release.as_of)
    columns, extra = with_extras(config, plan, [*config.numeric, *config.segments])
    numeric: Sequence[str] = [extra[name] for name in config.numeric]
    file, book = read_sample(bank.loans_path, config, plan, columns, numeric, notices)
    later = np.zeros(book.table.rows, bool) if file.loans.days is None else file.loans.days >= seen_until
    training = book.take(np.flatnonzero(~later))
    training.require_both_classes("The bank's loans")
    if path:
        recent = read_recent(path, config, plan, columns, notices.append)
        with about(str(path)):
            rows, days = Sample.of(recent.table, read_amounts(recent.table, numeric), recent.labels), recent.days
    elif later.sum() >= _ENOUGH_LATER:
        rows, days = book.take(np.flatnonzero(later)), np.asarray(file.loans.days)[later]
    else:
        rows, days = replace(book, labels=np.full(book.table.rows, np.nan)), None
        notices.append("The decisions are on the bank's whole book. Recent applications, as a file, are a better test.")
    if rows.table.rows < (fewest := config.thresholds.sandbox_rows):
        return [Gate("rows", False, f"there are {rows.table.rows:,}, and it takes {fewest:g} to tell")]
    if days is not None and (days != NEVER).any():
        # The new release would be credited for labels that it holds.
        rows = replace(rows, labels=np.where(days >= seen_until, rows.labels, np.nan))
        if (span := int(np.ptp(days[days != NEVER])) + 1) < config.thresholds.sandbox_days:
            notices.append(f"The rows span {counted(span, 'day')}, and {config.thresholds.sandbox_days:g} are advised.")
    elif not np.isnan(rows.labels).all():
        notices.append("The file has no dates, so it is taken on trust that the new release has not seen its labels.")

    weights = None if config.goods_kept == 1 else file.loans.sampling.weights(training.labels)
    encoder = joint_encoder(old.received.evidence).set_params(columns=plan.columns)
    model = Downstream.fit(encoder, training, config.scale, [_MODEL], weights)
    scores = {}
    for side, fitted in {"old": old.columns(), "new": new.columns()}.items():
        stored = TargetEncoder(output=config.scale).with_columns({name: fitted[name] for name in plan.columns})
        scores[side] = model.predict(rows, stored)[_MODEL].clip(1e-9, 1 - 1e-9)
    known = ~np.isnan(rows.labels)
    sides = {side: {_MODEL: values[known]} for side, values in scores.items()}
    segments = {name: rows.table.factorise(rows.table.locate([extra[name]])[0]) for name in config.segments}
    return [
        *ranking_gates(Uplift.of(sides, rows.labels[known]) if rows.has_both_classes else None, config.thresholds),
        *decision_gates(scores["old"], scores["new"], config.decline_share, segments, config.thresholds),
    ]
