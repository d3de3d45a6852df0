"""`fedenc client`: watching a release, and changing the one in service."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import BANK_DIR, AsJson, BankDir, option, plain_errors, say, tell
from fedenc.cli.display import print_records
from fedenc.common.errors import InputError, counted

ATTENTION = 3
"""The exit status for an alert or a failed gate."""

Rows = Annotated[Path | None, typer.Argument(help="Recent applications or loans, with or without outcomes.")]
Against = Annotated[str | None, option("NAME", "The earlier release.  [default: the one in service]")]


def monitor(
    file: Rows = None,
    release: Annotated[str | None, option("NAME", "[default: the latest; with a file, the one in service]")] = None,
    against: Against = None,
    hours: Annotated[float, option("N", "The time that the rows cover, for the limit on new categories.", min=0)] = 1,
    sampled: Annotated[bool, typer.Option("--sampled", help="The file has only goods_kept of its good loans.")] = False,
    out: Annotated[Path | None, option("FILE", "An .html dashboard, or the alerts as a table such as .csv.")] = None,
    webhook: Annotated[
        str | None, option("URL", "For any alerts.  [default: the config's]", envvar="FEDENC_WEBHOOK")
    ] = None,
    as_json: AsJson = False,
    folder: BankDir = BANK_DIR,
) -> None:
    """Compare recent rows with a release, or two releases. The exit status is 3 if there is an alert."""
    import pyarrow as pa

    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.monitoring import watching
    from fedenc.client.monitoring.webhook import check_webhook, send_alerts

    with plain_errors():
        bank = BankFolder(folder)
        if webhook := webhook or bank.config().webhook:
            check_webhook(webhook)
        found = watching.monitor(bank, file, release, against, hours, sampled)
        alerts = found["alerts"]
        if out and out.suffix.lower() in (".html", ".htm"):
            c.save_page(watching.dashboard(found), out)
        elif out:
            rows = [{**alert, "category": name} for alert in alerts for name in alert["categories"] or [None]]
            schema = pa.schema([(name, pa.string()) for name in ("kind", "column", "category", "message")])
            c.save_table(pa.Table.from_pylist(rows, schema), out, [bank.loans_path, *filter(None, [file])], bank.path)
        if as_json:
            c.print_json(found)
        else:
            say(f"{found['subject']} against release {found['reference']}: {counted(len(alerts), 'alert')}.")
            for alert in alerts:
                say(f"  {alert['kind']}: {alert['message']}")
            say()
            columns = [{"column": n, **row, "missing": row["missing"]["now"]} for n, row in found["columns"].items()]
            print_records(columns, ["column", "rows", "psi", "missing", "new_categories"])
        for notice in found["notices"]:
            tell(f"Notice: {notice}")
        if alerts and webhook:
            send_alerts(webhook, bank.config().webhook_format, found)
    raise typer.Exit(ATTENTION if alerts else 0)


def compare(
    file: Rows = None,
    release: c.ReleaseName = None,
    against: Against = None,
    out: c.PageFile = None,
    as_json: AsJson = False,
    folder: BankDir = BANK_DIR,
) -> None:
    """Try a release beside the one in service, and change nothing. The exit status is 3 if it fails a gate."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.monitoring import sandbox

    with plain_errors():
        found = sandbox.compare(BankFolder(folder), release, against, file)
        if out:
            c.save_page(sandbox.sandbox_report(found), out)
    c.print_json(found) if as_json else _print_gates(found)
    raise typer.Exit(0 if found["passed"] else ATTENTION)


def promote(
    file: Rows = None,
    release: c.ReleaseName = None,
    share: Annotated[
        float, option("SHARE", "Give it only this share of routing keys, at first.", min=0.001, max=1)
    ] = 1,
    force: Annotated[str | None, option("REASON", "Skip the gates, and log why.")] = None,
    folder: BankDir = BANK_DIR,
) -> None:
    """Put a release in service if it passes the gates. The exit status is 3 if it does not."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.monitoring import promotion

    with plain_errors():
        if not share > 0:
            raise InputError("--share must be a number from 0.001 to 1.")
        try:
            state, comparison = promotion.promote(BankFolder(folder), release, file, share, force)
        except promotion.GatesFailed as failure:
            _print_gates(failure.comparison)
            tell("It is not promoted. To promote it anyway, give --force and the reason.")
            raise typer.Exit(ATTENTION) from None
    if comparison:
        _print_gates(comparison)
    say(str(state))


def rollback(folder: BankDir = BANK_DIR) -> None:
    """End a rollout, or return to the release that was in service before this one."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.monitoring.promotion import roll_back

    with plain_errors():
        say(str(roll_back(BankFolder(folder))))


def freeze(
    reason: Annotated[str, option("TEXT", "For the log.")] = "no reason given", folder: BankDir = BANK_DIR
) -> None:
    """Refuse all promotions until `unfreeze`. Releases still arrive, and a rollback still works."""
    _set_frozen(folder, reason)


def unfreeze(folder: BankDir = BANK_DIR) -> None:
    """Allow promotions again."""
    _set_frozen(folder, None)


def _set_frozen(folder: Path, reason: str | None) -> None:
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.monitoring import promotion

    with plain_errors():
        say(str(promotion.freeze(BankFolder(folder), reason)))


def _print_gates(found: dict[str, Any]) -> None:
    say(f"Release {found['release']} against {found['against']}: it {'passes' if found['passed'] else 'fails'}.")
    say()
    words = {True: "pass", False: "FAIL", None: "not measured"}
    print_records(
        [{**gate, "verdict": words[gate["passed"]]} for gate in found["gates"]], ["gate", "verdict", "detail"]
    )
    for notice in found["notices"]:
        tell(f"Notice: {notice}")
