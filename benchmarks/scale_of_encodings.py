"""Declines under one model and cutoff when the release is a year newer: `python benchmarks/scale_of_encodings.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedenc.simulations import federate

COLUMNS = ["naics", "city"]


def three_years_before(loans, year):
    return {name: rows[rows["date"].dt.year.between(year - 3, year - 1)] for name, rows in loans.items()}


if __name__ == "__main__":
    table = pd.read_parquet(Path(sys.argv[1], "sba_504.parquet"))
    loans = {name: table[table["lender"] == name] for name in table["lender"].value_counts().index[:8]}
    bank = next(iter(loans))
    for year in (2003, 2004, 2005, 2006):
        books = [three_years_before(loans, year + later) for later in (0, 1)]
        runs = [federate(book, target="default", columns=COLUMNS, seed=0) for book in books]
        applicants, found = loans[bank][loans[bank]["date"].dt.year == year + 1], {}
        for scale in ("rate", "log_odds"):
            old, new = (clone(run.encoders[bank]).set_params(output=scale) for run in runs)
            (X, y), newer = ((book[bank][COLUMNS], book[bank]["default"]) for book in books)
            model = make_pipeline(StandardScaler(), LogisticRegression()).fit(old.fit_transform(X, y), y)
            scores = [model.decision_function(one.transform(applicants)) for one in (old, new.fit(*newer))]
            found[scale] = [f"{(side > np.quantile(scores[0], 0.8)).mean():.0%}" for side in scores]
        print(year, f"base rate {old.base_rate_:.1%} to {new.base_rate_:.1%}", found)
