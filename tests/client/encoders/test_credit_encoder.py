import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from dated import random_loans, utc_days
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fedenc.client import CreditTargetEncoder
from fedenc.common.errors import InputError, StaleHistory

COLUMNS = ["trade", "town"]


def naive(loans, labels, known, rows, window, beta=0.95, gamma=0.2):
    """Row by row, straight from the formula."""

    def rate(chosen):
        n, s = chosen.sum(), labels[chosen].sum()
        return None if not n else s / n if 0 < s < n else (s + 0.5) / (n + 1)

    def in_window(day):
        return ~np.isnan(labels) & (known < day) & (known >= day - (window or 10**6))

    out = []
    for day, (_, row) in zip(utc_days(rows["date"]), rows.iterrows(), strict=True):
        inside = in_window(day)
        g = rate(inside) or rate(~np.isnan(labels) & (known < day))
        for column in COLUMNS:
            names, name = loans[column].fillna("").to_numpy(), "" if pd.isna(row[column]) else row[column]
            n, s = (inside & (names == name)).sum(), labels[inside & (names == name)].sum()
            if g is None or not n:
                out.append(0.05 if g is None else g * beta**2)
                continue
            a, largest = max(5, 0.1 * n), pd.Series(names[inside]).value_counts().max()
            value = (s + a * g) / (n + a) * beta ** (1 - n / largest) + gamma * (g - (rate(in_window(day - 30)) or g))
            out.append(min(max(value, 0.05 * g), 1 - 0.05 * (1 - g)))
    return np.reshape(out, (-1, len(COLUMNS)))


def test_the_worked_example():
    """In the last 180 days, 12,843 loans with 542 defaults beside 25,600; base rates 4.32% and, earlier, 4.15%."""
    groups = [("a", 100, 12_843, 542), ("b", 100, 25_600, 1_118), ("c", 100, 1_557, 68), ("old", 200, 10_000, 347)]
    loans = pd.DataFrame(
        [(name, ago, i < defaults) for name, ago, rows, defaults in groups for i in range(rows)],
        columns=["trade", "ago", "default"],
    )
    X = loans[["trade"]].assign(date=pd.Timestamp("2024-01-01") - pd.to_timedelta(loans["ago"], "D"))
    encoder = CreditTargetEncoder(time_column="date", label_delay_days=0).fit(X, loans["default"])
    new = pd.DataFrame({"trade": ["a", "unseen"], "date": "2024-01-01"})
    assert encoder.transform(new)["trade"].tolist() == pytest.approx([0.041565, 0.0432 * 0.95**2], abs=5e-7)


@pytest.mark.filterwarnings("ignore::fedenc.common.errors.StaleHistory")
@given(
    seed=st.integers(0, 10**6),
    zone=st.sampled_from([None, "Asia/Shanghai", "America/New_York"]),
    window=st.sampled_from([1, 20, 180, None]),
    delay=st.sampled_from([0, 1, 45]),
    outcomes=st.booleans(),
)
def test_results_equal_a_naive_reference(seed, zone, window, delay, outcomes):
    (loans, labels), (new, _) = random_loans(seed, 60, zone=zone), random_loans(seed + 1, 12, 600, "Europe/Paris")
    known = np.maximum(utc_days(loans["date"]) + delay, utc_days(loans["closed"]) * outcomes)
    X = loans if outcomes else loans.drop(columns="closed")
    encoder = CreditTargetEncoder(
        time_column="date", label_delay_days=delay, outcome_column="closed" if outcomes else None, window_days=window
    )
    training = encoder.fit_transform(X, labels)
    assert training.index.equals(loans.index)
    np.testing.assert_allclose(training, naive(loans, labels, known, loans, window), rtol=1e-12)
    np.testing.assert_array_equal(encoder.transform(X), training)
    np.testing.assert_allclose(encoder.transform(new), naive(loans, labels, known, new, window), rtol=1e-12)
    np.testing.assert_array_equal(
        pd.concat(encoder.transform(new[i : i + 1]) for i in range(3)), encoder.transform(new)[:3]
    )


