"""Approving a plan: the only way in which a bank agrees to answer for anything."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.node.disclosure import latest
from fedenc.common.errors import InputError, about, listed
from fedenc.common.protocol.plan import TWO_BANKS, Plan, read_period
from fedenc.common.protocol.versions import changes, in_force, plan_path, redefined
from fedenc.common.storage.files import write_files
from fedenc.common.tables.opening import read_toml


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
    displaced = _displaced(bank.plans(), plan)
    write_files({plan_path(bank.path, plan.version): plan.to_toml()})
    for version in displaced[1:]:
        plan_path(bank.path, version).unlink()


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
    periods = [read_period(name[-7:]) for name in bank.disclosures]
    if periods and _displaced(plans, plan):
        raise InputError(
            f"it differs from the version {plan.version} that the bank approved. An issued plan is never edited: "
            "ask the operator for a new version."
        )
    together = sorted([*plans, plan], key=lambda version: version.version)
    if last := max((day for day in periods if in_force(together, day) is not in_force(plans, day)), default=None):
        raise InputError(
            f"it starts in {plan.starts:%Y-%m}, but the bank has answered for {last:%Y-%m}, and answers a period "
            f"under one plan only. Ask the operator for a version that starts in {plan.period_after(last):%Y-%m}."
        )


def _displaced(plans: list[Plan], plan: Plan) -> list[int]:
    """The versions that go if the operator has started afresh, and so used a number twice."""
    reused = any(old.version == plan.version and old.digest != plan.digest for old in plans)
    return [old.version for old in plans if reused and old.version >= plan.version]


def _consequences(bank: BankFolder, earlier: Plan | None, plan: Plan) -> list[str]:
    lines = [f"A period spends at most epsilon {plan.most_epsilon:g} on any loan's label."]
    if (begun := len(plan.periods_until(date.today()))) > 1:
        lines.append(
            f"{begun} of its periods have begun, and can be run at once: {begun * plan.most_epsilon:g} at most."
        )
    if last := latest(bank.disclosures):
        stale = redefined(last.plan, plan)
        if stale is None or stale:
            lines.append(f"The figures of {listed(stale) if stale else 'every column'} will be drawn anew.")
    if displaced := _displaced(bank.plans(), plan):
        lines.append(f"It replaces version {listed(displaced)}, which the bank approved and has not answered under.")
    if plan.min_banks < 3:
        lines.append(TWO_BANKS)
    if earlier and earlier.server != plan.server:
        lines.append("The server's address or CA changes at once. Restart the node after approving.")
    return lines
