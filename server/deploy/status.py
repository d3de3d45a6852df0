"""How a consortium stands."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, date, datetime
from typing import Any

from fedenc.common.errors import InputError
from fedenc.common.protocol.plan import fingerprint
from fedenc.common.protocol.versions import in_force
from fedenc.server.deploy.certificates import expiry
from fedenc.server.deploy.folder import Consortium
from fedenc.server.deploy.planning import next_version
from fedenc.server.deploy.releases import owed
from fedenc.server.deploy.runs import close_abandoned

_RENEW_DAYS = 30


def consortium_status(consortium: Consortium) -> dict[str, Any]:
    running, plans, standing = consortium.is_running(), consortium.plans(), consortium.releases.standing()
    connected, pending = consortium.journal.connected() if running else set(), owed(consortium)
    current, runs = in_force(plans, date.today()), run_log(consortium)
    return {
        "running": running,
        "address": consortium.config().address,
        "certificate_expires": f"{expiry(consortium.certificate_path):%Y-%m-%d}",
        "plans": [
            {
                "version": plan.version,
                "starts": f"{plan.starts:%Y-%m}",
                "in_force": plan is current,
                "fingerprint": fingerprint(plan.digest),
            }
            for plan in plans
        ],
        "banks": [
            {
                "bank": name,
                "connected": name in connected,
                "keys": card.fingerprint,
                "owed": [delivery.release for delivery in pending if delivery.bank == name],
            }
            for name, card in consortium.cards().items()
        ],
        "latest_release": standing[-1] if standing else None,
        "last_run": runs[-1] if runs else None,
        "notices": list(notices(consortium)),
    }


def run_log(consortium: Consortium) -> list[dict[str, Any]]:
    if not consortium.is_running():
        close_abandoned(consortium)
    shown = ("number", "period", "plan", "started", "finished", "round", "release", "message")
    entries = ({**asdict(run), "period": f"{run.period:%Y-%m}"} for run in consortium.journal.runs())
    return [{key: entry[key] for key in shown} for entry in entries]


def notices(consortium: Consortium) -> Iterator[str]:
    """What the operator should see to soon."""
    if ((ends := expiry(consortium.certificate_path)) - datetime.now(UTC)).days < _RENEW_DAYS:
        yield f"The certificate is valid until {ends:%Y-%m-%d}. Renew it with `fedenc server certify`, and restart."
    try:
        if next_version(consortium):
            yield "The draft, the roster or the server has changes that are in no plan. Run `fedenc server plan`."
    except InputError as error:
        yield str(error)
