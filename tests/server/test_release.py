import numpy as np
import pytest

from fedenc.common.statistics.agreement import Status
from fedenc.common.statistics.effects import GRID_CELLS
from fedenc.server.release import count_votes, release_column, required_regions


def released(*cell_ranges):
    votes = np.zeros((1, GRID_CELLS + 1), np.uint8)
    for first, last in cell_ranges:
        votes[0, [*range(first, last + 1), GRID_CELLS]] += 1
    meeting = count_votes(votes, min_banks=3)
    terms = np.array([[100 * 16, 20 * 16]])
    column = release_column(np.ones(1, np.uint64), None, votes, meeting, terms, 0.1)
    return column, required_regions(meeting)[0].tolist()


@pytest.mark.parametrize(
    ("cell_ranges", "status", "region"),
    [
        ([(7, 10), (8, 11), (9, 12)], Status.AGREED, [0, 17]),
        ([(7, 10), (8, 11), (9, 12), (15, 17)], Status.OUTLIERS, [9, 10]),
        ([(7, 10), (8, 11), (15, 17)], Status.CONFLICT, [0, 17]),
        ([(0, 1), (15, 17)], Status.SPARSE, [0, 17]),
        ([], Status.SPARSE, [0, 17]),
    ],
)
def test_only_outliers_restrict_who_contributes(cell_ranges, status, region):
    column, required = released(*cell_ranges)
    assert (column.status[0], required) == (status, region)


def test_the_joint_effect_is_the_ratio_of_the_sums_even_outside_the_intersection():
    column, _ = released((12, 14), (12, 15), (13, 16))
    assert (column.overlap_lower[0], column.overlap_upper[0]) == (2, 3)
    assert (column.effect[0], column.effect_upper[0]) == pytest.approx(
        (0.2, 0.2 + 1.96 * np.sqrt(1.08 / 100)), abs=1e-3
    )
    assert 0.1 < column.encoding[0] < 0.1 + 0.09 * 0.2


def test_a_conflict_widens_the_interval():
    (agreed, _), (conflict, _) = released((7, 10), (8, 11), (9, 12)), released((3, 5), (8, 11), (14, 15))
    assert conflict.effect[0] == agreed.effect[0]
    assert conflict.effect_lower[0] < agreed.effect_lower[0] < agreed.effect_upper[0] < conflict.effect_upper[0]
