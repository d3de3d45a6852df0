import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedenc.common.errors import InputError
from fedenc.common.statistics.effects import Z95
from fedenc.server import combine, combine_tables


def combine_intervals(intervals, **options):
    lowers, uppers = np.array(intervals, float).T
    return combine((lowers + uppers) / 2, lowers, uppers, **options)


def test_two_banks_that_do_not_overlap_conflict_and_get_a_wider_interval():
    joint = combine(values=[0.032, 0.041], lowers=[0.028, 0.037], uppers=[0.036, 0.045])
    assert joint.value == pytest.approx(0.0365)
    assert (joint.status, joint.intersection, joint.contributors) == ("conflict", None, (0, 1))
    assert (joint.lower, joint.upper) == pytest.approx((0.0365 - 0.0045 * Z95, 0.0365 + 0.0045 * Z95))
    assert joint.upper - joint.lower > 0.008 / np.sqrt(2)


@pytest.mark.parametrize(
    ("intervals", "intersection", "overlap", "status", "contributors"),
    [
        ([(8, 12), (11, 13), (10, 12)], (11, 12), 3, "agreed", (0, 1, 2)),
        ([(8, 12), (11, 13), (14, 15)], (11, 12), 2, "outliers", (0, 1)),
        ([(8, 12), (10, 11), (8, 10)], (10, 10), 3, "agreed", (0, 1, 2)),
        ([(0, 10), (0, 1), (9, 10)], None, 2, "conflict", (0, 1, 2)),
        ([(0, 1), (0, 1), (5, 6), (7, 8)], None, 2, "conflict", (0, 1, 2, 3)),
        ([(8, 12)], None, 1, "sparse", (0,)),
    ],
)
def test_the_largest_overlap_is_found(intervals, intersection, overlap, status, contributors):
    joint = combine_intervals(intervals)
    assert (joint.intersection, joint.overlap, joint.status) == (intersection, overlap, status)
    assert joint.contributors == contributors


def test_a_majority_below_min_banks_votes_nobody_out():
    assert combine_intervals([(8, 12), (11, 13), (14, 15)], min_banks=3).status == "conflict"


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 6)), min_size=2, max_size=8))
def test_results_match_a_search_over_all_points(starts_and_widths):
    intervals = [(start, start + width) for start, width in starts_and_widths]
    joint = combine_intervals(intervals)
    assert joint.overlap == max(sum(low <= point <= high for low, high in intervals) for point in range(20))
    used = np.array(intervals)[list(joint.contributors)]
    weights = 1 / np.diff(used)[:, 0] ** 2
    assert joint.value == pytest.approx(np.average(used.mean(axis=1), weights=weights))
    width, fixed_width = joint.upper - joint.lower, weights.sum() ** -0.5
    assert width > fixed_width * 1.0001 if joint.status == "conflict" else width == pytest.approx(fixed_width)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], [], []), "equally long"),
        (([1, 2], [0], [3, 3]), "equally long"),
        (([1, np.nan], [0, 0], [2, 2]), "position 1.*finite"),
        (([1, 1], [0, 2], [2, 0]), "position 1.*lower <= value <= upper"),
        (([0, 1], [0, 0], [0, 2]), "position 0.*no width"),
    ],
)
def test_unusable_intervals_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        combine(*arguments)


def table(*rows):
    return pd.DataFrame([("trade", *row) for row in rows], columns=["column", "category", "value", "lower", "upper"])


def test_tables_are_matched_by_category():
    first, second = table(("cafe", 2, 1, 3), ("vet", 5, 4, 6)), table(("", 9, 8, 10), ("cafe", 3, 2, 4))
    joint = combine_tables({"a": first, "b": second})
    assert joint[["category", "value", "status", "banks"]].to_numpy().tolist() == [
        ["", pytest.approx(9), "sparse", 1],
        ["cafe", pytest.approx(2.5), "agreed", 2],
        ["vet", pytest.approx(5), "sparse", 1],
    ]


def test_a_category_listed_twice_is_refused():
    with pytest.raises(InputError, match="b: index 1 repeats category 'cafe'"):
        combine_tables({"a": table(("cafe", 2, 1, 3)), "b": table(("cafe", 2, 1, 3), ("cafe", 2, 1, 3))})


def test_lopsided_intervals_stay_lopsided_and_rates_stay_rates():
    alone = combine([0.16], [0.0004], [0.85])
    assert (alone.lower, alone.upper) == pytest.approx((0.0004, 0.85))
    agreed = combine([0.02, 0.03], [0.001, 0.002], [0.3, 0.4])
    assert 0 < agreed.lower < agreed.value < 0.2 < agreed.upper
    conflict = combine([0.01, 0.9], [0.001, 0.8], [0.02, 0.99])
    assert (conflict.status, conflict.lower) == ("conflict", 0)
    assert conflict.upper <= 1
