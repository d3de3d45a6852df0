"""A simulation's progress and scores, for the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from fedenc.cli.conventions import printable
from fedenc.common.pages.render import number
from fedenc.simulations.evaluation import MEANINGS

_SCORES = {
    "log_loss": ("log loss", ".4f"),
    "gain": ("gain", "+.1f"),
    "auc": ("AUC", ".3f"),
    "ks": ("KS", ".3f"),
    "calibration": ("calib.", ".2f"),
    "error": ("error", ".4f"),
}


@contextmanager
def progress(doing: str, steps: int) -> Iterator[Callable[[], None]]:
    """A bar that shows on a terminal only, and the call that advances it."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=steps)
        yield lambda: bar.advance(task)


def print_scores(summary: dict[str, Any]) -> None:
    console, overall = Console(markup=False, highlight=False, emoji=False), summary["overall"]
    known_truth = overall["methods"]["joint"]["error"] is not None
    scores = {key: style for key, style in _SCORES.items() if known_truth or key != "error"}
    table = Table(box=box.HORIZONTALS, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("bank", overflow="fold")
    table.add_column("method", no_wrap=True)
    for heading, _ in scores.values():
        table.add_column(heading, justify="right", no_wrap=True)
    for bank, section in [*summary["banks"].items(), ("all banks", overall)]:
        about = [
            printable(bank),
            f"  {section['rows']:,} rows",
            f"  {section['defaults'] / section['rows']:.1%} default",
            f"  {section['covered']:.0%} covered",
        ]
        for line, (method, figures) in zip(about, section["methods"].items(), strict=True):
            cells = (number(figures[key], spec) for key, (_, spec) in scores.items())
            table.add_row(line, method, *cells, style="bold" if method == "joint" else None)
        table.add_section()

    released = (f"{printable(name)} {sum(counts.values()):,}" for name, counts in summary["released"].items())
    console.print(f"Held-out rows in {summary['folds']} folds, averaged over columns. Seed {summary['seed']}.\n")
    console.print(table)
    console.print()
    for word, meaning in {**MEANINGS, **_LEGEND}.items():
        if known_truth or word != "error":
            console.print(f"{word:<8} {meaning}")
    console.print(f"\nCategories released, with noise epsilon {summary['plan']['epsilon']:g}: {', '.join(released)}.")


_LEGEND = {
    "gain": "fall in log loss from the bank's base rate, x 1000; higher is better",
    "calib.": "calibration: mean encoding over actual default rate; 1 is right",
    "error": "root mean square distance from the true rates",
    "covered": "share of rows whose category was released",
}
