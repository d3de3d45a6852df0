"""`fedenc simulate`: its options."""

import secrets
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fedenc.cli import conventions as c
from fedenc.cli.conventions import (
    AsJson,
    Encoding,
    column_names,
    column_numbers,
    given,
    interruptible,
    option,
    plain_errors,
    print_json,
    split,
    tell,
)
from fedenc.common.errors import InputError, listed


def simulate(
    files: Annotated[
        list[Path] | None, typer.Argument(help="None for generated banks, one to cut up, or one per bank.")
    ] = None,
    target: Annotated[str | None, option("NAME", "The label: 1 for a default, else 0.")] = None,
    columns: Annotated[str | None, option("A,B", "The columns to encode.")] = None,
    parents: c.Parents = None,
    cross: c.Crosses = None,
    numeric: c.Numeric = None,
    models: Annotated[bool, typer.Option(help="Also train and compare each bank's downstream models.")] = True,
    bank_column: Annotated[
        str | None, option("NAME", "Says whose each row is. Without it, one file is split at random.")
    ] = None,
    banks: Annotated[
        int | None, option("N", "Take the N largest, or split into or generate N (5).", min=1, max=10_000)
    ] = None,
    plan: Annotated[Path | None, option("FILE", "Take the settings from a TOML plan.")] = None,
    epsilon: Annotated[float | None, option("E", "Label noise; smaller is more private (2).")] = None,
    min_banks: Annotated[int | None, option("N", "Banks that must hold a category for its release (3).")] = None,
    time_column: Annotated[str | None, option("NAME", "Each loan's date: score out of time, not in folds.")] = None,
    label_delay_days: Annotated[int | None, option("N", "The days after which a loan's label is known.")] = None,
    outcome_column: Annotated[str | None, option("NAME", "The day on which each label was known.")] = None,
    window_days: Annotated[int | None, option("N", "Use only labels from this many days (all).")] = None,
    calendar: Annotated[str | None, option("NAME", "Of the releases: monthly, quarterly or yearly (monthly).")] = None,
    date_format: c.DateFormat = None,
    neutral_missing: Annotated[str | None, option("A,B", "Columns in which a blank gets the base rate.")] = None,
    folds: Annotated[int, option("N", "Each row is held out once.", min=2, max=100)] = 5,
    seed: Annotated[int | None, option("N", "Makes the results repeatable.", min=0)] = None,
    deploy: Annotated[
        bool, typer.Option("--deploy", help="Run the server and each bank as a process, on loopback with TLS.")
    ] = False,
    audit: Annotated[
        bool, typer.Option("--audit", help="Measure what a curious server or member could work out.")
    ] = False,
    as_json: AsJson = False,
    out: Annotated[Path | None, option("DIR", "Write each bank's table and report.html here.")] = None,
    encoding: Encoding = "utf-8",
    decimal: c.Decimal = None,
    default_values: c.DefaultValues = None,
    good_values: c.GoodValues = None,
    open_values: c.OpenValues = None,
    rows: Annotated[
        str | None, option("N,N", "Generated: first and last bank's rows, or each one's (20000,2000).")
    ] = None,
    base_rates: Annotated[str | None, option("R,R", "Generated: base rates, likewise (0.04,0.10).")] = None,
    categories: Annotated[
        str | None, option("A=N,B=N", "Generated: columns (occupation=300,industry=60,city=1000).")
    ] = None,
    tail: Annotated[float | None, option("X", "Generated: how long the tail is; 0 for equal shares (1).")] = None,
    spread: Annotated[float | None, option("X", "Generated: how much categories differ, in log odds (0.5).")] = None,
    bank_spread: Annotated[float | None, option("X", "Generated: how much banks differ on a category (0.1).")] = None,
    drift: Annotated[float | None, option("X", "Generated: how much effects change over two years (0).")] = None,
    broken_feed: Annotated[
        float | None, option("SHARE", "Generated: categories that the largest bank mislabels (0).")
    ] = None,
) -> None:
    """Run several banks on this machine, and show what each gains by joining."""
    from fedenc.cli.progress import progress
    from fedenc.cli.scores import print_audit, print_models, print_scores, print_time_scores
    from fedenc.common.protocol.plan import Settings, read_settings
    from fedenc.common.storage.files import write_files
    from fedenc.common.tables.targets import require_apart
    from fedenc.simulations import simulation, sources
    from fedenc.simulations.federation import clock_for
    from fedenc.simulations.out_of_time import OutOfTime, simulate_in_time
    from fedenc.simulations.report import report
    from fedenc.simulations.time_report import time_report

    seed = secrets.randbelow(1_000_000) if seed is None else seed
    with plain_errors():
        scenario = given(
            rows=rows and split("--rows", rows, int, "20000,2000"),
            base_rates=base_rates and split("--base-rates", base_rates, float, "0.04,0.10"),
            categories=categories and column_numbers("--categories", categories, "industry=60,city=1000"),
            tail=tail,
            spread=spread,
            bank_spread=bank_spread,
            drift=drift,
            broken_feed=broken_feed,
        )
        settings = read_settings(plan) if plan else {}
        settings |= given(columns=columns and column_names(columns), epsilon=epsilon, min_banks=min_banks)
        settings |= given(label_delay_days=label_delay_days, window_days=window_days, calendar=calendar)
        settings |= given(neutral_missing=neutral_missing and split("--neutral-missing", neutral_missing, str, "naics"))
        settings, amounts = c.with_families(settings, parents, cross), c.names_in("--numeric", numeric)
        clock = clock_for(time_column, outcome_column, date_format, settings)
        if clock and (deploy or audit):
            raise InputError("--deploy and --audit choose their own periods, so --time-column cannot go with them.")
        if not files:
            if bank_column:
                raise InputError("--bank-column needs a file. Name one, or leave it out for generated banks.")
            source = sources.generated_source({**scenario, **given(banks=banks)}, target, settings.get("columns"), seed)
        elif scenario:
            raise InputError(
                f"--{next(iter(scenario)).replace('_', '-')} shapes generated banks. With a file, leave it out."
            )
        elif not target or "columns" not in settings:
            raise InputError("A file needs --target and --columns, such as --target default --columns naics,city.")
        else:
            reading = given(encoding=encoding, decimal=decimal) | c.label_values(
                default_values, good_values, open_values
            )
            more = [column for column in (time_column, outcome_column, *amounts) if column]
            source = sources.file_source(
                files, target, Settings.of(settings).inputs, bank_column, banks, seed, more, **reading
            )
        require_apart(source.target, amounts)
        source = replace(source, columns=settings.get("columns", source.columns), numeric=amounts)
        with interruptible(), progress("Federating") as step:
            result = (
                simulate_in_time(source, settings, clock, seed, step, models)
                if clock
                else simulation.simulate(source, settings, seed, folds, lambda: step(folds + 1), deploy, models, audit)
            )
        if out:
            page = time_report(result) if isinstance(result, OutOfTime) else report(result)
            written = {**result.run.tables(), "report.html": page}
            write_files({out / name: text for name, text in written.items()}, files or [])

    summary = result.summary
    if as_json:
        print_json(summary)
    else:
        (print_time_scores if clock else print_scores)(summary)
        print_models(summary["models"])
        print_audit(summary.get("audit"))
    for notice in summary["notices"]:
        tell(f"Notice: {notice}")
    for bank, section in summary["banks"].items():
        for warning in section["warnings"]:
            tell(f"Warning for {bank}: {warning}")
    if out:
        tell(f"Wrote each bank's table to {out}, and the report to {out / 'report.html'}.")
        if older := sorted({path.name for path in out.glob("*.encodings.csv")} - written.keys()):
            tell(f"Notice: {listed(older)} in that folder came from an earlier run.")
