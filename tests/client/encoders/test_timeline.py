import numpy as np
import pandas as pd
import pytest
from dated import assert_recomputes, random_loans, utc_days
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from fedenc.client import CreditTargetEncoder, TargetEncoder
from fedenc.client.encoders import timeline
from fedenc.common.errors import InputError

DATES = {"time_column": "date", "outcome_column": "closed", "label_delay_days": 20}
ENCODERS = [
    CreditTargetEncoder(**DATES),
    CreditTargetEncoder(**DATES, window_days=30, missing="neutral"),
    TargetEncoder(**DATES),
    TargetEncoder(**DATES, window_days=90, refresh="quarterly", output="log_odds", missing=["trade"]),
    TargetEncoder(**DATES, window_days=30, refresh="daily", smooth=5, min_count=2),
]
each_encoder = pytest.mark.parametrize("encoder", ENCODERS, ids=range(len(ENCODERS)))


def known_days(loans):
    return np.maximum(utc_days(loans["date"]) + 20, utc_days(loans["closed"]))


@each_encoder
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), share=st.floats(0, 1))
def test_no_label_that_was_unknown_at_a_rows_date_changes_its_encoding(encoder, seed, share):
    loans, labels = random_loans(seed)
    days = utc_days(loans["date"])
    day = np.quantile(days, share, method="lower")
    redrawn = np.random.default_rng(seed).choice([0, 1, np.nan], len(labels), p=[0.2, 0.7, 0.1])
    changed = np.where(known_days(loans) >= day, redrawn, labels)
    before, after = (clone(encoder).fit_transform(loans, y)[days <= day] for y in (labels, changed))
    pd.testing.assert_frame_equal(before, after, check_exact=True)


@each_encoder
def test_adding_periods_gives_what_fitting_them_all_would(encoder):
    loans, labels = random_loans(1, 300)
    loans.loc[loans["date"] > "2021-10-01", "town"] += 100
    grown = clone(encoder)
    for _, at in sorted(loans.groupby(loans["date"].dt.to_period("Q")).indices.items()):
        grown.partial_fit(loans.iloc[at], labels[at]).transform(loans.iloc[at[:1]])
    pd.testing.assert_frame_equal(grown.transform(loans), clone(encoder).fit_transform(loans, labels), atol=1e-9)


def test_adding_a_period_refits_no_earlier_one(monkeypatch):
    loans, labels = random_loans(1, 300)
    old = (loans["date"] < "2021-10-01").to_numpy()
    encoder = TargetEncoder(**DATES)
    before = encoder.fit_transform(loans[old], labels[old])
    encoder.partial_fit(loans[~old], labels[~old])
    monkeypatch.delattr(timeline, "fit_smoothing")
    pd.testing.assert_frame_equal(encoder.transform(loans[old]), before, check_exact=True)


@pytest.mark.parametrize("window", [None, 60])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_within_one_vintage_a_fixed_m_gives_the_plain_formula_on_the_months_before(window, zone):
    loans, labels = random_loans(2, 90, zone=zone)
    encoder = TargetEncoder(**DATES, smooth=7, window_days=window, initial_rate=np.nan)
    starts = utc_days(loans["date"]).astype("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]").astype(int)
    values, known, checked = encoder.fit_transform(loans, labels)["town"], known_days(loans), 0
    for value, start, town in zip(values, starts, loans["town"], strict=True):
        seen = ~np.isnan(labels) & (known < start) & (known >= start - (window or 10**6))
        own = labels[seen & (loans["town"] == town).to_numpy()]
        if 0 < labels[seen].sum() < seen.sum():
            assert value == pytest.approx((own.sum() + 7 * labels[seen].mean()) / (len(own) + 7))
            checked += 1
    assert checked > 40


@pytest.mark.parametrize("binary", [True, False])
def test_a_category_is_not_safe_for_being_old(binary):
    rng, rows = np.random.default_rng(0), 40_000
    day = rng.integers(1460, size=rows)
    trade = np.where(rng.random(rows) < 0.8 * (day < 730), "", rng.choice(["cafe", "vet", "inn"], rows))
    rate = np.where(day < 730, 0.03, 0.15) * np.where(trade == "inn", 1.4, np.where(trade == "vet", 0.6, 1))
    X, y = pd.DataFrame({"date": day.astype("datetime64[D]"), "trade": trade}), (rng.random(rows) < rate) * (2 - binary)
    new = pd.DataFrame({"date": "1980-01-01", "trade": ["", "cafe", "inn"]})
    undated = TargetEncoder().fit(X[["trade"]], y).transform(new)["trade"]
    kind = "auto" if binary else "continuous"
    blank, cafe, inn = (
        TargetEncoder(time_column="date", label_delay_days=0, target_type=kind).fit(X, y).transform(new)["trade"]
    )
    assert undated[0] < 0.35 * undated[1]
    assert (blank / cafe, inn / cafe) == pytest.approx((1, 1.45), abs=0.15)


