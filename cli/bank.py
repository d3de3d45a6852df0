"""`fedenc client`: joining a consortium, and running the bank's node."""

import threading
from pathlib import Path
from typing import Annotated

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import BANK_DIR, AsJson, BankDir, Yes, option, plain_errors, say, tell
from fedenc.cli.display import log_to_terminal, print_records

_SHOWN = 5


def init(
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The bank's name on the roster.")],
    file: Annotated[Path, typer.Option("--file", metavar="FILE", help="Its loans: CSV, Parquet, Excel or .sql.")],
    label: c.Label = "default",
    loan_id: c.LoanId = None,
    columns: Annotated[str | None, option("PLAN=OWN,...", "Columns that the file calls something else.")] = None,
    default_values: c.DefaultValues = None,
    good_values: c.GoodValues = None,
    open_values: c.OpenValues = None,
    loan_date: c.LoanDate = None,
    goods_kept: Annotated[float | None, option("SHARE", "The share of good loans in the file, if sampled.")] = None,
    epsilon_cap: Annotated[float | None, option("E", "The most epsilon to spend, over all periods.")] = None,
    encoding: c.FileEncoding = None,
    folder: BankDir = BANK_DIR,
) -> None:
    """Make the bank's folder: its keys, its config, and the card to send to the operator."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.common.tables.reading import file_of

    with plain_errors():
        settings = c.given(
            file=file.absolute().as_posix(),
            label=label,
            loan_id=loan_id,
            columns=columns and c.pairs("--columns", columns, str, "naics=industry_code,city=town"),
            **c.label_values(default_values, good_values, open_values),
            loan_date=loan_date,
            goods_kept=goods_kept,
            epsilon_cap=epsilon_cap,
            encoding=encoding,
        )
        bank = BankFolder.create(folder, name, settings)
        say(f"Made {folder}. Its config is {bank.config_path}.")
        say(f"Send {bank.card_path} to the operator. Its fingerprint is {bank.keyring()[0].card.fingerprint}.")
    if not file_of(file).exists():
        tell(f"Notice: there is no {file} yet. The node will need it for its first run.")


def approve(
    plan: Annotated[Path, typer.Argument(help="The file that the operator issued.")],
    yes: Yes = False,
    folder: BankDir = BANK_DIR,
) -> None:
    """Show a plan, or what it changes, and agree to answer for its periods."""
    from fedenc.client.deploy import approval
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.common.protocol.plan import fingerprint

    with plain_errors():
        bank = BankFolder(folder)
        review = approval.review(bank, plan)
        compared = f" Its changes from version {review.earlier.version}:" if review.earlier else ""
        say(f"Plan version {review.plan.version}, fingerprint {fingerprint(review.plan.digest)}.{compared}")
        for line in (*review.changes, "", *review.consequences):
            say(line)
        if review.approved:
            return say("It is approved already.")
        if not yes:
            say("Compare the fingerprint with the other banks, and not through the operator.")
            typer.confirm("Approve it?", abort=True)
        approval.approve(bank, review.plan)
    return say(f"Approved. `fedenc client check --period {review.plan.starts:%Y-%m}` tries your loans against it.")


def check(
    period: Annotated[str | None, option("YYYY-MM", "A month in the period.  [default: the next to answer]")] = None,
    plan: Annotated[Path | None, option("FILE", "Try a plan before approving it.")] = None,
    out: Annotated[Path | None, option("DIR", "Write the whole of table.csv and outbound.csv here.")] = None,
    folder: BankDir = BANK_DIR,
) -> None:
    """A dry run: problems in the loans, the local table, and exactly what would leave the bank."""
    from fedenc.client.deploy.dry_run import dry_run
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.common.storage.files import write_files
    from fedenc.common.tables.writing import csv_text

    with plain_errors():
        bank = BankFolder(folder)
        dry = dry_run(bank, period, plan)
        table, outbound, book, figures = dry.table(), dry.outbound(), dry.disclosure.book, dry.disclosure
        if out:
            files = {out / "table.csv": csv_text(table), out / "outbound.csv": csv_text(outbound)}
            write_files(files, [bank.loans_path])
    sampled = f", {book.base:.2%} before down-sampling" if book.sampling.goods_kept < 1 else ""
    known = f", with the labels known before {figures.period}" if figures.plan.dated else ""
    say(f"Period {figures.period:%Y-%m}, under plan {figures.plan.version}{known}.")
    rate = book.defaults / max(book.rows, 1)
    say(f"{book.rows:,} loans, of which {book.defaults:,} are defaults: {rate:.2%}{sampled}.")
    say()
    say(f"The local table, which stays here ({_SHOWN} largest categories of each column):")
    print_records(table.groupby("column").head(_SHOWN).to_dict("records"), list(table.columns[:-1]))
    say()
    say("What leaves for this period, as stored when it was first answered:" if dry.stored else "What would leave:")
    for line in dry.leaving():
        say(f"  {line}")
    say()
    print_records(outbound.groupby("column").head(_SHOWN).to_dict("records"), list(outbound.columns))
    say()
    say(f"Epsilon: {figures.noised.cost:g} for this period, making {figures.spent:g} in all. Nothing was sent.")
    say(f"Wrote every category to {out}." if out else "--out DIR writes every category.")
    for problem in dry.problems:
        tell(f"Warning: {problem}")


def start(folder: BankDir = BANK_DIR) -> None:
    """Run the bank's node. It connects out to the server, and answers runs under the approved plans."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.deploy.supernode import start_node
    from fedenc.client.monitoring.promotion import keep_promoting

    log_to_terminal()
    with plain_errors():
        bank = BankFolder(folder)
        threading.Thread(target=keep_promoting, args=(bank,), daemon=True).start()
        start_node(bank)


