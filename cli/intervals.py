"""The commands for intervals that banks choose to publish, outside the private protocol."""

from pathlib import Path
from typing import Annotated

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import Encoding, OutFile, column_names, column_numbers, emit_table, plain_errors, tell


def intervals(
    file: Annotated[Path, typer.Argument(help="Loans: CSV, Parquet, Excel or .sql.")],
    target: Annotated[str, typer.Option(metavar="NAME", help="The label: 1 for a default, else 0.")],
    columns: Annotated[str, typer.Option(metavar="A,B", help="The columns to encode.")],
    continuous: Annotated[bool, typer.Option("--continuous", help="The target is any number, such as a loss.")] = False,
    smooth: Annotated[float | None, typer.Option(metavar="M", min=0, help="Pseudo-rows.  [default: fitted]")] = None,
    min_rows: Annotated[int, typer.Option(metavar="N", min=1, help="Leave out smaller categories.")] = 1,
    widths: Annotated[str | None, typer.Option(metavar="A=N", help="Restore lost leading zeros, as in zip=5.")] = None,
    out: OutFile = None,
    encoding: Encoding = "utf-8",
    decimal: c.Decimal = None,
    default_values: c.DefaultValues = None,
    good_values: c.GoodValues = None,
    open_values: c.OpenValues = None,
) -> None:
    """Write each category's local encoding and bootstrap interval, and say what publishing them would reveal."""
    from fedenc.client.deploy.config import BankConfig
    from fedenc.client.intervals import local_intervals

    with plain_errors():
        reading = c.given(encoding=encoding, decimal=decimal) | c.label_values(default_values, good_values, open_values)
        result = local_intervals(
            BankConfig.of({"file": str(file), "label": target, **reading}),
            column_names(columns),
            kind="continuous" if continuous else "binary",
            smooth=smooth,
            min_rows=min_rows,
            widths=column_numbers("--widths", widths, "zip=5") if widths else None,
        )
        emit_table(result.table, out, [file])
    tell(result.disclosure)


def combine(
    files: Annotated[list[Path], typer.Argument(help="A table per bank, from `fedenc client intervals`.")],
    min_banks: Annotated[int, typer.Option(metavar="N", min=1, help="The smallest majority that counts.")] = 2,
    out: OutFile = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Intersect published intervals, and weight their values by inverse variance."""
    from fedenc.server.published import combine_files

    with plain_errors():
        table = combine_files(files, min_banks=min_banks, encoding=encoding)
        emit_table(table, out, files)
    counts = ", ".join(f"{count:,} {status}" for status, count in table["status"].value_counts().items())
    tell(f"Combined {len(files)} tables: {counts}.")
