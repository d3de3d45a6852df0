"""`fedenc client`: choosing encoders, and judging a release."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import BANK_DIR, AsJson, BankDir, option, plain_errors, say, tell
from fedenc.cli.display import print_records, print_uplift
from fedenc.common.errors import InputError, counted

_SHOWN = 5


def advise(
    file: Annotated[Path, typer.Argument(help="Loans with their outcomes.")],
    label: c.Label = "default",
    columns: Annotated[str | None, option("A,B", "The categorical columns.  [default: those that look so]")] = None,
    loan_date: c.LoanDate = None,
    loan_id: c.LoanId = None,
    default_values: c.DefaultValues = None,
    good_values: c.GoodValues = None,
    open_values: c.OpenValues = None,
    date_format: c.DateFormat = None,
    encoding: c.FileEncoding = None,
    decimal: c.Decimal = None,
    out: Annotated[Path | None, option("DIR", "Write bank.toml and plan.toml here, to start from.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure each column of a loan file, and recommend an encoder for it. Nothing leaves this machine."""
    from fedenc.client.advice.loan_file import advise
    from fedenc.client.deploy.config import BankConfig
    from fedenc.common.storage.files import write_files

    with plain_errors():
        if taken := [path for name in ("bank.toml", "plan.toml") if out and (path := out / name).exists()]:
            raise InputError(f"{taken[0]} exists, and may have been edited. Remove it, or choose another --out.")
        settings = c.given(
            loan_date=loan_date, loan_id=loan_id, date_format=date_format, encoding=encoding, decimal=decimal
        )
        settings |= c.label_values(default_values, good_values, open_values)
        config = BankConfig.of({"file": file.absolute().as_posix(), "label": label, **settings})
        advice = advise(config, columns and c.column_names(columns))
        if out:
            write_files({out / "bank.toml": advice.config.text(), out / "plan.toml": advice.plan_text()})
    records = [asdict(profile) for profile in advice.columns]
    if as_json:
        c.print_json({"rows": advice.rows, "defaults": advice.defaults, "columns": records, "notices": advice.notices})
    else:
        say(f"{advice.rows:,} loans, of which {advice.defaults:,} are defaults. IV is out of fold.")
        say("`later iv` is the earlier half's WOE on the later half, and `psi` the shift in the mix between them.")
        say()
        figures = [
            {**row, **{k: row[k] and round(row[k], 3) for k in ("missing", "iv", "later_iv", "psi")}} for row in records
        ]
        print_records(figures, ["column", "kind", "categories", "missing", "iv", "later_iv", "psi", "encoder"])
        for profile in advice.columns:
            if profile.iv is not None or profile.kind != "amount":
                say()
                say(f"{profile.column}: {profile.encoder or 'not encoded'}. {profile.reason}")
            if profile.encoder:
                risky = (f"{row['category']!r} ({row['bads']:,} of {row['rows']:,})" for row in profile.riskiest)
                say(f"  Riskiest: {', '.join(risky)}.")
            if merges := profile.merges:
                shown = ", ".join(f"{merge['name']!r} into {merge['into']!r}" for merge in merges[:_SHOWN])
                say(f"  {counted(len(merges), 'spelling')} to consider merging (--json lists all): {shown}.")
    for notice in advice.notices:
        tell(f"Notice: {notice}")
    tell(f"Wrote bank.toml and plan.toml to {out}." if out else "--out DIR writes a config and a plan to start from.")


def evaluate(
    release: Annotated[str, typer.Option("--release", metavar="NAME", help="From a past cutoff, such as 2026-03.")],
    later: Annotated[Path | None, typer.Argument(help="Later loans, if they are not in the bank's own file.")] = None,
    numeric: c.Numeric = None,
    out: c.PageFile = None,
    as_json: AsJson = False,
    folder: BankDir = BANK_DIR,
) -> None:
    """Is it worth joining? Train models on own and on joint encodings, and compare them on later loans."""
    from fedenc.client.deploy.evaluating import evaluate_release, evaluation_report
    from fedenc.client.deploy.folder import BankFolder

    with plain_errors():
        bank = BankFolder(folder)
        found = evaluate_release(bank, release, later, c.names_in("--numeric", numeric) or bank.config().numeric)
        if out:
            c.save_page(evaluation_report(found), out)
    if as_json:
        c.print_json(found)
    else:
        loans = f"{found['training']['rows']:,} loans before {found['cutoff']}, scored on {found['later']['rows']:,}"
        say(f"Release {found['release']}. Trained on {loans} later ones.")
        say()
        print_uplift(found["uplift"], "joint")
        say()
        print_records(found["columns"], ["column", "own", "others", "unseen", "auc_alone", "auc_joint"])
    for notice in found["notices"]:
        tell(f"Notice: {notice}")
