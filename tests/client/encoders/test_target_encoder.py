import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from fedenc.client import TargetEncoder
from fedenc.client.encoders.folds import assign_folds
from fedenc.common.errors import InputError

COLUMNS = ["trade", "town"]


@pytest.fixture
def X(banks):
    return banks["bank 3"][COLUMNS]


@pytest.fixture
def y(banks):
    return banks["bank 3"]["default"]


@pytest.fixture(params=["local", "joint"])
def encoder(request, run):
    return TargetEncoder() if request.param == "local" else clone(run.encoders["bank 3"])


def test_the_known_answer_for_a_fixed_m(make_frame):
    animals = ["dog"] * 20 + ["cat"] * 30 + ["snake"] * 38
    target = [90.3] * 5 + [80.1] * 15 + [20.4] * 5 + [20.1] * 25 + [21.2] * 8 + [49] * 30
    encoder = TargetEncoder(smooth=1).fit(make_frame({"animal": animals}), target)
    encoded = encoder.transform(make_frame({"animal": ["dog", "cat", "snake", "newt"]}))
    assert np.ravel(encoded) == pytest.approx([80.823106, 20.928556, 43.176544, np.mean(target)], abs=1e-6)


@given(
    st.lists(st.tuples(st.sampled_from("abcde"), st.booleans(), st.integers(0, 3)), max_size=40),
    st.sampled_from([0, 0.5, 20]),
    st.integers(0, 4),
)
def test_cross_fitting_matches_a_row_by_row_reference(rows, m, min_count):
    names, labels, weights = map(np.array, zip(("a", True, 1), ("b", False, 1), *rows, strict=True))
    encoded = TargetEncoder(smooth=m, min_count=min_count, cv=3).fit_transform(names[:, None], labels, weights)
    folds, base = assign_folds(3, labels, None, np.random.default_rng(0)), np.average(labels, weights=weights)
    for i, value in enumerate(encoded[:, 0]):
        seen = weights * (names == names[i]) * (folds != folds[i])
        enough = seen.sum() >= max(min_count, 1)
        assert value == pytest.approx((seen @ labels + m * base) / (seen.sum() + m) if enough else base)


def test_the_mean_encoding_of_the_fitted_rows_is_the_base_rate(encoder, X, y):
    assert encoder.fit(X, y).transform(X).mean().tolist() == pytest.approx([y.mean()] * 2)


def test_smoothing_is_fitted_to_each_column():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(200, size=(20_000, 2)), columns=["signal", "noise"])
    y = rng.random(20_000) < rng.beta(2, 8, 200)[X["signal"]]
    spread = TargetEncoder().fit(X, y).transform(X).std()
    assert spread["signal"] > 0.1
    assert spread["noise"] < 0.01


def test_an_unseen_category_gets_the_rate_of_small_ones_when_one_large_one_sets_the_base_rate():
    rng = np.random.default_rng(0)
    trade = np.r_[np.zeros(5000), rng.integers(1, 1000, 5000)]
    encoder = TargetEncoder().fit(pd.DataFrame({"trade": trade}), rng.random(10_000) < np.where(trade, 0.2, 0.02))
    assert encoder.base_rate_ == pytest.approx(0.11, abs=0.01)
    assert encoder.transform(pd.DataFrame({"trade": ["new"]})).iloc[0, 0] == encoder.fallback_["trade"]
    assert encoder.fallback_["trade"] == pytest.approx(0.2, abs=0.02)


