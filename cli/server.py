"""`fedenc server`: the consortium operator's commands."""

from pathlib import Path
from typing import Annotated

import typer

from fedenc.cli.conventions import Encoding, OutFile, emit_table, plain_errors, tell

app = typer.Typer(help="The consortium operator's commands.", no_args_is_help=True)


@app.command()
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
