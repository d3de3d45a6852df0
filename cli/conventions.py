"""What all commands do alike: shared options, lists, errors and output."""

import json
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from fedenc.cli.progress import reading_bar
from fedenc.common.errors import FedencError, InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

T = TypeVar("T")

Encoding = Annotated[str, typer.Option(metavar="NAME", help="Of CSV files, such as gbk, cp1252 or utf-16.")]
OutFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV here, not to standard output.")]


Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
TableFile = Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .tsv, .parquet or .json file.")]
ReleaseName = Annotated[
    str | None, typer.Option(metavar="NAME", help="A release, or a period such as 2027-03.  [default: the latest]")
]
Period = Annotated[str | None, typer.Option(metavar="YYYY-MM", help="A month in the period.  [default: this one]")]
BankDir = Annotated[Path, typer.Option("--dir", metavar="DIR", envvar="FEDENC_BANK", help="The bank's folder.")]
ServerDir = Annotated[
    Path, typer.Option("--dir", metavar="DIR", envvar="FEDENC_CONSORTIUM", help="The consortium's folder.")
]
BANK_DIR, SERVER_DIR = Path("bank"), Path("consortium")


def option(metavar: str, description: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=description, **limits)


Label = Annotated[str, option("NAME", "The column with each loan's outcome.")]
LoanId = Annotated[str | None, option("NAME", "The column that identifies a loan.")]
LoanDate = Annotated[str | None, option("NAME", "The column with each loan's date.")]
DefaultValues = Annotated[str | None, option("A,B", "Labels that mean a default (1, true, yes).")]
GoodValues = Annotated[str | None, option("A,B", "Labels that mean no default (0, false, no).")]
OpenValues = Annotated[str | None, option("A,B", "Labels of loans with no outcome yet, to leave out.")]
DateFormat = Annotated[str | None, option("FORMAT", "Such as %d/%m/%Y, if day and month could be confused.")]
FileEncoding = Annotated[str | None, option("NAME", "Of a CSV file, such as gbk, cp1252 or utf-16.")]
Decimal = Annotated[str | None, option("MARK", "The decimal mark in a CSV file, if it could be either.")]
Numeric = Annotated[str | None, option("A,B", "Columns of amounts, which the models use too.")]
PageFile = Annotated[Path | None, option("FILE", "Write a self-contained .html page.")]
Parents = Annotated[
    list[str] | None, option("A=P,P", "A column's parents: prefix lengths or columns, as in naics=4,3,2. Repeatable.")
]
Crosses = Annotated[list[str] | None, option("NAME=A,B", "A new column that crosses others. Repeatable.")]


def label_values(defaults: str | None, goods: str | None, still_open: str | None) -> dict[str, list[str]]:
    texts = {"default_values": defaults, "good_values": goods, "open_values": still_open}
    return {key: [value.strip() for value in text.split(",")] for key, text in texts.items() if text is not None}


def with_families(settings: dict[str, Any], parents: list[str] | None, crosses: list[str] | None) -> dict[str, Any]:
    """A plan's settings with these options in them, and the crosses among the columns."""
    for key, flag, texts, example in [
        ("parents", "--parents", parents, "naics=4,3,2"),
        ("crosses", "--cross", crosses, "place=state,city"),
    ]:
        for column, _, items in (text.partition("=") for text in texts or ()):
            found = [
                int(item) if item.isdecimal() and key == "parents" else item
                for item in split(flag, items, str, example)
            ]
            settings = {**settings, key: {**settings.get(key, {}), column.strip(): found}}
    if crosses:
        settings["columns"] = tuple(dict.fromkeys([*settings.get("columns", ()), *settings["crosses"]]))
    return settings


def given(**options: Any) -> dict[str, Any]:
    """The options that were set."""
    return {name: value for name, value in options.items() if value is not None and value != ""}


@contextmanager
def interruptible() -> Iterator[None]:
    """Clean up after a scheduler's or a closed terminal's signal, as after Ctrl-C."""
    on_main = threading.current_thread() is threading.main_thread()
    stops = [stop for stop in signal.Signals if on_main and stop.name in ("SIGTERM", "SIGHUP")]
    # Under nohup a hang-up is ignored, and stays so.
    before = {stop: signal.getsignal(stop) for stop in stops if signal.getsignal(stop) != signal.SIG_IGN}
    for stop in before:
        signal.signal(stop, signal.default_int_handler)
    try:
        yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a known failure into one message and exit status 1. A long read shows a bar meanwhile."""
    try:
        with reading_bar():
            yield
    except FedencError as error:
        tell(f"Error: {error}")
        raise typer.Exit(1) from None


def tell(message: str) -> None:
    """Print for a person, on standard error, so that standard output holds the result alone."""
    typer.echo(printable(message), err=True)


def say(line: str = "") -> None:
    """Print a line of the result."""
    typer.echo(printable(line))


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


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


def names_in(option: str, text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(split(option, text, str, "income,amount"))) if text else ()


def column_numbers(option: str, text: str, example: str) -> dict[str, int]:
    return pairs(option, text, int, example)


def pairs(option: str, text: str, parse: Callable[[str], T], example: str) -> dict[str, T]:
    def pair(item: str) -> tuple[str, T]:
        name, value = item.split("=")
        return name.strip(), parse(value.strip())

    return dict(split(option, text, pair, example))


@contextmanager
def outputs(paths: Sequence[Path], inputs: Sequence[Path | None], folder: Path) -> Iterator[dict[Path, IO[bytes]]]:
    """`folder` is a bank's or a consortium's, whose own files no output may replace."""
    from fedenc.common.storage.files import staged_files
    from fedenc.common.tables.reading import file_of

    own = [path for path in folder.rglob("*") if path.suffix in (".toml", ".fedenc", ".sqlite", ".pem")]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"{paths[0]} is named for two outputs. Give each its own file.")
    with staged_files(paths, [*map(file_of, filter(None, inputs)), *own, folder / "service.json"]) as opened:
        yield opened


def save_table(table: "pa.Table", out: Path, inputs: Sequence[Path | None], folder: Path) -> None:
    from fedenc.common.tables.writing import write_tables

    with outputs([out], inputs, folder) as opened:
        write_tables([table], out, opened[out])


def save_page(page: str, out: Path) -> None:
    from fedenc.common.storage.files import write_files

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {out}, but what is written is a page. Name a .html file.")
    write_files({out: page})
    tell(f"Wrote {out}.")


def emit_table(table: "pd.DataFrame", out: Path | None, inputs: Sequence[Path]) -> None:
    from fedenc.common.storage.files import write_files
    from fedenc.common.tables.writing import csv_text

    if out is None:
        sys.stdout.buffer.write(csv_text(table).encode())
        sys.stdout.buffer.flush()
    else:
        write_files({out: csv_text(table)}, inputs)
        tell(f"Wrote {len(table):,} rows to {out}.")