def test_rows_are_paired_by_position_and_keep_their_index(encoder, X, y):
    expected = encoder.fit_transform(X, y)
    index = pd.Index(np.arange(len(X))[::-1] // 2)
    encoded = encoder.fit_transform(X.set_axis(index), y.set_axis(np.arange(len(X)) + 7))
    pd.testing.assert_frame_equal(encoded, expected.set_axis(index))


def test_the_order_of_rows_does_not_matter(encoder, X, y):
    expected = encoder.fit(X, y).transform(X)
    pd.testing.assert_frame_equal(encoder.fit(X[::-1], y[::-1]).transform(X), expected, rtol=1e-12)


def test_all_missing_values_are_one_category():
    X = pd.DataFrame({"trade": [None, np.nan, pd.NA, " ", "NA", "cafe"]}, dtype=object)
    table = TargetEncoder().fit(X, [1, 1, 1, 0, 0, 0]).table()
    assert table[["category", "rows", "defaults"]].to_numpy().tolist() == [["", 4, 3], ["cafe", 1, 0], ["na", 1, 0]]


@pytest.mark.parametrize("values", [[True, False], [3, 4], ["a", "b"]])
@pytest.mark.parametrize("repeats", [1, 200], ids=["few rows", "many rows"])
def test_a_gap_does_not_change_the_other_categories(make_frame, values, repeats):
    encoder = TargetEncoder(smooth=2).fit(make_frame({"x": values * 2}), [1, 0, 1, 0])
    assert (
        np.ravel(encoder.transform(make_frame({"x": [*values, None] * repeats}))).tolist()
        == [0.75, 0.25, 0.5] * repeats
    )


def test_an_unused_level_is_unseen_and_counted(encoder, X, y):
    expected = encoder.fit(X, y).transform(X)
    levels = X.astype("category").apply(lambda column: column.cat.add_categories("unused"))
    pd.testing.assert_frame_equal(encoder.fit(levels, y).transform(X), expected)
    new = pd.DataFrame({"trade": ["unused", "trade 1", "other"], "town": "town 1"})
    assert encoder.transform(new)["trade"][0] == pytest.approx(encoder.fallback_["trade"])
    assert encoder.coverage(new)[["rows", "own", "unseen"]].to_numpy().tolist() == [[3, 1, 2], [3, 3, 0]]
    assert "unused" not in set(encoder.table()["category"])


@pytest.mark.parametrize("labels", [[1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
def test_pure_and_single_row_categories_are_shrunk(labels):
    X = [["a"], ["b"], ["b"], ["b"]]
    table = TargetEncoder().fit(X, labels).table()
    assert ((table["lower"] > 0) & (table["lower"] <= table["value"])).all()
    assert ((table["value"] <= table["upper"]) & (table["upper"] < 1)).all()
    assert np.isfinite(TargetEncoder(output="log_odds").fit_transform(X, labels)).all()


def test_one_row_gets_what_it_gets_in_a_batch(encoder, X, y, banks):
    new = pd.concat([banks["bank 1"][COLUMNS], pd.DataFrame({"trade": [None, " TRADE 1"], "town": ["new", 7]})])
    encoder.fit(X, y)
    batch = encoder.transform(new)
    for i in range(-60, 0):
        pd.testing.assert_frame_equal(encoder.transform(new.iloc[[i]]), batch.iloc[[i]], check_exact=True)
    assert encoder.transform(new[:0]).shape == (0, 2)


def test_a_weight_counts_as_that_many_rows(encoder, X, y):
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = encoder.fit(X.iloc[np.repeat(range(len(X)), weights)], y.repeat(weights)).transform(X)
    pd.testing.assert_frame_equal(encoder.fit(X, y, sample_weight=weights).transform(X), repeated, rtol=1e-4)


def test_log_odds_are_relative_to_the_base_rate(encoder, X, y):
    rates, table = encoder.fit_transform(X, y), encoder.table()
    encoder.set_params(output="log_odds")
    pd.testing.assert_frame_equal(encoder.fit_transform(X, y), logit(rates) - logit(y.mean()))
    assert encoder.table()["upper"].tolist() == pytest.approx((logit(table["upper"]) - logit(y.mean())).tolist())


def test_sorted_labels_do_not_leak_through_the_folds():
    y = np.arange(20_000) >= 18_000
    X = np.random.default_rng(0).integers(15_000, size=(20_000, 1))
    assert roc_auc_score(y, TargetEncoder(smooth=1).fit_transform(X, y)) == pytest.approx(0.5, abs=0.02)
    assert roc_auc_score(y, TargetEncoder(smooth=1).fit(X, y).transform(X)) > 0.9


def test_groups_keep_a_borrowers_loans_from_encoding_each_other():
    borrower = np.repeat(np.arange(3000), 4)
    X, y = pd.DataFrame({"employer": borrower}), (np.random.default_rng(0).random(3000) < 0.2)[borrower]
    assert roc_auc_score(y, TargetEncoder().fit_transform(X, y)) > 0.9
    assert roc_auc_score(y, TargetEncoder().fit_transform(X, y, groups=borrower)) == 0.5
    assert roc_auc_score(y, TargetEncoder(cv=GroupKFold(3)).fit_transform(X, y, groups=borrower)) == 0.5
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(TargetEncoder().set_fit_request(groups=True), LogisticRegression())
        assert abs(model.fit(X, y, groups=borrower)[-1].coef_[0, 0]) < 0.5


def test_columns_are_picked_by_name(encoder, X, y, banks):
    encoder.fit(X, y)
    pd.testing.assert_frame_equal(encoder.transform(banks["bank 3"].iloc[:, ::-1]), encoder.transform(X))
    with pytest.raises(InputError, match="no column 'town'"):
        encoder.transform(X[["trade"]])


def test_clone_pickle_and_refit_on_fewer_columns(encoder, X, y):
    expected = encoder.fit(X, y).transform(X)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(encoder)).transform(X), expected)
    pd.testing.assert_frame_equal(clone(encoder).fit(X, y).transform(X), expected)
    pd.testing.assert_frame_equal(encoder.fit(X[["town"]], y).transform(X), expected[["town"]])
    assert encoder.get_feature_names_out(["town"]).tolist() == ["town"]


def test_the_output_is_the_kind_of_table_given_unless_another_is_asked_for(X, y):
    assert isinstance(TargetEncoder().fit_transform(pl.from_pandas(X), pl.from_pandas(y)), pl.DataFrame)
    assert isinstance(TargetEncoder().fit_transform(X.to_numpy(), y), np.ndarray)
    assert TargetEncoder().set_output(transform="polars").fit_transform(X, y).columns == COLUMNS
    with sklearn.config_context(transform_output="pandas"):
        assert TargetEncoder().fit_transform(X.to_numpy(), y).columns.tolist() == ["x0", "x1"]


def test_long_columns_on_threads_give_what_short_ones_give(encoder, X, y):
    encoder.fit(X, y)
    long = pd.concat([X] * 30)
    pd.testing.assert_frame_equal(encoder.transform(long), pd.concat([encoder.transform(X)] * 30))


def test_a_width_joins_codes_that_lost_their_zeros():
    encoder = TargetEncoder(widths={"zip": 5}).fit(pd.DataFrame({"zip": ["00501", "501", "90210"]}), [1, 1, 0])
    assert encoder.table()["category"].tolist() == ["00501", "90210"]
    assert encoder.coverage(pd.DataFrame({"zip": [501]}))["unseen"].tolist() == [0]


def test_a_continuous_table_is_resampled_from_the_fitted_rows(X):
    y = X["trade"].str.len() + np.random.default_rng(0).normal(size=len(X))
    encoder = TargetEncoder().fit(X, y)
    table = encoder.table(X, y)
    pd.testing.assert_frame_equal(encoder.table(X, y), table)
    largest = table.iloc[0]
    assert largest["upper"] - largest["lower"] == pytest.approx(3.92 / np.sqrt(largest["rows"]), rel=0.2)
    assert (table["upper"] > table["lower"]).all()
    with pytest.raises(InputError, match=r"Call table\(X, y\)"):
        encoder.table()
    with pytest.raises(InputError, match="not the rows that were fitted"):
        encoder.table(X[:500], y[:500])


def test_a_constant_continuous_target_encodes_as_itself(X):
    assert np.allclose(TargetEncoder().fit_transform(X, np.full(len(X), 0.4)), 0.4)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"smooth": -1}, {}, "smooth is -1. It must be 'auto' or a number from 0"),
        ({"cv": 1}, {}, "cv is 1"),
        ({"cv": None}, {}, "cv is None"),
        ({"cv": GroupKFold(2)}, {}, "cv cannot split these rows"),
        (
            {"cv": [([0], [1, 2]), ([1, 2], [0])]},
            {"X": [["a"]] * 3, "y": [0, 1, 0], "groups": [1, 1, 2]},
            "several folds",
        ),
        ({}, {"sample_weight": [1, pd.NA]}, "sample_weight: found <NA>"),
        ({"cv": [([0], [1])]}, {}, "hold out each row once"),
        ({"output": "woe"}, {}, "output is 'woe'"),
        ({"widths": {"zip": 5}}, {}, "widths is"),
        ({"output": "log_odds"}, {"y": [0.1, 0.7]}, "needs a binary target"),
        ({}, {"y": [0, 1, 1]}, "X has 2 rows but y has 3"),
        ({}, {"sample_weight": [1, -1]}, "not be negative"),
        ({}, {"groups": ["a", "a"]}, "single value"),
        ({}, {"X": pd.Series(["a", "b"])}, "Reshape"),
        ({}, {"X": pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"])}, "more than one column is named 'a'"),
    ],
)
def test_bad_input_says_what_is_allowed(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        TargetEncoder(**settings).fit_transform(**{"X": [["a"], ["b"]], "y": [0, 1], **arguments})


def test_evidence_is_never_silently_ignored(run, X, y):
    with pytest.raises(InputError, match="the evidence is about 'trade', 'town'"):
        clone(run.encoders["bank 3"]).fit(X.to_numpy(), y)
    with pytest.raises(InputError, match="X has 'Town' where the evidence has 'town'"):
        clone(run.encoders["bank 3"]).fit(X.rename(columns={"town": "Town"}), y)
    with pytest.raises(InputError, match="the plan's width"):
        clone(run.encoders["bank 3"]).set_params(widths={"town": 5}).fit(X, y)


def test_an_unfitted_encoder_says_so(X):
    with pytest.raises(NotFittedError, match="Call fit"):
        TargetEncoder().transform(X)


def test_encoding_and_combining_do_not_load_flower():
    code = "import sys, fedenc.client, fedenc.server; print('flwr' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("binary", [True, False])
def test_a_rows_fold_says_nothing_of_its_label(binary):
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.04 if binary else rng.normal(size=2000)
    assert np.ptp(TargetEncoder().fit_transform(np.zeros((2000, 1)), y)) < 1e-12
    assert np.ptp(TargetEncoder(smooth=1).fit_transform(np.zeros((2000, 1)), y)) > 1e-3


def test_weights_that_cannot_be_row_counts_are_warned_of(X, y):
    with pytest.warns(UserWarning, match="divide them by their mean"):
        TargetEncoder().fit(X, y, sample_weight=np.full(len(X), 250_000))


def test_numbered_columns_are_picked_by_their_numbers(X, y):
    encoder = TargetEncoder().fit(X.set_axis([10, 20], axis=1), y)
    swapped = encoder.transform(X.set_axis([10, 20], axis=1)[[20, 10]])
    np.testing.assert_array_equal(swapped[[10, 20]], encoder.transform(X.to_numpy()))


@pytest.mark.parametrize(
    "values", [pd.to_timedelta([30, 60], "D"), np.float32([7.2, 0.1]), pd.to_datetime([0, 10**15])]
)
def test_unusual_columns_are_named_alike_in_one_row_and_in_many(values):
    X = pd.DataFrame({"term": np.tile(values, 100)})
    encoder = TargetEncoder(smooth=0).fit(X, [1, 0] * 100)
    assert encoder.transform(X[:2])["term"].tolist() == pytest.approx([1, 0])
