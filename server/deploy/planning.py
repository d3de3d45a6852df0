"""Issuing the draft, with the roster and the server's address, as the plan's next version."""

from datetime import date

from fedenc.common.errors import InputError, about
from fedenc.common.protocol.plan import Plan, Settings
from fedenc.common.protocol.versions import plan_path
from fedenc.common.storage.files import write_files
from fedenc.server.deploy.folder import Consortium


def next_version(consortium: Consortium) -> Plan | None:
    """What issuing would give, or None if the latest version says the same."""
    draft, plans, cards = Settings.read(consortium.draft_path), consortium.plans(), consortium.cards()
    if len(cards) < draft.min_banks:
        raise InputError(
            f"The plan needs {draft.min_banks} banks, and {len(cards)} are enrolled. "
            f"Enrol more with `fedenc server enrol CARD`, or lower min_banks in {consortium.draft_path}."
        )
    stated, answered = "starts" in draft.model_fields_set, consortium.journal.last_answered()
    wanted = draft.period_of(draft.starts if stated else date.today())
    # A bank answers a period under one plan only: two releases of it could be subtracted.
    starts = max(wanted, draft.period_after(answered)) if answered else wanted
    keys = {**dict(draft), "banks": tuple(card.member for card in cards.values()), "server": consortium.server()}
    same = plans and all(getattr(plans[-1], key) == value for key, value in keys.items() if key != "starts")
    if same and not (stated and starts == wanted != plans[-1].starts):
        return None
    with about(str(consortium.draft_path)):
        return Plan.of({**keys, "starts": starts, "version": plans[-1].version + 1 if plans else 1})


def issue(consortium: Consortium) -> Plan | None:
    if consortium.journal.in_progress() and consortium.is_running():
        raise InputError("A run is in progress, and decides which period is still open. Issue the plan when it ends.")
    if plan := next_version(consortium):
        write_files({plan_path(consortium.path, plan.version): plan.to_toml()}, final=True)
    return plan