def status(as_json: AsJson = False, folder: BankDir = BANK_DIR) -> None:
    """Show the bank's plans, the epsilon spent, and its latest release with any warnings."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.deploy.status import bank_status

    with plain_errors():
        state, serving = bank_status(bank := BankFolder(folder)), bank.in_service()
    if as_json:
        return c.print_json(state)
    cap = "no cap" if state["epsilon_cap"] is None else f"a cap of {state['epsilon_cap']:g}"
    say(f"Bank {state['bank']!r}, keys {state['keys']}. Its node is {'' if state['node_running'] else 'not '}running.")
    say(f"Epsilon spent: {state['epsilon_spent']:g}, with {cap}.")
    say(f"Latest release: {state['latest_release'] or 'none'}. {serving}")
    say()
    print_records(state["plans"], ["version", "starts", "fingerprint"], "No plan is approved.")
    if changes := state["in_service"]["log"][-_SHOWN:]:
        say()
        print_records(changes, ["time", "action", "release", "note"])
    for warning in state["warnings"]:
        tell(f"Warning: {warning}")
    return None


def ledger(as_json: AsJson = False, folder: BankDir = BANK_DIR) -> None:
    """List every request from the server, what was sent in answer, and the epsilon spent by then."""
    from fedenc.client.deploy.folder import BankFolder

    with plain_errors():
        entries = BankFolder(folder).ledger.entries()
    if as_json:
        c.print_json(entries)
    else:
        keys = ["time", "period", "request", "outcome", "epsilon_spent", "sent", "cause"]
        print_records(entries, keys, "The server has asked nothing yet.")


def renew(folder: BankDir = BANK_DIR) -> None:
    """Make new keys and a new card. The old keys still answer for the plans that list them."""
    from fedenc.client.deploy.folder import BankFolder

    with plain_errors():
        bank = BankFolder(folder)
        bank.renew_keys()
        say(f"Send {bank.card_path} to the operator. Its fingerprint is {bank.keyring()[0].card.fingerprint}.")


def redraw(yes: Yes = False, folder: BankDir = BANK_DIR) -> None:
    """After correcting labels in the file: have the next period draw all its figures anew, at full cost."""
    from fedenc.client.deploy.folder import BankFolder

    with plain_errors():
        bank = BankFolder(folder)
        say("The next period will reuse no earlier figure. A period that the bank has answered cannot be run again.")
        if not yes:
            typer.confirm("Go on?", abort=True)
        bank.redraw()
