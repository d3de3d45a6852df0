"""Dated loans for tests, and an auditor's way to check an explanation."""

import json
import math

import numpy as np
import pandas as pd
import pytest


def random_loans(seed, rows=150, days=400, zone=None):
    """Unsorted, with ties, long gaps, blanks, open outcomes, and a day on which each label was known."""
    rng = np.random.default_rng(seed)
    day = rng.choice(rng.integers(days, size=max(rows // 4, 1)), rows)
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D") + pd.to_timedelta(rng.integers(24, size=rows), "h")
    when = when.tz_localize("UTC").tz_convert(zone) if zone else when
    loans = pd.DataFrame(
        {
            "trade": rng.choice(np.array(["cafe", "vet", "inn", "farm", None]), rows, p=[0.5, 0.2, 0.1, 0.1, 0.1]),
            "date": when,
            "town": rng.integers(25, size=rows),
            "closed": when + pd.to_timedelta(rng.integers(90, size=rows), "D"),
        },
        index=rng.permutation(rows),
    )
    return loans, np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows) < 0.25)


def utc_days(column):
    instants = column.dt.tz_convert("UTC").dt.tz_localize(None) if column.dt.tz else column
    return instants.to_numpy().astype("datetime64[D]").astype(int)


def assert_recomputes(record, served):
    """From the JSON alone: each step from the inputs, and the last to the served value."""
    record, known = json.loads(record) if isinstance(record, str) else record, {}
    for figure in record["figures"]:
        functions = {"min": min, "max": max, "exp": math.exp, "log": math.log, "__builtins__": {}}
        known[figure["name"]] = eval(figure["formula"], functions, known) if figure["formula"] else figure["value"]
        assert known[figure["name"]] == pytest.approx(figure["value"], rel=1e-9, abs=1e-12)
    assert record["figures"][-1]["formula"]
    assert (known[figure["name"]], record["value"]) == pytest.approx((served, served), rel=1e-9, abs=1e-12)
