import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from fedenc.common.errors import InputError
from fedenc.simulations import Scenario, generate_banks


def generated(**shape):
    return generate_banks(Scenario(**{"banks": 3, "categories": {"trade": 20}, **shape}), seed=0)


def test_banks_have_the_sizes_and_base_rates_asked_for():
    banks = generated(rows=(40_000, 10_000), base_rates=(0.02, 0.3, 0.1)).values()
    assert [len(loans) for loans in banks] == [40_000, 20_000, 10_000]
    assert [loans["true_rate"].mean() for loans in banks] == pytest.approx([0.02, 0.3, 0.1])
    assert [loans["default"].mean() for loans in banks] == pytest.approx([0.02, 0.3, 0.1], rel=0.1)


@pytest.mark.parametrize(("tail", "ratio"), [(0, 1), (1, 2), (2, 4)])
def test_the_tail_sets_how_fast_shares_fall(tail, ratio):
    counts = generated(tail=tail, rows=(100_000,))["bank 1"]["trade"].value_counts()
    assert counts["trade 1"] / counts["trade 2"] == pytest.approx(ratio, rel=0.06)


@pytest.mark.parametrize("drift", [0, 0.5])
def test_drift_moves_each_categorys_rate_over_time(drift):
    loans = generated(drift=drift, tail=0, categories={"trade": 200})["bank 1"]
    over_time = logit(loans["true_rate"]).groupby(loans["trade"])
    assert (over_time.last() - over_time.first()).std() == pytest.approx(drift, abs=0.06)


def test_a_broken_feed_flips_that_share_of_the_largest_banks_categories():
    sound, broken = generated(rows=(1000, 9000)), generated(rows=(1000, 9000), broken_feed=0.1)
    pd.testing.assert_frame_equal(broken["bank 1"], sound["bank 1"])
    flipped = (broken["bank 3"]["default"] != sound["bank 3"]["default"]).groupby(sound["bank 3"]["trade"]).mean()
    assert np.sort(flipped).tolist() == [0] * 18 + [1] * 2


@pytest.mark.parametrize("shape", [{"banks": 1}, {"rows": (5, 5, 5, 5)}, {"base_rates": (5.0,)}, {"rows": (10**9,)}])
def test_an_impossible_scenario_is_refused(shape):
    with pytest.raises(InputError, match=f"scenario's {next(iter(shape))} is .* It must be"):
        generated(**shape)
