"""Out-of-time scores on real loans: `python benchmarks/out_of_time.py FOLDER`, where FOLDER has the Parquet files."""

import sys
from pathlib import Path

import pandas as pd
from accuracy import FILES

from fedenc.client import TargetEncoder
from fedenc.client.encoders.history import Clock
from fedenc.common.statistics.metrics import auc_and_ks, auc_within, row_by_row
from fedenc.simulations.evaluation import summarise
from fedenc.simulations.out_of_time import simulate_in_time
from fedenc.simulations.sources import file_source

SEEDS = 3
SETTINGS = [
    ("sba_504", 1825, {"calendar": "yearly"}),
    ("sba_504", 365, {"calendar": "yearly"}),
    ("sba_504", 365, {"calendar": "yearly", "window_days": 1095}),
    ("lending_club", 365, {"calendar": "quarterly"}),
]
DATES = {"time_column": "date", "label_delay_days": 0, "refresh": "yearly"}


def out_of_time(folder, name, delay, settings):
    bank_column, columns = FILES[name]
    source = file_source([folder / f"{name}.parquet"], "default", columns, bank_column, 8, 0, ["date"])
    runs = [simulate_in_time(source, settings, Clock("date", delay=delay), seed) for seed in range(SEEDS)]
    scores = pd.concat(summarise(run.scores, []) for run in runs).groupby("method", sort=False)
    wanted = {"gain": ["mean", "min", "max"], "auc": "mean", "vintage_auc": "mean", "calibration": "mean"}
    gaps = {method: found.verdicts["largest_gap"].max() for method, found in runs[0].validations.items()}
    summary = runs[0].summary
    print(f"\n{name}, {delay} days, {settings}: {summary['overall']['rows']:,} loans from {summary['scored_from']}")
    print(scores.agg(wanted).round(3), pd.Series(gaps, name="largest gap").round(3), sep="\n")
    print("passed:", {method: found.passed for method, found in runs[0].validations.items()}, summary["tuning"][0])


def blank_naics(folder):
    """All lenders as one bank: where a blank stands among the coded loans, with and without dates."""
    loans = pd.read_parquet(folder / "sba_504.parquet")
    blank, actual = loans["naics"].isna().to_numpy(), row_by_row(loans["default"].to_numpy(float))
    years = loans["date"].dt.year.to_numpy()
    for settings in ({}, DATES, {**DATES, "output": "log_odds"}):
        X, encoder = loans[["naics", "date"] if settings else ["naics"]], TargetEncoder(**settings)
        training = encoder.fit_transform(X, loans["default"])["naics"].to_numpy()
        values = encoder.transform(X.assign(date=pd.Timestamp("2020-01-01")))["naics"].to_numpy()
        safer, within = (values[~blank] > values[blank][0]).mean(), auc_within(training, actual, years)
        auc = auc_and_ks(training, actual)[0]
        print(f"{settings}: a blank is safer than {safer:.0%} of coded loans; AUC {auc:.3f}, {within:.3f} in a year")


if __name__ == "__main__":
    blank_naics(Path(sys.argv[1]))
    for case in SETTINGS:
        out_of_time(Path(sys.argv[1]), *case)
