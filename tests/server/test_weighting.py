import numpy as np
import pytest

from fedenc.server.weighting import Estimate, fixed_effect, heterogeneity, random_effects, smooth, weighted_mean

# The BCG vaccine trials (Colditz et al., 1994): vaccinated positive and negative, control positive and negative.
TRIALS = np.array(
    [
        [4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27],
        [119, 300, 228, 13536, 5036, 1361, 2537, 87886, 7470, 1699, 50448, 2493, 16886],
        [11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29],
        [128, 274, 209, 12619, 5761, 1079, 619, 87892, 7232, 1600, 27197, 2338, 17825],
    ]
)


def test_the_bcg_trials_give_metafors_results():
    a, b, c, d = TRIALS
    values, weights = np.log(a / (a + b) / (c / (c + d))), 1 / (1 / a - 1 / (a + b) + 1 / c - 1 / (c + d))
    for method, expected in [
        (fixed_effect, (-0.4303, -0.5097, -0.3509)),
        (random_effects, (-0.7141, -1.0644, -0.3638)),
    ]:
        joint = method(values, weights)
        assert (joint.value, joint.value - joint.margin, joint.value + joint.margin) == pytest.approx(
            expected, abs=5e-5
        )
    spread = heterogeneity(values, weights)
    assert (spread.q, spread.tau2) == pytest.approx((152.2330, 0.3088), abs=5e-5)


def test_the_variance_between_banks_is_never_negative():
    assert heterogeneity(np.array([1.0, 1.01, 0.99]), np.ones(3)).tau2 == 0


def test_no_weight_is_no_evidence():
    joint = weighted_mean(np.array([0.0, 2.0]), np.array([1.0, 1.0]))
    np.testing.assert_array_equal(joint.value, [np.nan, 0.5])
    assert smooth(joint)[0] == 0


def test_smoothing_shrinks_by_the_share_of_variance_that_is_real():
    values = np.random.default_rng(0).normal(0, np.sqrt(1 + 3), 20_000)
    assert smooth(Estimate(values, np.full(20_000, 3.0))) == pytest.approx(values / 4, rel=0.1)
