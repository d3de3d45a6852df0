import numpy as np
import pandas as pd
import pytest

from fedenc.client import CreditTargetEncoder, TargetEncoder, tune_over_time, validate_over_time
from fedenc.client.validation.over_time import Limits, judge
from fedenc.common.errors import InputError

DATES = {"time_column": "date", "label_delay_days": 30}


def loans(shock=0.0, rows=60_000):
    rng = np.random.default_rng(0)
    day, trade = rng.integers(1100, size=rows), rng.integers(4, size=rows)
    rate = 0.03 + 0.01 * trade + shock * (day > 800) * (trade == 3)
    return pd.DataFrame({"date": day.astype("datetime64[D]"), "trade": trade}), rng.random(rows) < rate


@pytest.mark.parametrize("encoder", [CreditTargetEncoder(**DATES), TargetEncoder(**DATES, window_days=360)])
def test_a_shock_fails_the_window_that_it_falls_in_and_its_category_moves_most(encoder):
    steady, shocked = (validate_over_time(encoder, *loans(shock)) for shock in (0, 0.3))
    assert (steady.verdicts["within_limit"].item(), shocked.passed, len(shocked.windows)) == (True, False, 10)
    failing = shocked.windows[shocked.windows["gap"] > 0.015]
    assert failing["start"].min() >= np.datetime64(690, "D")
    assert shocked.movement["category"][0] == "3"
    assert shocked.verdicts["moved"].item() >= 1


def test_each_window_is_predicted_by_an_encoder_fitted_on_what_was_known_before_it():
    X, y = loans(0.1, 5000)
    windows = validate_over_time(CreditTargetEncoder(**DATES), X, y).windows
    for (_, window), end in zip(windows.iterrows(), [*windows["start"][1:], pd.Timestamp.max], strict=True):
        past, inside = (
            X["date"] + pd.Timedelta(days=30) < window["start"],
            X["date"].between(window["start"], end, "left"),
        )
        predicted = CreditTargetEncoder(**DATES).fit(X[past], y[past]).transform(X[inside].assign(date=window["start"]))
        expected = (inside.sum(), predicted["trade"].mean(), y[inside].mean())
        assert (window["rows"], window["predicted"], window["actual"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("points", "passed"),
    [([1, 2, 3, 1, 2, 3], True), ([3, 1, 2, 3, 4, 1], False), ([1, 15, 1], False), ([2, 2, 2, 2], True)],
)
def test_a_gap_must_stay_small_and_not_rise_three_times_running(points, passed):
    assert judge(pd.DataFrame({"column": "a", "gap": np.array(points) / 1000}), Limits())["passed"].item() == passed


def test_tuning_prefers_a_short_window_after_a_shock_and_scores_as_the_validation_does():
    X, y = loans(0.3)
    steady, shocked = (tune_over_time(CreditTargetEncoder(**DATES), *rows) for rows in (loans(), (X, y)))
    assert (len(shocked), steady["window_days"][0], shocked["window_days"][0]) == (36, 360, 90)
    best = shocked[["window_days", "beta", "gamma"]].to_dict("records")[0]
    verdicts = validate_over_time(CreditTargetEncoder(**DATES, **best), X, y).verdicts
    assert verdicts["largest_gap"].item() == pytest.approx(shocked["largest_gap"][0])


def test_no_window_is_scored_on_the_initial_rate():
    windows = validate_over_time(TargetEncoder(**DATES, refresh="yearly", initial_rate=np.nan), *loans()).windows
    assert windows["predicted"].between(0.04, 0.05).all()


def test_too_short_a_history_and_an_undated_encoder_are_refused():
    X, y = loans(rows=100)
    with pytest.raises(InputError, match="Only 0 dates come after the first label"):
        validate_over_time(CreditTargetEncoder(time_column="date", label_delay_days=5000), X, y)
    with pytest.raises(InputError, match="has a time_column"):
        validate_over_time(TargetEncoder(), X, y)
    with pytest.raises(InputError, match="beta is 7"):
        tune_over_time(CreditTargetEncoder(**DATES), X, y, beta=[7])
