"""From the unmasked sums to the release."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit, logit

from fedenc.common.arrays import Ints, Tokens
from fedenc.common.protocol.messages import TERM_STEPS
from fedenc.common.protocol.release import FIGURES, ReleasedColumn
from fedenc.common.statistics.agreement import Status
from fedenc.common.statistics.effects import GRID_BOUNDS, GRID_CELLS, VARIANCE_PER_WEIGHT, effect_of, rate_of
from fedenc.server.intersection import Intersection, disputed, intersect
from fedenc.server.weighting import smooth, weighted_mean


def count_votes(votes: Ints, min_banks: int) -> Intersection:
    """Each row of `votes` is a category's coverage of the grid, then its number of voters."""
    return intersect(votes[:, :GRID_CELLS], votes[:, GRID_CELLS], min_banks)


def required_regions(meeting: Intersection) -> Ints:
    """The cells that a vote must touch for its bank to contribute: any, unless there are outliers."""
    outliers = (meeting.status == Status.OUTLIERS)[:, None]
    return np.where(outliers, np.column_stack([meeting.first, meeting.last]), [0, GRID_CELLS - 1])


def release_column(
    tokens: Tokens, names: pa.Array | None, votes: Ints, meeting: Intersection, terms: Ints, base_rate: float
) -> ReleasedColumn:
    """Each row of `terms` is a category's summed weight and summed weighted effect."""
    joint = weighted_mean(terms[:, 0] / TERM_STEPS, terms[:, 1] / TERM_STEPS, VARIANCE_PER_WEIGHT)
    # The sums do not say how far banks differ, so a conflict's interval takes in the range the votes dispute.
    low, high = joint.value.copy(), joint.value.copy()
    conflict = meeting.status == Status.CONFLICT
    start, end = (
        effect_of(expit(GRID_BOUNDS[bound] + logit(base_rate)), base_rate)
        for bound in disputed(votes[conflict, :GRID_CELLS])
    )
    low[conflict], high[conflict] = np.minimum(low[conflict], start), np.maximum(high[conflict], end)
    overlap_lower, overlap_upper = meeting.limits(GRID_BOUNDS)
    figures: dict[str, NDArray[Any]] = {
        "token": tokens,
        "weight": terms[:, 0],
        "weighted": terms[:, 1],
        "status": meeting.status,
        "voters": meeting.voters,
        "overlap": meeting.overlap,
        "overlap_lower": overlap_lower,
        "overlap_upper": overlap_upper,
        "effect": joint.value,
        "effect_lower": low - joint.margin,
        "effect_upper": high + joint.margin,
        "encoding": rate_of(smooth(joint), base_rate),
    }
    return ReleasedColumn(name=names, **{name: figures[name].astype(kind) for name, kind in FIGURES.items()})
