"""`fedenc client`: using the bank's releases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import BANK_DIR, AsJson, BankDir, TableFile, option, plain_errors, tell
from fedenc.cli.display import print_records
from fedenc.common.errors import InputError, counted

if TYPE_CHECKING:
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.deploy.scoring import Output

InService = Annotated[str | None, option("NAME", "Or a period, as 2027-03.  [default: in service, or the latest]")]
FileEncoding = Annotated[str | None, option("NAME", "Of a CSV file.  [default: the config's]")]


def list_(as_json: AsJson = False, folder: BankDir = BANK_DIR) -> None:
    """List the releases that the bank holds."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.deploy.status import bank_releases

    with plain_errors():
        releases = bank_releases(BankFolder(folder))
    if as_json:
        c.print_json(releases)
    else:
        print_records(
            releases, ["release", "as_of", "plan", "categories", "in_service", "withdrawn"], "There is no release yet."
        )


def transform(
    file: Annotated[Path, typer.Argument(help="Loans or applications, under the bank's own column names.")],
    out: TableFile,
    release: InService = None,
    training: Annotated[
        bool, typer.Option("--training", help="For fitting a model: keep each row's own label out of its encoding.")
    ] = False,
    scoring: Annotated[bool, typer.Option("--scoring", help="Look values up, though the file has outcomes.")] = False,
    audit: Annotated[Path | None, option("FILE", "Also write each row's provenance, as JSON lines.")] = None,
    encoding: FileEncoding = None,
    folder: BankDir = BANK_DIR,
) -> None:
    """Write a file's rows with their joint encodings."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.deploy.scoring import Purpose, transform_file
    from fedenc.common.tables.writing import write_tables

    with plain_errors():
        if training and scoring:
            raise InputError("--training and --scoring are opposites. Give one.")
        bank = BankFolder(folder)
        with c.outputs([out, *filter(None, [audit])], [bank.loans_path, file], bank.path) as opened:
            purpose: Purpose | None = "training" if training else "scoring" if scoring else None
            output = transform_file(bank, file, release, purpose, encoding, opened[audit].write if audit else None)
            rows = write_tables(output.tables, out, opened[out])
        _report(bank, output, rows, out)


def explain(
    values: Annotated[list[str], typer.Argument(metavar="COLUMN=VALUE...", help="Such as naics=722110, or city=.")],
    release: InService = None,
    date: Annotated[str | None, option("YYYY-MM-DD", "Use the latest release that precedes this day.")] = None,
    local: Annotated[
        bool, typer.Option("--local", help="Explain the bank's own encoding, without the others.")
    ] = False,
    as_json: AsJson = False,
    folder: BankDir = BANK_DIR,
) -> None:
    """Show where encoded values come from: the window, the counts, each step, and the release."""
    from fedenc.client.deploy.explaining import explain_values
    from fedenc.client.deploy.folder import BankFolder

    with plain_errors():
        if bare := [value for value in values if "=" not in value]:
            raise InputError(f"{bare[0]!r} names no column. Write COLUMN=VALUE, such as naics=722110.")
        bank, asked = BankFolder(folder), [value.partition("=") for value in values]
        if len({column for column, _, _ in asked}) < len(asked):
            raise InputError("A column is given twice. Ask about one value of each at a time.")
        found = explain_values(bank, {column: value for column, _, value in asked}, release, date, local)
    if as_json:
        return c.print_json([one.to_dict() for one in found])
    for line in "\n\n".join(map(str, found)).split("\n"):
        c.say(line)
    return None


def export(
    out: TableFile,
    release: InService = None,
    categories: Annotated[Path | None, option("FILE", "Add this file's categories that only other banks know.")] = None,
    encoding: FileEncoding = None,
    folder: BankDir = BANK_DIR,
) -> None:
    """Write the bank's joint table, with readable names, for a decision engine."""
    from fedenc.client.deploy.folder import BankFolder
    from fedenc.client.deploy.scoring import export_release

    with plain_errors():
        bank = BankFolder(folder)
        output = export_release(bank, release, categories, encoding)
        c.save_table(table := next(output.tables), out, [bank.loans_path, categories], bank.path)
        _report(bank, output, len(table), out)


def _report(bank: "BankFolder", output: "Output", rows: int, out: Path) -> None:
    scale = "as log odds, " if bank.config().scale == "log_odds" else ""
    tell(f"Wrote {counted(rows, 'row')} to {out}, {scale}from release {output.release}.")
    for notice in output.notices:
        tell(f"Notice: {notice}")
