"""The command tree. Commands import what they need when they run, so that `--help` is quick."""

import gc
from collections.abc import Callable
from typing import Annotated

import typer
import typer.core

from fedenc.cli import bank, consortium, intervals, modelling, monitoring, runs, scoring, serving
from fedenc.cli.simulate import simulate

# Otherwise help would import all of rich, and put a backslash before each default.
typer.core.HAS_RICH = False

app = typer.Typer(
    help="Joint target encodings for banks that cannot share loan records.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A rich traceback would print local variables, and so loans.
    pretty_exceptions_enable=False,
)
app.command()(simulate)


def _group(name: str, description: str, *commands: Callable[..., None]) -> None:
    group = typer.Typer(help=description, no_args_is_help=True)
    for command in commands:
        group.command(command.__name__.rstrip("_"))(command)
    app.add_typer(group, name=name)


_group(
    "client",
    "A bank's commands.",
    *(bank.init, bank.approve, bank.check, bank.start, bank.status, bank.ledger, bank.renew, bank.redraw),
    *(scoring.list_, scoring.transform, scoring.export, scoring.explain, intervals.intervals),
    *(modelling.advise, modelling.evaluate, serving.serve, serving.publish),
    *(monitoring.monitor, monitoring.compare, monitoring.promote, monitoring.rollback),
    *(monitoring.freeze, monitoring.unfreeze),
)
_group(
    "server",
    "The consortium operator's commands.",
    *(consortium.init, consortium.enrol, consortium.remove, consortium.plan, consortium.certify, consortium.start),
    *(runs.run, runs.backfill, runs.status, runs.log, runs.list_, runs.export, runs.withdraw),
    *(runs.monitor, intervals.combine),
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fedenc {version('fedenc')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    # Collecting garbage among the libraries' objects, as they load and again at exit, slows short commands.
    gc.set_threshold(200_000)
    try:
        app()
    finally:
        gc.freeze()
