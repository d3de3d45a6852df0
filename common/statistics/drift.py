"""How far one distribution is from another, and how much two columns say the same."""

import numpy as np

from fedenc.common.arrays import Floats, Ints


def psi(before: Floats, after: Floats) -> float:
    """The population stability index of two sets of counts in the same bins. An empty bin gets half a row."""
    used = (before + after) > 0
    if not (before.any() and after.any()):
        return 0.0
    one, other = (np.maximum(counts[used], 0.5) / counts.sum() for counts in (before, after))
    return float(((other - one) * np.log(other / one)).sum())


def cramers_v(one: Ints, other: Ints) -> float:
    """From two columns' codes, with Bergsma's (2013) correction: unrelated columns have about 0 at any cardinality."""
    rows, margins = len(one), [np.bincount(codes) for codes in (one, other)]
    pairs, times = np.unique(one.astype(np.int64) * len(margins[1]) + other, return_counts=True)
    left, right = np.divmod(pairs, len(margins[1]))
    phi = (times**2 / (margins[0][left] * margins[1][right])).sum() - 1
    free = np.array([np.count_nonzero(margin) - 1 for margin in margins])
    most = (free - free**2 / max(rows - 1, 1)).min()
    return float(np.sqrt(np.clip((phi - free.prod() / (rows - 1)) / most, 0, 1))) if most > 1e-9 else 0.0
