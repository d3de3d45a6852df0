import numpy as np
import pandas as pd
import pytest
from dated import assert_recomputes
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from fedenc.common.errors import InputError
from fedenc.simulations import Scenario, federate, generate_banks

SMALL = Scenario(banks=3, rows=(1200, 500), base_rates=(0.15,), categories={"trade": 6}, spread=0.8)
PLAN = {"target": "default", "columns": ["trade"], "time_column": "date", "calendar": "quarterly", "seed": 0}


@settings(max_examples=12)
@given(seed=st.integers(0, 1000), ago=st.integers(0, 700), window=st.sampled_from([None, 200]), who=st.integers(0, 3))
def test_no_label_that_was_unknown_at_a_rows_date_at_any_bank_changes_its_encoding(seed, ago, window, who):
    banks, day = generate_banks(SMALL, seed), pd.Timestamp("2024-12-30") - pd.Timedelta(days=ago)
    changed = {
        name: loans.assign(default=loans["default"] ^ (loans["date"] + pd.Timedelta(days=40) >= day))
        for i, (name, loans) in enumerate(banks.items())
        if who in (i, len(banks))
    }
    before, after = (
        federate(rows, **PLAN, label_delay_days=40, window_days=window) for rows in (banks, banks | changed)
    )
    for name, loans in banks.items():
        early = loans["date"] <= day
        pd.testing.assert_frame_equal(before.training[name][early], after.training[name][early], check_exact=True)


def test_a_row_draws_on_the_latest_release_that_precedes_it():
    banks = generate_banks(SMALL, 0)
    banks["bank 3"] = banks["bank 3"][banks["bank 3"]["date"] > "2023-09-01"]
    run, loans = federate(banks, **PLAN, label_delay_days=40), banks["bank 2"][::9]
    assert [f"{release.as_of}" for release in run.releases[::7]] == ["2023-04-01", "2025-01-01"]
    encoder = run.encoders["bank 2"]
    for (i, day), row in zip(loans["date"].items(), encoder.explain(loans), strict=True):
        preceding = [None, *(release.name for release in run.releases if release.as_of <= day.date())]
        assert row["trade"].release == preceding[-1]
        assert_recomputes(row["trade"].to_json(), run.training["bank 2"]["trade"][i])
    refitted = clone(encoder).fit_transform(banks["bank 2"][["trade", "date"]], banks["bank 2"]["default"])
    pd.testing.assert_frame_equal(refitted, run.training["bank 2"])


def test_a_release_measures_categories_against_their_vintages():
    rng, banks = np.random.default_rng(0), {}
    for name in "abc":
        day = rng.integers(1460, size=8000)
        trade = np.where(rng.random(8000) < 0.8 * (day < 730), "old", rng.choice(["cafe", "vet"], 8000))
        default = rng.random(8000) < np.where(day < 730, 0.03, 0.15)
        banks[name] = pd.DataFrame({"date": day.astype("datetime64[D]"), "trade": trade, "default": default})

    def effect(**dates):
        run = federate(banks, target="default", columns=["trade"], public=["trade"], seed=0, **dates)
        return run.release.columns["trade"].table().set_index("name")["effect"]["old"]

    assert effect() < -0.6
    assert effect(time_column="date", label_delay_days=0, calendar="yearly") == pytest.approx(0, abs=0.15)


def test_a_neutral_blank_never_leaves_the_bank(banks):
    blanked = {name: loans.assign(trade=loans["trade"].mask(loans["default"] == 1)) for name, loans in banks.items()}
    run = federate(blanked, target="default", columns=["trade"], public=["trade"], neutral_missing=["trade"], seed=0)
    assert "" not in run.release.columns["trade"].name.to_pylist()
    loans = blanked["bank 1"]
    assert set(run.training["bank 1"]["trade"][loans["default"] == 1]) == {loans["default"].mean()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "no safe default"),
        ({"label_delay_days": 30, "time_column": None}, "need a time column"),
        ({"label_delay_days": 30_000}, "no period has one to go by"),
        ({"label_delay_days": 30, "columns": ["date"]}, "holds the dates"),
    ],
)
def test_a_federation_in_time_needs_its_dates_and_its_delay(change, message):
    with pytest.raises(InputError, match=message):
        federate(generate_banks(SMALL, 0), **PLAN | change)
