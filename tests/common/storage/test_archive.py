from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedenc.common.arrays import Floats
from fedenc.common.storage import archive
from fedenc.common.storage.archive import Damaged, OtherFormat, pack, unpack


@dataclass
class Sample:
    day: date
    key: bytes
    names: pa.Array
    figures: dict[str, Floats]


SAMPLE = Sample(date(2024, 5, 1), b"\0key", pa.array(["a", "", "北京"]), {"x": np.arange(6.0).reshape(3, 2)})


@given(st.lists(st.text()), st.integers(0, 3), st.lists(st.floats()))
def test_what_is_packed_comes_back_exactly(names, skipped, numbers):
    figures = np.array(numbers * 2).reshape(2, -1).T
    back = unpack(pack(Sample(SAMPLE.day, b"", pa.array(names, pa.large_string())[skipped:], {"x": figures})), Sample)
    assert (back.day, back.key, back.names.to_pylist()) == (SAMPLE.day, b"", names[skipped:])
    np.testing.assert_array_equal(back.figures["x"], figures, strict=True)


def test_no_byte_can_change_or_go_missing_unnoticed():
    data = pack(SAMPLE)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(Damaged):
                unpack(damaged, Sample)


def test_a_later_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(archive, "FORMAT_VERSION", 2)
        data = pack(SAMPLE)
    with pytest.raises(OtherFormat, match="Upgrade fedenc"):
        unpack(data, Sample)