@pytest.mark.parametrize("fit", ["fit_transform", "transform"])
def test_a_neutral_missing_value_gets_the_base_rate_whatever_its_loans_did(fit):
    X = pd.DataFrame({"trade": [None] * 50 + ["cafe", "vet"] * 75})
    y = [1] * 50 + [0] * 140 + [1] * 10
    encoder = TargetEncoder(missing="neutral").fit(X, y)
    values = encoder.fit_transform(X, y) if fit == "fit_transform" else encoder.transform(X)
    assert set(values["trade"][:50]) == {encoder.transform(X[:1]).iloc[0, 0]} == {0.3}
    assert TargetEncoder(missing="neutral").fit(X[50:], y[50:]).transform(X[:1]).iloc[0, 0] == 10 / 150


@pytest.mark.filterwarnings("ignore::fedenc.common.errors.StaleHistory")
@pytest.mark.parametrize(
    "encoder", [*ENCODERS, TargetEncoder(), TargetEncoder(smooth=0), TargetEncoder(target_type="continuous")], ids=str
)
def test_every_explanation_recomputes_to_the_served_value(encoder):
    (loans, labels), (new, _) = random_loans(3, 600), random_loans(4, 80, 700)
    X, y = (loans, labels) if encoder.time_column else (loans[["trade", "town"]], np.nan_to_num(labels))
    new = pd.concat([new.assign(town=new["town"] + 5), new[:1].assign(date=pd.Timestamp("2000-01-01"))])
    fitted = clone(encoder).fit(X, y)
    explained = fitted.explain(new)
    for row, served in zip(explained, fitted.transform(new).to_dict("records"), strict=True):
        for column, value in served.items():
            assert_recomputes(row[column].to_json(), value)
    sources = {found.source for row in explained for found in row.values()}
    assert sources >= {"own", "prior", *["initial"] * bool(encoder.time_column)}
    assert ("neutral" in sources) == (encoder.missing != "category")


def test_a_joint_explanation_recomputes_and_names_its_release(run, banks):
    new = pd.concat([banks["bank 1"][:200], banks["bank 1"][:1].assign(town="nowhere")])
    explained = run.encoders["bank 4"].explain(new)
    for row, served in zip(explained, run.encoders["bank 4"].transform(new)["town"], strict=True):
        assert_recomputes(row["town"].to_json(), served)
    assert {row["town"].source for row in explained} == {"joint", "others", "own", "prior"}
    assert f"It draws on release {run.release.name}." in str(explained[0]["town"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time_column": None}, "label_delay_days is 20. It must be None without a time_column"),
        ({"refresh": "weekly"}, "refresh is 'weekly'"),
        ({"missing": ["city"]}, "It must name only X's columns"),
    ],
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        TargetEncoder(**DATES | change).fit(*random_loans(0))


def test_a_later_label_cannot_choose_the_targets_type_and_amounts_get_no_made_up_start():
    loans, labels = random_loans(0)
    labels[loans["date"].argmax()] = 0.5
    with pytest.raises(InputError, match="target_type='continuous'"):
        TargetEncoder(**DATES).fit(loans, labels)
    assert (
        TargetEncoder(**DATES, target_type="continuous")
        .fit_transform(loans, labels)
        .iloc[loans["date"].argmin()]
        .isna()
        .all()
    )


def test_the_table_is_the_one_that_the_next_period_is_served_from():
    loans, labels = random_loans(0, 600)
    encoder = TargetEncoder(**DATES, window_days=200).fit(loans, labels)
    table = encoder.table().query("column == 'trade'")
    start = (pd.Timestamp(known_days(loans)[~np.isnan(labels)].max(), unit="D").to_period("M") + 1).start_time
    new = pd.DataFrame({"trade": table["category"], "town": 1, "date": start})
    assert encoder.transform(new)["trade"].tolist() == table["value"].tolist()


@each_encoder
def test_the_date_format_that_the_fitted_rows_settle_reads_one_applicant(encoder):
    loans, labels = random_loans(0)
    fitted = clone(encoder).fit(loans.assign(date=loans["date"].dt.strftime("%d/%m/%Y")), labels)
    typed, clear = (fitted.transform(loans[:1].assign(date=day)) for day in ("03/09/2021", "2021-09-03"))
    pd.testing.assert_frame_equal(typed, clear)
    with pytest.raises(InputError, match="found '09/13/2021'"):
        fitted.transform(loans[:1].assign(date="09/13/2021"))


def test_one_releases_evidence_cannot_be_used_on_dated_rows(run):
    with pytest.raises(InputError, match="joint encoder with a time_column"):
        TargetEncoder(**DATES, evidence=run.encoders["bank 1"].evidence).fit(*random_loans(0))
