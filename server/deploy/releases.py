"""The operator's releases: listing, exporting and withdrawing them, and which banks have yet to hear."""

from dataclasses import astuple, dataclass
from typing import Any

import pandas as pd

from fedenc.common.errors import InputError
from fedenc.common.protocol.messages import MOST_REASON, PublishRequest, WithdrawRequest
from fedenc.common.protocol.plan import read_period
from fedenc.common.protocol.versions import in_force
from fedenc.common.tables.frames import stacked
from fedenc.server.deploy.folder import Consortium


@dataclass(frozen=True)
class Delivery:
    bank: str
    release: str
    request: str
    """`publish` or `withdraw`."""


def owed(consortium: Consortium) -> list[Delivery]:
    """What enrolled banks have sent no receipt for. Withdrawals are first, since they make room for a release."""
    plans, receipts, enrolled = consortium.plans(), consortium.journal.receipts(), consortium.cards()
    due = [(name, WithdrawRequest.round) for name in consortium.releases.withdrawn()]
    due += [(name, PublishRequest.round) for name in consortium.releases.standing()]
    deliveries = [
        Delivery(bank.name, name, request)
        for name, request in due
        if (plan := in_force(plans, read_period(name[:7])))
        for bank in plan.banks
    ]
    return [delivery for delivery in deliveries if delivery.bank in enrolled and astuple(delivery) not in receipts]


def list_releases(consortium: Consortium) -> list[dict[str, Any]]:
    versions = {plan.digest: plan.version for plan in consortium.plans()}
    withdrawn, pending = consortium.releases.withdrawn(), owed(consortium)
    return [
        {
            **release.summary(versions.get(release.plan), withdrawn),
            "not_yet_at": [delivery.bank for delivery in pending if delivery.release == name],
        }
        for name, release in consortium.releases.items()
    ]


def release_table(consortium: Consortium, wanted: str | None) -> tuple[str, pd.DataFrame]:
    name = consortium.releases.choose(wanted)
    tables = {column: released.table() for column, released in consortium.releases[name].columns.items()}
    table = stacked(tables).astype({"name": "string"})
    # A spreadsheet would round a 64-bit number.
    return name, table.assign(token=table["token"].map("t{:016x}".format).astype("string"), release=name)


def withdraw(consortium: Consortium, wanted: str, reason: str) -> tuple[str, list[str]]:
    """The release's name, and the banks that have left since, which the server cannot tell."""
    name = consortium.releases.choose(wanted)
    if not 0 < len(reason.strip()) <= len(reason) <= MOST_REASON or not reason.isprintable():
        raise InputError(f"--reason must be one line of 1 to {MOST_REASON} characters. The banks will read it.")
    if name in consortium.releases.withdrawn():
        raise InputError(f"Release {name} is withdrawn already. `fedenc server list` shows why.")
    plan, enrolled = in_force(consortium.plans(), read_period(name[:7])), consortium.cards()
    consortium.releases.withdraw(name, reason)
    return name, [bank.name for bank in (plan.banks if plan else ()) if bank.name not in enrolled]
