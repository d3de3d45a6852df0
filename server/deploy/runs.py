"""Asking the running server for a run, and following it to its end."""

import time
from collections.abc import Callable
from datetime import date

from fedenc.common.errors import FederationError, InputError, listed
from fedenc.common.protocol.plan import Plan, read_period
from fedenc.common.protocol.versions import in_force
from fedenc.server.deploy.folder import Consortium
from fedenc.server.deploy.journal import Run

_POLL_SECONDS = 0.05


def run_period(
    consortium: Consortium,
    period_text: str | None = None,
    timeout: float = 600,
    wait: float = 60,
    on_progress: Callable[[Run], None] = lambda run: None,
    start_seconds: float = 10,
) -> Run:
    """The finished run, which has a `release` or a `message` that says why not. Interrupting it cancels the run.

    `start_seconds` is how long a server that was started a moment ago may take to appear.
    """
    plan, period = _plan_for(consortium, read_period(period_text) if period_text else date.today())
    deadline = time.monotonic() + min(wait, start_seconds)
    while not consortium.is_running():
        if time.monotonic() > deadline:
            raise FederationError(f"The server of {consortium.path} is not running. Run `fedenc server start`.")
        time.sleep(_POLL_SECONDS)
    journal = consortium.journal
    number = journal.request(period, plan.version, timeout, wait)
    try:
        while not (run := journal.run(number)).finished:
            on_progress(run)
            if not consortium.is_running():
                close_abandoned(consortium)
            time.sleep(_POLL_SECONDS)
    except BaseException:
        journal.cancel(number)
        raise
    on_progress(run)
    return run


def close_abandoned(consortium: Consortium) -> None:
    """Close the run that a server was in when it stopped."""
    if run := consortium.journal.in_progress():
        when = f"in the {run.round} round" if run.round else "before the run began"
        close(consortium, run, f"The server stopped {when}. Its log may say why.")


def close(consortium: Consortium, run: Run, failure: str | None) -> None:
    """A run has a release if one is stored, whatever went wrong after that."""
    release = next(iter(consortium.releases.standing(f"{run.period:%Y-%m}")), None)
    consortium.journal.finish(run.number, release, failure or "")


def _plan_for(consortium: Consortium, day: date) -> tuple[Plan, date]:
    plans = consortium.plans()
    if not plans:
        raise InputError("No plan is issued yet. Enrol the banks, and run `fedenc server plan`.")
    if (plan := in_force(plans, day)) is None:
        first = f"The latest starts in {plans[-1].starts:%Y-%m}"
        ends = f" and ends in {plans[-1].ends:%Y-%m}" if plans[-1].ends else ""
        raise InputError(f"No plan is in force for {day:%Y-%m}. {first}{ends}. Name another --period, or issue a plan.")
    if (period := plan.period_of(day)) > date.today():
        raise InputError(f"The period {period:%Y-%m} has not begun. Run it from {period}.")
    enrolled = consortium.cards()
    removed = [bank.name for bank in plan.banks if bank.name not in enrolled]
    if removed and not consortium.releases.standing(f"{period:%Y-%m}"):
        issued = all(bank.name in enrolled for bank in plans[-1].banks)
        remedy = f"The next starts in {plans[-1].starts:%Y-%m}" if issued else "Issue one with `fedenc server plan`"
        raise InputError(f"The plan in force for {period:%Y-%m} needs {listed(removed)}, which was removed. {remedy}.")
    return plan, period
