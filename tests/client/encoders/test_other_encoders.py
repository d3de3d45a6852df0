import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import preprocessing

from fedenc import client as c
from fedenc.common.errors import InputError


def test_an_order_is_never_alphabetical_by_accident():
    X = pd.DataFrame({"grade": ["low", "high"], "term": [120, 36]})
    with pytest.raises(InputError, match="column 'grade': it holds text"):
        c.OrdinalEncoder().fit(X)
    with pytest.raises(InputError, match="its order lacks 'high'"):
        c.OrdinalEncoder(order={"grade": ["low"]}).fit(X)
    encoder = c.OrdinalEncoder(order={"grade": [None, "LOW", "high"]}, unknown=-1).fit(X)
    new = pd.DataFrame({"grade": ["high", None, "odd"], "term": ["120", 36.0, None]})
    assert encoder.transform(new).to_numpy().tolist() == [[2, 1], [0, 0], [-1, -1]]


def test_one_hot_flags_the_categories_that_cover_95_percent():
    X = pd.DataFrame({"home": ["rent"] * 60 + ["own"] * 30 + [None] * 5 + list("abcde")})
    flags = c.OneHotEncoder().fit_transform(X)
    assert flags.sum().to_dict() == {"home=rent": 60, "home=own": 30, "home=": 5, "home_other": 5}
    assert (flags.sum(axis=1) == 1).all()
    assert c.OneHotEncoder(max_categories=1).fit_transform(X).shape == (100, 2)


def test_frequency_is_log1p_and_a_new_category_has_a_tenth_of_the_fewest():
    encoder = c.FrequencyEncoder().fit([["a"]] * 50 + [["b"]] * 20)
    assert encoder.transform([["a"], ["b"], ["c"]]).ravel() == pytest.approx(np.log1p([50, 20, 2]))


@given(
    st.lists(st.lists(st.sampled_from(["car", "Home", "7"]), max_size=4), min_size=1),
    st.sampled_from([",", " , ", "\uff0c"]),
)
def test_a_list_sets_a_flag_for_each_of_its_values(cells, separator):
    flags = c.MultiValueEncoder().fit_transform(pd.DataFrame({"x": [separator.join(cell) for cell in cells]}))
    found = [{name[2:] for name, flag in row.items() if flag} for _, row in flags.iterrows()]
    assert found == [{value.lower() for value in cell} for cell in cells]


def test_hashes_never_change_and_the_encoder_does_not_grow():
    assert c.HashingEncoder()._slots_of(pa.array(["cafe"])).ravel().tolist() == [2507, 4948, 11840]
    few, many = (c.HashingEncoder().fit(np.arange(n)[:, None], np.arange(n) % 2) for n in (10, 50_000))
    assert len(pickle.dumps(many)) == len(pickle.dumps(few))


def test_multiclass_with_a_fixed_m_is_scikit_learns(make_frame):
    rng = np.random.default_rng(0)
    codes, y = rng.integers(8, size=(300, 2)), rng.choice([10, 2, 1], 300)
    X = make_frame({"x0": codes[:, 0].tolist(), "x1": codes[:, 1].tolist()})
    ours = c.TargetEncoder(smooth=3, target_type="multiclass").fit(X, y)
    theirs = preprocessing.TargetEncoder(smooth=3).fit(codes, y)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(codes))
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert np.asarray(ours.fit_transform(X, y))[:, :3].sum(axis=1) == pytest.approx(1)
    with pytest.raises(InputError, match="by_class_"):
        ours.table()
