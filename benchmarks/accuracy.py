"""Log-loss gain on real loans: `python benchmarks/accuracy.py FOLDER`, where FOLDER has the Parquet files."""

import sys
from pathlib import Path

import pandas as pd

from fedenc.simulations.evaluation import evaluate, summarise
from fedenc.simulations.federation import check_banks, settings_for
from fedenc.simulations.sources import file_source

FILES = {
    "sba_504": ("lender", ["naics", "city"]),
    "lending_club": ("addr_state", ["emp_title", "purpose", "sub_grade"]),
}


def scores(folder, name, seeds):
    """What `fedenc simulate --banks 8` reports for all banks together: a row per seed and method."""
    bank_column, columns = FILES[name]
    source = file_source([folder / f"{name}.parquet"], "default", columns, bank_column, 8, 0, "utf-8")
    settings = settings_for(source.banks, {"columns": columns})
    banks = check_banks(source.banks, "default", settings)
    return pd.concat([summarise(evaluate(banks, settings, seed), []) for seed in range(seeds)])


if __name__ == "__main__":
    wanted = {"gain": ["mean", "min", "max"], "auc": "mean", "calibration": ["min", "max"], "covered": "mean"}
    for name in FILES:
        print(f"{name}, 10 seeds", scores(Path(sys.argv[1]), name, 10).groupby("method").agg(wanted).round(3), sep="\n")
