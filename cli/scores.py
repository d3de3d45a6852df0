"""A simulation's progress and scores, for the terminal."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from fedenc.cli.conventions import printable
from fedenc.cli.display import print_records, print_uplift
from fedenc.common.pages.render import number
from fedenc.simulations import out_of_time
from fedenc.simulations.audit.attacks import SMALL
from fedenc.simulations.evaluation import MEANINGS

_SCORES = {
    "log_loss": ("log loss", ".4f"),
    "gain": ("gain", "+.1f"),
    "auc": ("AUC", ".3f"),
    "vintage_auc": ("in year", ".3f"),
    "ks": ("KS", ".3f"),
    "calibration": ("calib.", ".2f"),
    "error": ("error", ".4f"),
}


def print_scores(summary: dict[str, Any]) -> None:
    _print_table(summary, f"Held-out rows in {summary['folds']} folds", MEANINGS)
    released = (f"{printable(name)} {sum(counts.values()):,}" for name, counts in summary["released"].items())
    _console().print(
        f"\nCategories released, with noise epsilon {summary['plan']['epsilon']:g}: {', '.join(released)}."
    )


def print_time_scores(summary: dict[str, Any]) -> None:
    _print_table(summary, f"Loans from {summary['scored_from']}, each from what was known before", out_of_time.MEANINGS)
    console, limits, best = _console(), summary["limits"], summary["tuning"][0]
    console.print(
        f"\nValidation in {limits['windows']} windows. A column passes if the gap between its predicted and actual "
        f"default rates is always under {100 * limits['max_gap']:g} points, and never rises three times in a row. "
        f"`moved` counts large categories that changed by over {100 * limits['max_move']:g} points in a month.\n"
    )
    verdicts = [
        {
            **row,
            "method": method,
            "largest_gap": f"{100 * row['largest_gap']:.2f}",
            "moved": f"{row['moved']} of {row['categories']}",
            "verdict": "pass" if row["passed"] else "fail",
        }
        for method, found in summary["validation"].items()
        for row in found["verdicts"]
    ]
    print_records(verdicts, ["method", "column", "largest_gap", "rising", "moved", "verdict"])
    console.print(
        f"\nThe best of {len(summary['tuning'])} settings for triple: window {best['window_days']} days, beta "
        f"{best['beta']}, gamma {best['gamma']}. It {'passes' if best['passed'] else 'fails'}."
    )
    console.print(f"{summary['releases']} releases spent at most epsilon {summary['epsilon_spent']:g} at any bank.")


def print_models(models: dict[str, Any] | None) -> None:
    if models:
        best = printable(models["best_bank"])
        _console().print(f"\nDownstream models, scored on {models['held_out']}. The best single bank is {best}.\n")
        banks = [
            {"bank": bank, **row}
            for bank, rows in models["banks"].items()
            for row in rows
            if (row["measure"], row["against"]) == ("AUC", "alone")
        ]
        print_uplift([*banks, *({"bank": "all banks", **row} for row in models["overall"])], "joint", ["bank"])


def print_audit(records: list[dict[str, Any]] | None) -> None:
    if records:
        _console().print(
            "\nPrivacy audit: what a curious party works out about a released category in which a bank has at most "
            f"{SMALL} loans. For a label, guessing is the AUC on borrowers who are not in the release.\n"
        )
        shown = [
            {**row, **{key: row[key] and round(row[key], 2) for key in ("fedenc", "plain", "guessing")}}
            for row in records
        ]
        print_records(shown, list(records[0]))


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _print_table(summary: dict[str, Any], rows: str, meanings: dict[str, str]) -> None:
    console, overall = _console(), summary["overall"]
    joint = overall["methods"]["joint"]
    scores = {
        key: style for key, style in _SCORES.items() if key in joint and (key != "error" or joint[key] is not None)
    }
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
        ]
        about += [f"  {section['covered']:.0%} covered"] if "covered" in section else []
        for line, (method, figures) in zip(about, section["methods"].items(), strict=True):
            cells = (number(figures[key], spec) for key, (_, spec) in scores.items())
            table.add_row(line, method, *cells, style="bold" if method == "joint" else None)
        table.add_section()

    console.print(f"{rows}, averaged over columns. Seed {summary['seed']}.\n")
    console.print(table)
    console.print()
    shown = {*meanings, *(heading for heading, _ in scores.values()), *overall}
    for word, meaning in {**meanings, **_LEGEND}.items():
        if word in shown:
            console.print(f"{word:<8} {meaning}")


_LEGEND = {
    "gain": "fall in log loss from the bank's base rate, x 1000; higher is better",
    "in year": "AUC among loans of one year, where knowing the vintage earns nothing",
    "calib.": "calibration: mean encoding over actual default rate; 1 is right",
    "error": "root mean square distance from the true rates",
    "covered": "share of rows whose category was released",
}
