"""What users of other encoders have run into, for each transformer here."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fedenc import client as c
from fedenc.client.encoders.history import Clock

RNG = np.random.default_rng(0)
CODES = RNG.integers(6, size=(600, 2))
Y = RNG.random(600) < 0.05 + 0.1 * CODES[:, 0] + 0.05 * CODES[:, 1]
SUPERVISED = [
    c.TargetEncoder(),
    c.TargetEncoder(parents={"x0": [1]}),
    c.TargetEncoder(target_type="multiclass"),
    c.WOEEncoder(),
    c.WOEEncoder(smooth=0),
    c.BinnedWOEEncoder(),
    c.RoutedEncoder(drop_below=0),
    c.HashingEncoder(),
]
ENCODERS = [*SUPERVISED, c.OrdinalEncoder(), c.OneHotEncoder(), c.MultiValueEncoder(), c.FrequencyEncoder()]
CROSS_FITTED = "fit_transform leaves each row's own label out, so it differs from fit followed by transform"
CODED = "the check labels its rows 1 and 2, and which of those means a default is never guessed"


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, tuple(map(type, SUPERVISED))):
        failures |= dict.fromkeys(["check_transformer_general", "check_transformer_data_not_an_array"], CROSS_FITTED)
    if estimator.__sklearn_tags__().classifier_tags:
        weighted = ("pandas_series", "not_an_array", "shape", "not_overwritten")
        failures |= dict.fromkeys(["check_estimators_dtypes", *(f"check_sample_weights_{w}" for w in weighted)], CODED)
    return failures


class Dated(c.CreditTargetEncoder):
    """The checks pass arrays of any numbers, so this reads the first column's as days."""

    def _read_clock(self, frame):
        clock, encoded = super()._read_clock(frame)
        return NumberedDays(**vars(clock)), encoded

    def __sklearn_tags__(self):
        return c.WOEEncoder().__sklearn_tags__()


class NumberedDays(Clock):
    def days(self, frame, position, blank_ok=False):
        return np.array([len(str(cell)) % 2 + int(pd.isna(cell)) for cell in frame.cells([position])[0]], np.int64)


@parametrize_with_checks(
    [
        *(e for e in ENCODERS if not getattr(e, "parents", None)),
        c.TreeScaler(),
        Dated(time_column=0, label_delay_days=0),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=ENCODERS, ids=repr)
def encoder(request):
    return clone(request.param)


@pytest.fixture(params=SUPERVISED, ids=repr)
def supervised(request):
    return clone(request.param)


def columns(first=CODES[:, 0]):
    return {
        "x0": list(first.tolist() if isinstance(first, np.ndarray) else first),
        "x1": CODES[: len(first), 1].tolist(),
    }


def same(one, other):
    np.testing.assert_allclose(np.asarray(one, float), np.asarray(other, float), rtol=1e-9)


def test_every_kind_of_table_gives_the_same_numbers(encoder, make_frame):
    given = columns([None, *CODES[1:, 0].tolist()])
    expected = encoder.fit_transform(pd.DataFrame(given, dtype=object), Y)
    same(encoder.fit_transform(make_frame(given), Y), expected)


def test_rows_are_paired_by_position_and_keep_their_index(encoder):
    X, index = pd.DataFrame(columns()), pd.Index(np.arange(600)[::-1] // 2)
    encoded = encoder.fit_transform(X.set_axis(index), pd.Series(Y, np.arange(600) + 7))
    pd.testing.assert_frame_equal(encoded, encoder.fit_transform(X, Y).set_axis(index))
    assert encoded.notna().all(axis=None)


def test_all_missing_values_are_one_category(encoder):
    gaps, rest = [None, np.nan, pd.NA, " "] * 10, CODES[40:, 0].tolist()
    mixed, plain = (pd.DataFrame(columns(first + rest), dtype=object) for first in (gaps, [None] * 40))
    same(encoder.fit_transform(mixed, Y), encoder.fit_transform(plain, Y))
    same(encoder.transform(mixed.to_numpy()), encoder.transform(plain))


def test_an_unused_level_is_unseen(encoder):
    X = pd.DataFrame(columns())
    levels = X.astype("category").apply(lambda column: column.cat.add_categories(77))
    new = pd.DataFrame({"x0": [77, 1], "x1": [77, 1]})
    same(clone(encoder).fit(levels, Y).transform(new), encoder.fit(X, Y).transform(new))


@pytest.mark.parametrize("values", [[True, False], [3, 4]])
def test_a_gap_does_not_change_the_other_categories(encoder, make_frame, values):
    if isinstance(encoder, c.OrdinalEncoder):
        encoder.set_params(order={"x0": values})
    encoder.fit(make_frame(columns([values[code > 2] for code in CODES[:, 0].tolist()])), Y)
    same(
        np.asarray(encoder.transform(make_frame(columns([*values, None]))))[:2],
        encoder.transform(make_frame(columns(values))),
    )


def test_a_category_of_one_row_or_no_default_is_shrunk(supervised, make_frame):
    X = make_frame(columns([7, *[8] * 30, *CODES[31:, 0].tolist()]))
    values = np.asarray(supervised.fit(X, [True, *[False] * 30, *Y[31:]]).transform(X))
    assert np.isfinite(values).all()
    assert not np.isin(values, [0, 1]).any()
    assert abs(values).max() < 5


def test_a_new_category_gets_the_fallback_and_is_counted(encoder, make_frame):
    new = make_frame({"x0": [88, 99, 1], "x1": [1, 1, 1]})
    values = np.asarray(encoder.fit(make_frame(columns()), Y).transform(new), float)
    same(values[0], values[1])
    assert encoder.coverage(new)["unseen"].tolist() == [2, 0]


def test_a_borrowers_loans_can_share_a_fold(supervised, make_frame):
    borrower = np.repeat(np.arange(1000), 3)
    X, y = make_frame({"x0": borrower.tolist()}), (np.random.default_rng(0).random(1000) < 0.3)[borrower]
    leaked, grouped = (np.asarray(supervised.fit_transform(X, y, groups=g))[:, -1] for g in (None, borrower))
    assert roc_auc_score(y, leaked) > 0.8
    assert roc_auc_score(y, grouped) < 0.58


def test_names_output_refit_clone_and_pickle(encoder, make_frame):
    X = make_frame(columns())
    expected = encoder.fit(X, Y).transform(X)
    same(pickle.loads(pickle.dumps(encoder)).transform(X), expected)
    with sklearn.config_context(transform_output="pandas"):
        framed = clone(encoder).fit(X, Y).transform(X)
    same(framed, expected)
    assert framed.columns.tolist() == encoder.get_feature_names_out(["x0", "x1"]).tolist()
    fewer = make_frame({"x0": columns()["x0"]})
    same(encoder.fit(fewer, Y).transform(fewer), framed.filter(like="x0"))


def test_one_row_gets_what_it_gets_in_a_batch(encoder, make_frame):
    given = columns([None, 99, *CODES[2:, 0].tolist()])
    batch = np.asarray(encoder.fit(make_frame(columns()), Y).transform(make_frame(given)))
    for i in range(4):
        same(encoder.transform(make_frame({name: cells[i : i + 1] for name, cells in given.items()})), batch[i : i + 1])
