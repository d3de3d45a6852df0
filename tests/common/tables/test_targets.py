import numpy as np
import pandas as pd
import pytest

from fedenc.common.errors import InputError
from fedenc.common.tables.targets import read_target


@pytest.mark.parametrize(
    "labels", [[1, 0], [1.0, 0.0], [True, False], ["1", " 0"], ["1.0", "0.00"], ["Yes", "n"], ["TRUE", "false"]]
)
def test_labels_are_read_however_they_are_spelled(labels):
    target = read_target(labels)
    assert target.binary
    assert target.values.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "kind", "message"),
    [
        ([0, 1, 2], "binary", "not binary: found 2 in 1 row, at index 2"),
        (["good", "bad"], "auto", "found 'good', 'bad' in 2 rows.*1 for a default"),
        ([0, None, 1], "auto", "missing in 1 row, at index 1"),
        (pd.Series(["1", ""], pd.Index([2, 9], name="row")), "binary", "missing in 1 row, at row 9"),
        ([0.5, np.inf], "continuous", "finite"),
        ([], "auto", "no rows"),
    ],
)
def test_a_bad_label_is_pointed_at(labels, kind, message):
    with pytest.raises(InputError, match=message):
        read_target(labels, kind)
