"""What joining adds to whole models, out of time: `python benchmarks/downstream.py FOLDER`."""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fedenc.client.encoders.history import Clock
from fedenc.common.protocol.plan import Settings
from fedenc.simulations.dated import check_dated, periods_for, run_periods
from fedenc.simulations.models import models_in_time
from fedenc.simulations.sources import file_source

APPLICANT = ["loan_amnt", "annual_inc", "dti", "revol_util", "inq_last_6mths", "term_months"]
CLUB = ["emp_title", "purpose", "sub_grade", "zip_code"]
FAMILIES = {"emp_title": [{"pattern": r"\S+$"}], "sub_grade": [1], "zip_code": [2, 1]}
TRIALS = {
    "lending_club, flat": ("addr_state", [*APPLICANT, "int_rate"], CLUB, {}),
    "lending_club, parents": ("addr_state", [*APPLICANT, "int_rate"], CLUB, FAMILIES),
    "lending_club, parents, more columns": (
        "addr_state", [*APPLICANT, "int_rate"], [*CLUB, "emp_length", "home_ownership"], FAMILIES,
    ),
    "lending_club, no grade or rate": (
        "addr_state", APPLICANT, ["emp_title", "purpose", "zip_code"], {"emp_title": FAMILIES["emp_title"]},
    ),
    "lending_club, 30 states": ("addr_state", [*APPLICANT, "int_rate"], CLUB, {"sub_grade": [1]}, 30),
    "lending_club, 30 states, no rate": ("addr_state", APPLICANT, CLUB, {"sub_grade": [1]}, 30),
    "sba_504, flat": ("lender", ["gross_approval", "term_months"], ["naics", "city"], {}),
    "sba_504, parents": ("lender", ["gross_approval", "term_months"], ["naics", "city"], {"naics": [4, 3, 2]}),
}  # fmt: skip


def uplift(seed, path, bank_column, numeric, columns, parents, count=8):
    source = file_source([path], "default", columns, bank_column, count, 0, ["date", *numeric])
    calendar = "yearly" if bank_column == "lender" else "quarterly"
    plan, clock = Settings(columns=columns, parents=parents, label_delay_days=0, calendar=calendar), Clock("date")
    banks = check_dated(source.banks, "default", plan, clock)
    run = run_periods(banks, plan, clock, periods_for(banks, plan), seed)
    loans = {name: bank.loans for name, bank in banks.items()}
    found = models_in_time(replace(source, numeric=numeric), loans, run.history, plan, seed)
    return pd.DataFrame(found["overall"]).assign(scored=found["held_out"]).query("measure == 'AUC'")


if __name__ == "__main__":
    for name, trial in TRIALS.items():
        runs = pd.concat(uplift(s, Path(sys.argv[1], f"{name.partition(',')[0]}.parquet"), *trial) for s in range(3))
        print(name, runs.groupby(["scored", "model", "against"]).mean(numeric_only=True).round(4).to_string(), sep="\n")
