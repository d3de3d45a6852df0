import numpy as np
import pytest
from scipy.optimize import approx_fprime

from fedenc.client.encoders.blend import Others
from fedenc.client.encoders.likelihood import _cost, fit_population, fit_strength
from fedenc.common.statistics.effects import VARIANCE_PER_WEIGHT, rate_of
from fedenc.common.statistics.tally import Tally, Target, tally

BASE = 0.3


def drawn(size):
    rng = np.random.default_rng(0)
    common = rng.normal(0.2, np.sqrt(0.15), size)
    rows, weight = rng.integers(0, 200, size), rng.uniform(5, 100, size) * (rng.random(size) < 0.8)
    effect = rng.normal(common, np.sqrt(0.06 + VARIANCE_PER_WEIGHT / np.maximum(weight, 1))) * (weight > 0)
    defaults = rng.binomial(rows, rate_of(rng.normal(common, np.sqrt(0.04)), BASE))
    return Tally(rows.astype(float), defaults.astype(float)), Others(effect, weight)


@pytest.mark.parametrize("size", [1400, 30_000], ids=["whole", "sampled"])
def test_the_population_that_made_the_data_is_found(size):
    found = fit_population(*drawn(size), BASE)
    assert (found.typical, found.between, found.others, found.own) == pytest.approx((0.2, 0.15, 0.06, 0.04), abs=0.025)


def test_the_fit_does_not_depend_on_the_order_of_categories():
    own, others = drawn(5000)
    order = np.random.default_rng(1).permutation(5000)
    assert fit_population(own.take(order), others.take(order), BASE) == fit_population(own, others, BASE)


@pytest.mark.parametrize("point", [[0.0, -2, -3, -4], [3.0, 1, -6, 0], [-9.0, 0, -5, -5]])
def test_the_gradient_matches_finite_differences(point):
    arguments = (*drawn(200), np.linspace(1, 3, 200), BASE)
    numeric = approx_fprime(np.array(point), lambda at: _cost(at, *arguments)[0], 1e-6)
    assert _cost(np.array(point), *arguments)[1] == pytest.approx(numeric, rel=1e-3, abs=1e-2)


def test_a_continuous_targets_strength_is_the_ratio_of_its_variances():
    rng = np.random.default_rng(0)
    codes = rng.integers(3000, size=30_000)
    target = Target.of(rng.normal(rng.normal(50, 2, 3000)[codes], 6), binary=False)
    assert fit_strength(tally(codes, 3000, target), target) == pytest.approx(9, rel=0.1)
