"""Approving a plan: the only way in which a bank agrees to answer for anything."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.node.disclosure import latest
from fedenc.common.errors import InputError, about, listed
from fedenc.common.protocol.plan import TWO_BANKS, Plan, read_period
from fedenc.common.protocol.versions import changes, plan_path, redefined
from fedenc.common.storage.files import write_files
from fedenc.common.tables.reading import read_toml


@dataclass(frozen=True)
class Review:
    plan: Plan
    earlier: Plan | None
    """The version that it follows."""
    changes: list[str]
    consequences: list[str]
    approved: bool
    """Already."""


def read_issued(path: Path) -> Plan:
    with about(str(path)):
        keys = read_toml(path)
        if "banks" not in keys or "server" not in keys:
            raise InputError(
                "this is not an issued plan. Ask the operator for the file that `fedenc server plan` wrote."
            )
        return Plan.of(keys)


def review(bank: BankFolder, path: Path) -> Review:
    """What the bank would agree to. Raises if it cannot agree."""
    plan, plans = read_issued(path), bank.plans()
    earlier = next((old for old in reversed(plans) if old.version < plan.version), None)
    approved = any(old.digest == plan.digest for old in plans)
    if not approved:
        with about(str(path)):
            _require_place(bank, plan)
            _require_future(bank, plan, plans)
    return Review(plan, earlier, changes(earlier, plan), _consequences(bank, earlier, plan), approved)


def approve(bank: BankFolder, plan: Plan) -> None:
    write_files({plan_path(bank.path, plan.version): plan.to_toml()})
    # Only a bank that has answered nothing gets here with later versions: its operator has started afresh.
    for later in (old for old in bank.plans() if old.version > plan.version):
        plan_path(bank.path, later.version).unlink()


def _require_place(bank: BankFolder, plan: Plan) -> None:
    keyring, names = bank.keyring(), [member.name for member in plan.banks]
    if keyring[0].name not in names:
        raise InputError(
            f"the roster has {listed(names)}, but not {keyring[0].name!r}. Send the operator {bank.card_path}."
        )
    if not any(keys.identity.member in plan.banks for keys in keyring):
        raise InputError(
            f"the roster has keys for {keyring[0].name!r} that are not this bank's, so someone else could answer in "
            f"its name. Have the operator enrol {bank.card_path}."
        )


def _require_future(bank: BankFolder, plan: Plan, plans: list[Plan]) -> None:
    last: date | None = max((read_period(name[-7:]) for name in bank.disclosures), default=None)
    if last and plans and plan.version <= plans[-1].version:
        raise InputError(
            f"it is version {plan.version}, but differs from what the bank approved, up to version "
            f"{plans[-1].version}. An issued plan is never edited: ask the operator for a new version."
        )
    if last and plan.period_of(plan.starts) <= last:
        raise InputError(
            f"it starts in {plan.starts:%Y-%m}, but the bank has answered for {last:%Y-%m}, and answers a period "
            f"under one plan only. Ask the operator for a version that starts in {plan.period_after(last):%Y-%m}."
        )


def _consequences(bank: BankFolder, earlier: Plan | None, plan: Plan) -> list[str]:
    lines = [f"A period spends at most epsilon {plan.epsilon * (len(plan.columns) + 1):g} on any loan's label."]
    if last := latest(bank.disclosures):
        stale = redefined(last.plan, plan)
        if stale is None or stale:
            lines.append(f"The figures of {listed(stale) if stale else 'every column'} will be drawn anew.")
    if plan.min_banks < 3:
        lines.append(TWO_BANKS)
    if earlier and earlier.server != plan.server:
        lines.append("The server's address or CA changes at once. Restart the node after approving.")
    return lines
