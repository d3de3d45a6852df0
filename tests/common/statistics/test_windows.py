import numpy as np
import pytest

from fedenc.common.statistics.periods import months_later
from fedenc.common.statistics.windows import slide, unpack, window_bounds


@pytest.mark.parametrize("sizes", [[5, 40], [5, 400_000]], ids=["searched", "followed"])
@pytest.mark.parametrize("window", [3, 50, None])
def test_a_sliding_tally_equals_each_windows_own(sizes, window):
    rng = np.random.default_rng(0)
    known, labels = np.sort(rng.integers(300, size=2000) ** 2 // 300), 1.0 * (rng.random(2000) < 0.3)
    codes = np.array([np.minimum(rng.zipf(1.3, 2000), size) - 1 for size in sizes], np.int32)
    starts, ends = window_bounds(known, np.unique(rng.integers(-5, 330, size=40)), window)
    for (state, largest), start, end in zip(slide(codes, sizes, labels, starts, ends), starts, ends, strict=True):
        counts = [np.bincount(column[start:end], minlength=size) for column, size in zip(codes, sizes, strict=True)]
        assert largest.tolist() == [count.max() for count in counts]
        np.testing.assert_array_equal(unpack(state).count, np.concatenate(counts))
        np.testing.assert_array_equal(unpack(state).total[:5], np.bincount(codes[0, start:end], labels[start:end], 5))


def test_months_later_ends_with_a_shorter_month():
    days = np.array(["2023-01-31", "2023-01-15", "1969-01-31"], "datetime64[D]").astype(int)
    assert months_later(days, 13).astype("datetime64[D]").astype(str).tolist() == [
        "2024-02-29",
        "2024-02-15",
        "1970-02-28",
    ]
