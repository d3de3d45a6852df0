"""One run of the monitor, as plain JSON values and as a page."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.deploy.recent import read_recent
from fedenc.client.monitoring.alerts import Alert, find_alerts, rate, shares
from fedenc.client.monitoring.observed import ObservedColumn, observe_release, observe_rows
from fedenc.client.releases.disagreement import disagreements
from fedenc.client.releases.stored import withdrawal
from fedenc.common.errors import InputError
from fedenc.common.pages.render import render
from fedenc.common.storage.database import now

_SHOWN = 10


def monitor(
    bank: BankFolder, path: Path | None, release: str | None, against: str | None, hours: float, sampled: bool = False
) -> dict[str, Any]:
    """A file's rows with a release or, without a file, one release with an earlier one."""
    config, notices, alerts = bank.config(), list[str](), list[Alert]()
    if path and against:
        raise InputError("--against compares two releases. With a file, name its release with --release.")
    if path:
        joint = bank.releases[reference := bank.chosen(release)]
        plan, subject = joint.received.disclosure.plan, path.name
        recent = read_recent(path, config, plan, config.own_names(plan.inputs), notices.append)
        observed = observe_rows(joint, recent.table, recent.labels, config.scale, sampled)
        notices += ["The file has no outcomes, so labels are not checked."] * int(np.isnan(recent.labels).all())
        if config.goods_kept < 1 and not sampled and not np.isnan(recent.labels).all():
            notices.append(
                "The file is taken to have all its good loans. If it is sampled like the book, add --sampled."
            )
        if not recent.table.rows:
            alerts.append(Alert("no rows", None, f"{subject} has no rows. Check that the feed is running."))
    else:
        joint = bank.releases[subject := bank.releases.choose(release)]
        reference = bank.releases.choose(against) if against else _before(bank, subject)
        observed = observe_release(bank.releases[reference], joint, config.scale)
        if apart := len(joint.smoothing) - len(observed.columns):
            notices.append(f"{apart} of its columns are new or redefined, and are not compared.")
    alerts += find_alerts(observed, config.thresholds, hours)
    state = bank.in_service()
    used = dict.fromkeys(filter(None, (state.live, state.candidate, joint.received.release.name)))
    alerts += [Alert("withdrawn", None, notice) for name in used if (notice := withdrawal(bank.releases, name))]
    return {
        "bank": bank.keyring()[0].name,
        "time": now(),
        "subject": subject,
        "reference": reference,
        "in_service": state.live,
        "scale": config.scale,
        "default_rate": {"before": _plain(rate(observed.loans_before)[0]), "now": _plain(rate(observed.loans)[0])},
        "alerts": [asdict(alert) for alert in alerts],
        "notices": [*notices, *map(str, disagreements(joint.received))],
        "columns": {name: _summary(column) for name, column in observed.columns.items()},
        "limits": config.thresholds.model_dump(),
    }


def dashboard(found: dict[str, Any]) -> str:
    return render("fedenc.client.monitoring", "dashboard.html", **found)


def _before(bank: BankFolder, release: str) -> str:
    if (live := bank.in_service().live) and live != release:
        return live
    if not (earlier := [name for name in bank.releases.standing() if name[:7] < release[:7]]):
        raise InputError(f"There is no release before {release} to compare it with. Give a file of recent rows.")
    return earlier[-1]


def _summary(column: ObservedColumn) -> dict[str, Any]:
    figures = {
        "share_before": rate(shares(column.rows_before)),
        "share": rate(shares(column.rows)),
        "rate_before": rate(column.rates_before),
        "rate": rate(column.rates),
    }

    def listing(rank: Any) -> list[dict[str, Any]]:
        first = [i for i in np.argsort(-rank, kind="stable")[:_SHOWN].tolist() if rank[i] > 0]
        return [{"category": column.names[i].as_py(), **{k: _plain(v[i]) for k, v in figures.items()}} for i in first]

    return {
        "rows": round(column.rows.sum()),
        "psi": _plain(column.shift.psi),
        "ks_p": _plain(column.shift.chance),
        "missing": {"before": _plain(figures["share_before"][0]), "now": _plain(figures["share"][0])},
        "new_categories": int(((column.rows_before == 0) & (column.rows > 0)).sum()),
        "bins": {"before": column.shift.before.round(6).tolist(), "now": column.shift.after.round(6).tolist()},
        "largest": listing(np.fmax(figures["share_before"], figures["share"])),
        "riskiest": listing(figures["rate_before"] * (column.rows_before > 0)),
    }


def _plain(number: float) -> float | None:
    return None if np.isnan(number) else round(float(number), 6)
