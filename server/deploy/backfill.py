"""The past periods that have no release yet, and what answering them can cost a bank."""

from dataclasses import dataclass
from datetime import date

from fedenc.common.errors import InputError
from fedenc.common.protocol.versions import in_force
from fedenc.server.deploy.folder import Consortium


@dataclass(frozen=True)
class Backfill:
    periods: list[date]
    """The oldest first, so that each can reuse the figures of the one before."""
    most_epsilon: float


def plan_backfill(consortium: Consortium) -> Backfill:
    plans = consortium.plans()
    if not any(plan.dated for plan in plans):
        raise InputError(
            "No plan goes by dates, so a past period would get today's labels. Set label_delay_days or "
            f"bad_within_months, and starts, in {consortium.draft_path}, and run `fedenc server plan`."
        )
    due = {
        period: plan
        for plan in plans
        for period in plan.periods_until(date.today())
        if plan.dated and in_force(plans, period) is plan and not consortium.releases.standing(f"{period:%Y-%m}")
    }
    return Backfill(sorted(due), sum(plan.most_epsilon for plan in due.values()))
