"""The command tree. Commands import what they need when they run, so that `--help` is quick."""

from typing import Annotated

import typer

from fedenc.cli import client, server
from fedenc.cli.simulate import simulate

app = typer.Typer(
    help="Joint target encodings for banks that cannot share loan records.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A rich traceback would print local variables, and so loans.
    pretty_exceptions_enable=False,
)
app.command()(simulate)
app.add_typer(client.app, name="client")
app.add_typer(server.app, name="server")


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