def test_rows_of_one_day_see_none_of_each_others_labels():
    X = pd.DataFrame({"date": ["2024-01-01 08:00", "2024-01-01 23:00", "2024-01-02 00:00"], "trade": "cafe"})
    values = CreditTargetEncoder(time_column="date", label_delay_days=0, initial_rate=np.nan).fit_transform(
        X, [1, 0, 1]
    )
    assert values["trade"].isna().tolist() == [True, True, False]


def test_every_kind_of_table_gives_the_same(make_frame):
    loans, labels = random_loans(0)
    columns = {"date": loans["date"].dt.strftime("%Y-%m-%d").tolist(), "town": loans["town"].tolist()}
    expected = CreditTargetEncoder(time_column="date", label_delay_days=9).fit_transform(pd.DataFrame(columns), labels)
    X = make_frame(columns)
    encoder = CreditTargetEncoder(time_column=0 if isinstance(X, np.ndarray) else "date", label_delay_days=9)
    np.testing.assert_array_equal(encoder.fit_transform(X, labels), expected)
    np.testing.assert_array_equal(encoder.transform(X), expected)


def test_it_works_in_a_pipeline_and_names_one_column_for_each_encoded_one():
    loans, labels = random_loans(0)
    encoder = CreditTargetEncoder(time_column="date", outcome_column="closed")
    with config_context(transform_output="pandas"):
        model = make_pipeline(clone(encoder), LogisticRegression()).fit(loans, np.nan_to_num(labels))
    assert list(model[0].get_feature_names_out(loans.columns)) == list(model[1].feature_names_in_) == COLUMNS
    new = loans.drop(columns="closed")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model[0])).transform(new), model[0].transform(new))


def test_a_column_of_near_unique_codes_takes_memory_for_its_rows_and_not_for_days_times_categories():
    rng = np.random.default_rng(0)
    days, codes = rng.integers(2000, size=200_000), rng.integers(150_000, size=200_000)
    X = pd.DataFrame({"date": days.astype("datetime64[D]"), "code": codes})
    tracemalloc.start()
    CreditTargetEncoder(time_column="date", label_delay_days=0).fit_transform(X, rng.random(len(X)) < 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(X)


def test_rows_long_after_the_last_label_get_a_warning():
    loans, labels = random_loans(0)
    encoder = CreditTargetEncoder(time_column="date", outcome_column="closed").fit(loans, labels)
    with pytest.warns(StaleHistory, match="partial_fit"):
        encoder.transform(loans.assign(date="2030-01-01"))


@pytest.mark.parametrize(
    ("settings", "spoil", "message"),
    [
        ({"outcome_column": None}, {}, "The label delay has no safe default"),
        ({"time_column": "day"}, {}, "there is no column 'day'"),
        ({"label_delay_days": -1}, {}, "label_delay_days is -1"),
        ({"beta": 0}, {}, "beta is 0"),
        ({}, {"date": ["2021-01-01", None, "2021-01-01"]}, "column 'date': the date is missing in 1 row, at index b"),
        ({}, {"date": ["2021-01-01", "2021-01-01", "soon"]}, "column 'date': found 'soon' in 1 row, at index c"),
        ({}, {"date": "01/02/2021"}, "column 'date': the day could be first or the month could"),
        ({}, {"closed": "2020-01-01"}, "column 'closed': the date is before the loan's own in 2 rows"),
        ({}, {"closed": ""}, "column 'closed': the date is missing in 2 rows, first at index a"),
    ],
)
def test_bad_input_is_refused_with_its_column_and_row(settings, spoil, message):
    X = pd.DataFrame({"date": "2021-01-01", "closed": "2021-06-01", "trade": "cafe", **spoil}, index=list("abc"))
    with pytest.raises(InputError, match=message):
        CreditTargetEncoder(**{"time_column": "date", "outcome_column": "closed", **settings}).fit(X, [0, 1, None])
