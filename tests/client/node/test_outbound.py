import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedenc.client.node import outbound
from fedenc.client.node.noise import geometric_noise
from fedenc.common.protocol.keystream import Keystream
from fedenc.common.statistics.effects import GRID_BOUNDS, VARIANCE_PER_WEIGHT
from fedenc.common.statistics.tally import Tally


def cell(rows, defaults):
    return Tally(np.array([rows], float), np.array([defaults], float))


@pytest.mark.parametrize(("rows", "base"), [(20, 0.3), (100, 0.05), (2000, 0.01)])
def test_a_weight_is_the_inverse_of_the_resampled_variance(rows, base):
    rng, resamples = np.random.default_rng(0), 20_000
    labels = np.arange(rows) < rows * base
    noise = geometric_noise(resamples, 2.0, Keystream(bytes(32)))
    resampled = Tally(np.full(resamples, float(rows)), rng.choice(labels, (resamples, rows)).sum(axis=1) + noise)
    weight, weighted = outbound.terms(resampled, rng.random((resamples, 3)), base, noise.var()).T / 16
    effects = (resampled.total - rows * base) / (rows * base * (1 - base))
    assert weight.mean() == pytest.approx(1 / effects.var(), rel=0.03)
    assert weighted.var() == pytest.approx(VARIANCE_PER_WEIGHT * weight.mean(), rel=0.04)


def test_a_weight_does_not_depend_on_the_outcome():
    draws = np.full((1, 3), 0.4)
    assert len({outbound.terms(cell(200, defaults), draws, 0.05, 0.36)[0, 0] for defaults in (-1, 0, 10, 200)}) == 1


def test_rounding_is_unbiased_even_far_below_one_step():
    many = Tally(np.full(200_000, 2.0), np.ones(200_000))
    information = 2 * 0.02 * 0.98
    weight = information**2 / (information + 0.36)
    terms = outbound.terms(many, np.random.default_rng(0).random((200_000, 3)), 0.02, 0.36)
    assert terms.mean(axis=0) / 16 == pytest.approx([weight, weight * 0.96 / information], rel=0.03)


def test_small_cells_do_not_vote():
    assert outbound.votes(cell(22, 5), 0.1).tolist() == [[-1, -1]]
    assert outbound.votes(cell(23, 5), 0.1).min() >= 0


@pytest.mark.parametrize("defaults", [-2, 0, 10, 100, 103])
def test_a_vote_is_the_interval_rounded_outward(defaults):
    (lower,), (upper,) = outbound.vote_interval(cell(100, defaults), 0.1)
    first, last = outbound.votes(cell(100, defaults), 0.1)[0]
    assert GRID_BOUNDS[first] < lower <= GRID_BOUNDS[first + 1]
    assert GRID_BOUNDS[last] < upper <= GRID_BOUNDS[last + 1]


def test_only_a_vote_that_misses_the_region_is_left_out():
    votes = np.array([[2, 7], [2, 8], [10, 12], [11, 12], [-1, -1]])
    assert outbound.outvoted(votes, np.array([[8, 10]] * 5)).tolist() == [True, False, False, True, False]


def census_sums(rows_by_bank, min_rows, draws):
    return sum(
        outbound.share_of_surplus(
            outbound.capped(np.full(draws, float(rows)), min_rows), min_rows, len(rows_by_bank), Keystream(bytes(32))
        )
        for rows in rows_by_bank
    )


@given(st.lists(st.integers(0, 12), min_size=2, max_size=6), st.sampled_from([0, 249]), st.integers(10, 15))
def test_the_census_sum_is_positive_exactly_when_the_threshold_is_reached(rows, empty_banks, min_rows):
    reached = sum(min(count, (min_rows + 1) // 2) for count in rows) >= min_rows
    assert ((census_sums(rows + [0] * empty_banks, min_rows, 300) > 0) == reached).all()


def test_the_census_sum_hardly_tells_one_loan_each_from_three_each():
    ones, threes = (np.log2(-census_sums([rows] * 3, 10, 50_000)) for rows in (1, 3))
    first, second = (np.histogram(sizes, np.arange(50))[0] / 50_000 for sizes in (ones, threes))
    best_guess = np.maximum(first, second).sum() / 2
    assert best_guess < 0.58
