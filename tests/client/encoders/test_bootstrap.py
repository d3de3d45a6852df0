import numpy as np
import pytest

from fedenc.client.encoders.bootstrap import mean_interval, rate_interval
from fedenc.common.statistics.tally import Tally, Target


def closed_form(rows, defaults):
    return np.ravel(rate_interval(Tally(np.array([rows], float), np.array([defaults], float))))


@pytest.mark.parametrize(("rows", "defaults"), [(1, 0), (12, 0), (12, 12), (40, 3), (300, 45)])
def test_the_closed_form_matches_reweighting_every_row(rows, defaults):
    labels, sizes = np.r_[np.arange(rows) < defaults, 1, 0], np.r_[np.ones(rows), 0.5, 0.5]
    weights = np.random.default_rng(0).dirichlet(sizes, 40_000)
    lower, upper = closed_form(rows, defaults)
    assert 0 < lower < upper < 1
    assert np.quantile(weights @ labels, [0.025, 0.975]) == pytest.approx([lower, upper], abs=0.015 * (upper - lower))


def test_with_many_rows_it_matches_drawing_rows_with_replacement():
    resampled = np.random.default_rng(0).choice(np.arange(2000) < 200, (10_000, 2000)).mean(axis=1)
    assert np.quantile(resampled, [0.025, 0.975]) == pytest.approx(closed_form(2000, 200), abs=0.001)


@pytest.mark.parametrize("weight", [None, 3.0])
def test_a_continuous_interval_has_the_width_of_the_standard_error(weight):
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1], 1000)
    values = rng.normal(1e6 + codes, 1 + 2 * codes)
    target = Target.of(values, False, weight and np.full(2000, weight))
    lower, upper = mean_interval(codes, 2, target, 2000, rng)
    by_category = values.reshape(2, -1)
    assert (lower + upper) / 2 == pytest.approx(by_category.mean(axis=1), abs=0.02)
    assert upper - lower == pytest.approx(3.92 * by_category.std(axis=1) / np.sqrt(1000 * (weight or 1)), rel=0.07)
