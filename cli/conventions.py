"""What all commands do alike: shared options, lists, errors and output."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from fedenc.common.errors import FedencError, InputError

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

Encoding = Annotated[str, typer.Option(metavar="NAME", help="Of CSV files, such as gbk, cp1252 or utf-16.")]
OutFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV here, not to standard output.")]


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a known failure into one message and exit status 1."""
    try:
        yield
    except FedencError as error:
        tell(f"Error: {error}")
        raise typer.Exit(1) from None


def tell(message: str) -> None:
    """Print for a person, on standard error, so that standard output holds the result alone."""
    typer.echo(printable(message), err=True)


def printable(text: str) -> str:
    """Text from a file, with no control character left for the terminal to obey."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def split(option: str, text: str, parse: Callable[[str], T], example: str) -> tuple[T, ...]:
    try:
        if items := tuple(parse(item.strip()) for item in text.split(",") if item.strip()):
            return items
    except ValueError:
        pass
    raise InputError(f"{option} is {text!r}. Give a list with commas between, such as {example}.")


def column_names(text: str) -> tuple[str, ...]:
    return split("--columns", text, str, "naics,city")


def column_numbers(option: str, text: str, example: str) -> dict[str, int]:
    def pair(item: str) -> tuple[str, int]:
        name, number = item.split("=")
        return name.strip(), int(number)

    return dict(split(option, text, pair, example))


def emit_table(table: "pd.DataFrame", out: Path | None, inputs: Sequence[Path]) -> None:
    from fedenc.common.tables.writing import csv_text, write_files

    if out is None:
        sys.stdout.buffer.write(csv_text(table).encode())
        sys.stdout.buffer.flush()
    else:
        write_files({out: csv_text(table)}, inputs)
        tell(f"Wrote {len(table):,} rows to {out}.")
