"""`fedenc server`: runs and releases."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import SERVER_DIR, AsJson, Period, ReleaseName, ServerDir, option, plain_errors, say, tell
from fedenc.cli.display import print_records
from fedenc.common.errors import FederationError, counted, listed

if TYPE_CHECKING:
    from collections.abc import Callable

    from fedenc.server.deploy.journal import Run

Timeout = Annotated[float, option("SECONDS", "For each round.", min=1, max=40_000)]
Wait = Annotated[float, option("SECONDS", "For the banks to connect.", min=0, max=86_400)]


def run(
    period: Period = None,
    timeout: Timeout = 600,
    wait: Wait = 60,
    folder: ServerDir = SERVER_DIR,
) -> None:
    """Make a period's release, and print its name. Exits with 0 if the period has one, and 1 if not."""
    from fedenc.server.deploy.folder import Consortium
    from fedenc.server.deploy.releases import owed
    from fedenc.server.deploy.runs import run_period
    from fedenc.server.deploy.status import notices

    with plain_errors(), c.interruptible():
        consortium = Consortium(folder)
        before, ended = set(consortium.releases), run_period(consortium, period, timeout, wait, _progress())
        for notice in notices(consortium):
            tell(f"Notice: {notice}")
        if not ended.release:
            raise FederationError(
                f"{ended.message} Nothing was released for {ended.period:%Y-%m}; it can be run again."
            )
        if ended.message:
            tell(f"Warning: {ended.message}")
        missing = [delivery.bank for delivery in owed(consortium) if delivery.release == ended.release]
    state = "was released already" if ended.release in before else "is released"
    held = f"Bank {listed(missing)} will get it when it is back." if missing else "Every bank has it."
    tell(f"{ended.period:%Y-%m} {state}. {held}")
    say(ended.release)


def backfill(yes: c.Yes = False, timeout: Timeout = 600, wait: Wait = 60, folder: ServerDir = SERVER_DIR) -> None:
    """Make a release for each of the plan's past periods that has none, after showing the privacy cost."""
    from fedenc.server.deploy.backfill import plan_backfill
    from fedenc.server.deploy.folder import Consortium

    with plain_errors():
        due = plan_backfill(Consortium(folder))
    if not due.periods:
        return tell("Every period that has begun has a release.")
    tell(
        f"{counted(len(due.periods), 'period has', 'periods have')} no release, from {due.periods[0]:%Y-%m} to "
        f"{due.periods[-1]:%Y-%m}. Together they spend at most epsilon {due.most_epsilon:g} on any loan's label, "
        "and less where a bank's categories have barely changed."
    )
    if not yes:
        typer.confirm("Run them?", abort=True, err=True)
    for period in due.periods:
        run(f"{period:%Y-%m}", timeout, wait, folder)
    return None


def status(as_json: AsJson = False, folder: ServerDir = SERVER_DIR) -> None:
    """Show the server, the plans, who is connected, and the last run."""
    from fedenc.server.deploy.folder import Consortium
    from fedenc.server.deploy.status import consortium_status

    with plain_errors():
        state = consortium_status(Consortium(folder))
    if as_json:
        return c.print_json(state)
    running = "running" if state["running"] else "not running"
    say(f"The server at {state['address']} is {running}. Its certificate expires on {state['certificate_expires']}.")
    say(f"Latest release: {state['latest_release'] or 'none'}.")
    if last := state["last_run"]:
        outcome = f"ended with {last['release'] or 'no release'}" if last["finished"] else "is in progress"
        say(f"Run {last['number']}, for {last['period']}, {outcome}. {last['message'] or ''}".rstrip())
    say()
    print_records(state["plans"], ["version", "starts", "in_force", "fingerprint"], "No plan is issued.")
    say()
    print_records(state["banks"], ["bank", "connected", "keys", "owed"], "No bank is enrolled.")
    for notice in state["notices"]:
        tell(f"Notice: {notice}")
    return None


def monitor(out: c.PageFile = None, as_json: AsJson = False, folder: ServerDir = SERVER_DIR) -> None:
    """Show how often the banks agree or conflict, by column, over the releases."""
    from fedenc.server.deploy.agreement import agreement, agreement_page
    from fedenc.server.deploy.folder import Consortium

    with plain_errors():
        records = agreement(Consortium(folder))
        if out:
            c.save_page(agreement_page(records), out)
    if as_json:
        c.print_json(records)
    else:
        print_records(records, list(records[0]) if records else [], "There is no release yet.")


def log(as_json: AsJson = False, folder: ServerDir = SERVER_DIR) -> None:
    """List every run, and how it ended."""
    from fedenc.server.deploy.folder import Consortium
    from fedenc.server.deploy.status import run_log

    with plain_errors():
        runs = run_log(Consortium(folder))
    if as_json:
        c.print_json(runs)
    else:
        print_records(runs, list(runs[0]) if runs else [], "There has been no run.")


def list_(as_json: AsJson = False, folder: ServerDir = SERVER_DIR) -> None:
    """List the releases."""
    from fedenc.server.deploy.folder import Consortium
    from fedenc.server.deploy.releases import list_releases

    with plain_errors():
        releases = list_releases(Consortium(folder))
    if as_json:
        c.print_json(releases)
    else:
        keys = ["release", "as_of", "plan", "categories", "not_yet_at", "withdrawn"]
        print_records(releases, keys, "There is no release yet.")


def export(out: c.TableFile, release: ReleaseName = None, folder: ServerDir = SERVER_DIR) -> None:
    """Write a release as a table. Only public columns have names."""
    from fedenc.common.tables.writing import as_arrow
    from fedenc.server.deploy.folder import Consortium
    from fedenc.server.deploy.releases import release_table

    with plain_errors():
        name, table = release_table(Consortium(folder), release)
        c.save_table(as_arrow(table), out, [], folder)
    tell(f"Wrote {counted(len(table), 'row')} to {out}, from release {name}.")


def withdraw(
    release: Annotated[str, typer.Argument(help="A release, or its period.")],
    reason: Annotated[str, option("TEXT", "Why. The banks will read it.")],
    folder: ServerDir = SERVER_DIR,
) -> None:
    """Tell the banks not to use a release. Models that name it keep scoring, with a warning."""
    from fedenc.server.deploy import releases
    from fedenc.server.deploy.folder import Consortium

    with plain_errors():
        name, gone = releases.withdraw(Consortium(folder), release, reason)
    say(f"Withdrew {name}. Each enrolled bank is told as soon as it is connected.")
    if gone:
        tell(f"Notice: {listed(gone)} has it too, and has left the consortium. Tell it yourself.")


def _progress() -> "Callable[[Run], None]":
    """A line for each round, and one more if a round is slow. Lines suit a terminal and a scheduler's log alike."""
    import time

    from fedenc.common.protocol.messages import ROUNDS

    rounds, shown, due = ["", *(kind.round for kind in ROUNDS)], 0, time.monotonic() + 2

    def show(run: "Run") -> None:
        nonlocal shown, due
        while shown < rounds.index(run.round):
            shown, due = shown + 1, time.monotonic() + 10
            tell(f"Round {shown} of {len(ROUNDS)}: {rounds[shown]}.")
        if run.waiting and time.monotonic() > due:
            due = time.monotonic() + 30
            tell(f"Waiting for {listed(run.waiting)}.")

    return show
