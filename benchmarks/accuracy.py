"""Log-loss gain on real loans: `python benchmarks/accuracy.py FOLDER`, where FOLDER has the Parquet files."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fedenc.simulations.evaluation import evaluate, summarise
from fedenc.simulations.federation import check_banks, settings_for
from fedenc.simulations.sources import file_source

FILES = {
    "sba_504": ("lender", ["naics", "city"]),
    "lending_club": ("addr_state", ["emp_title", "purpose", "sub_grade"]),
}


def by_bank(folder, name, seeds, **plan):
    bank_column, columns = FILES[name]
    source = file_source([folder / f"{name}.parquet"], "default", columns, bank_column, 8, 0)
    settings = settings_for(source.banks, {"columns": columns, **plan})
    banks = check_banks(source.banks, "default", settings)
    return [evaluate(banks, settings, seed) for seed in range(seeds)]


def scores(folder, name, seeds):
    """What `fedenc simulate --banks 8` reports for all banks together: a row per seed and method."""
    return pd.concat([summarise(one, []) for one in by_bank(folder, name, seeds)])


def with_parents(folder, seeds):
    """The within-bank AUC of `naics`, with banks weighted by their rows and equally."""
    codes = pd.read_parquet(folder / "sba_504.parquet")["naics"].dropna().unique()
    at_random = {"table": dict(zip(codes, np.random.default_rng(0).integers(40, size=len(codes)), strict=True))}
    found = {}
    for label, parents in {"flat": [], "[4, 3, 2]": [4, 3, 2], "[3]": [3], "at random": [at_random]}.items():
        all_seeds = pd.concat(by_bank(folder, "sba_504", seeds, columns=["naics"], parents={"naics": parents}))
        for method in ("alone", "joint"):
            rows = all_seeds[all_seeds["method"] == method]
            by_rows = {name: np.average(rows[name], weights=rows["rows"]) for name in ("auc", "gain")}
            found[label, method] = {**by_rows, "auc, equally": rows["auc"].mean()}
    return pd.DataFrame(found).T


if __name__ == "__main__":
    wanted = {"gain": ["mean", "min", "max"], "auc": "mean", "calibration": ["min", "max"], "covered": "mean"}
    for name in FILES:
        print(f"{name}, 10 seeds", scores(Path(sys.argv[1]), name, 10).groupby("method").agg(wanted).round(3), sep="\n")
    print("naics with parents, 10 seeds", with_parents(Path(sys.argv[1]), 10).round(4), sep="\n")
