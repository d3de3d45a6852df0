import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedenc.common.protocol.keystream import digest
from fedenc.common.protocol.masks import Masker, unmask


def maskers(count):
    names = [f"bank {i}" for i in range(count)]
    return [Masker(a, {b: digest(*sorted([a, b])) for b in names if b != a}, b"session") for a in names]


def masked(masker, values, dtype, purpose="terms", request=b"request"):
    return np.frombuffer(masker.mask(np.array(values), dtype, purpose, request), dtype)


@given(st.data(), st.integers(2, 7), st.sampled_from([np.uint8, np.uint16, np.int64]), st.integers(0, 20))
def test_masked_sums_equal_the_sums_of_the_same_integers(data, banks, dtype, size):
    limits = np.iinfo(dtype)
    vector = st.lists(st.integers(-(-limits.min // banks), limits.max // banks), min_size=size, max_size=size)
    vectors = [data.draw(vector) for _ in range(banks)]
    total = unmask([masked(masker, values, dtype) for masker, values in zip(maskers(banks), vectors, strict=True)])
    assert total.tolist() == [sum(column) for column in zip(*vectors, strict=True)]


def test_nothing_shows_until_every_bank_is_in_the_sum():
    vectors = [masked(masker, [0] * 100, np.int64) for masker in maskers(3)]
    assert unmask(vectors[:1]).all()
    assert unmask(vectors[:2]).all()


def test_masks_do_not_cancel_if_banks_were_asked_different_things():
    first, second = maskers(2)
    assert unmask([masked(first, [0] * 9, np.int64), masked(second, [0] * 9, np.int64, request=b"other")]).all()


def test_a_mask_is_used_once():
    masker = maskers(3)[0]
    first = masked(masker, [0], np.int64)
    assert masked(masker, [0], np.int64, purpose="votes") != first
    with pytest.raises(RuntimeError, match="spent"):
        masked(masker, [1], np.int64)


@pytest.mark.parametrize(("value", "dtype"), [(86, np.uint8), (-1, np.uint16), (2**62, np.int64), (-(2**62), np.int64)])
def test_a_sum_that_could_overflow_is_refused(value, dtype):
    with pytest.raises(OverflowError, match="3 banks"):
        masked(maskers(3)[0], [value], dtype)
