import numpy as np
import pandas as pd
import pytest
from dated import assert_recomputes, random_loans
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import check_grad
from sklearn.metrics import roc_auc_score

from fedenc.client import TargetEncoder
from fedenc.client.encoders import likelihood
from fedenc.client.encoders.blend import Others
from fedenc.common.errors import InputError
from fedenc.common.statistics.tally import Tally


def coded_loans(seed, rows=4000):
    """Risk follows a code's first two digits."""
    rng = np.random.default_rng(seed)
    code = rng.integers(1000, 3000, rows)
    rate = np.random.default_rng(0).beta(2, 8, 30)[code // 100]
    return pd.DataFrame({"code": code, "state": rng.choice(["il", "ma"], rows)}), rng.random(rows) < rate


@given(
    st.lists(st.tuples(st.text("ab", min_size=3, max_size=3), st.booleans()), max_size=30), st.text("abc", min_size=3)
)
def test_a_fixed_m_goes_down_the_levels_with_each_loan_counted_once(rows, asked):
    codes, labels = zip(("aaa", True), ("bbb", False), *rows, strict=True)
    expected = np.mean(labels)
    for shared in (1, 2, 3):
        key = asked if shared == 3 else asked[:shared]
        inner = [shared < 3 and (code == asked if shared == 2 else code[:2] == asked[:2]) for code in codes]
        ring = [y for code, y, nearer in zip(codes, labels, inner, strict=True) if code[:shared] == key and not nearer]
        expected = (sum(ring) + 4 * expected) / (len(ring) + 4)
    encoder = TargetEncoder(smooth=4, parents={"x0": [2, 1]}).fit(np.array(codes)[:, None], labels)
    assert encoder.transform([[asked]]).item() == pytest.approx(expected)


@pytest.mark.parametrize("target", [bool, float])
def test_a_good_parent_helps_and_a_useless_one_costs_next_to_nothing(target):
    (X, y), (new, truth) = coded_loans(1), coded_loans(2, 20_000)
    y = y if target is bool else y * 0.4

    def auc(parents, X=X, new=new):
        return roc_auc_score(truth, TargetEncoder(parents={"code": parents}).fit(X, y).transform(new)["code"])

    assert auc([3, 2]) > auc([]) + 0.08
    broad = [rows.assign(code=rows["code"] // 20) for rows in (X, new)]
    at_random = {"table": {code: code * 7919 % 13 for code in range(150)}}
    assert auc([at_random], *broad) > auc([], *broad) - 0.003


def test_training_rows_inherit_nothing_from_their_own_labels():
    X, y = coded_loans(1)
    y = np.random.default_rng(0).permutation(y)
    encoder = TargetEncoder(smooth=1, parents={"code": [3]})
    assert roc_auc_score(y, encoder.fit_transform(X, y)["code"]) == pytest.approx(0.5, abs=0.03)
    assert roc_auc_score(y, encoder.transform(X)["code"]) > 0.8


@pytest.mark.parametrize(
    ("parent", "kin", "stranger"),
    [
        (3, "Senator", "junior nurse"),
        ({"pattern": r"\S+$"}, "Night  NURSE", "senior cook"),
        ({"pattern": r"^(\S+) "}, "senior cook", "junior nurse"),
        ({"table": {"Senior Nurse": "care", "medic": "Care"}}, "MEDIC", "cook"),
    ],
)
def test_each_kind_of_parent_finds_an_unseen_categorys_kin(make_frame, parent, kin, stranger):
    X, y = make_frame({"x0": ["senior nurse"] * 4 + ["head chef"] * 4}), [1] * 4 + [0] * 4
    encoder, new = TargetEncoder(smooth=4, parents={"x0": parent}).fit(X, y), make_frame({"x0": [kin, stranger]})
    assert np.ravel(encoder.transform(new)).tolist() == pytest.approx([0.75, 0.5])
    assert np.ravel(encoder.sources(new)).tolist() == ["parent 1", "prior"]


def test_a_city_under_its_state_is_not_its_namesake_elsewhere(make_frame):
    X = make_frame({"x0": ["Springfield"] * 8, "x1": ["IL"] * 4 + ["MA"] * 4})
    new = make_frame({"x0": ["springfield", "springfield", "peoria", None], "x1": ["il", "ma", "il", "tx"]})
    for settings, name in [({"parents": {"x0": ["x1"]}}, "x0"), ({"crosses": {"place": ["x1", "x0"]}}, "place")]:
        encoder = TargetEncoder(smooth=4, columns=[name], **settings).fit(X, [1] * 4 + [0] * 4)
        assert np.ravel(encoder.transform(new)).tolist() == pytest.approx([0.75, 0.25, 0.75, 0.5])
        assert encoder.get_feature_names_out().tolist() == [name]
        assert encoder.table()["category"].tolist() == ["il X springfield", "ma X springfield"]


def test_a_cross_comes_after_the_columns_that_were_given():
    X, y = coded_loans(0)
    encoder = TargetEncoder(crosses={"both": ["state", "code"]})
    assert encoder.fit_transform(X, y).columns.tolist() == ["code", "state", "both"]
    np.testing.assert_array_equal(encoder.transform(X.to_numpy()), encoder.transform(X))


def test_a_cold_start_tries_similar_categories_then_parents_then_the_prior():
    X, y = pd.DataFrame({"town": ["davis"] * 4 + ["dixon"] * 4 + ["dallas"] * 4}), [1] * 4 + [0] * 8
    near = {"Dunnigan": {"Davis": 1, "dixon": 3, "atlantis": 0.1}, "davis": {"dixon": 1}}
    encoder = TargetEncoder(smooth=4, parents={"town": [2, 1]}, similar={"town": near}).fit(X, y)
    new = pd.DataFrame({"town": ["davis", "dixon", "dunnigan", "dayton", "denver", "york"]})
    values = encoder.transform(new)["town"]
    assert encoder.sources(new)["town"].tolist() == ["own", "own", "similar", "parent 1", "parent 2", "prior"]
    assert values[2] == pytest.approx(0.75 * values[0] + 0.25 * values[1])
    np.testing.assert_allclose(encoder.transform(pd.concat([new] * 30))[:6], values.to_frame())
    for found, value in zip(encoder.explain(new), values, strict=True):
        assert_recomputes(found["town"].to_json(), value)


def test_a_misspelt_name_can_take_after_its_neighbour():
    X = pd.DataFrame({"job": ["software engineer"] * 4 + ["truck driver"] * 4})
    encoder = TargetEncoder(smooth=4, similar={"job": "names"}).fit(X, [0] * 4 + [1] * 4)
    new = pd.DataFrame({"job": ["sofware enginer", "truck drivers", "护士", None]})
    assert encoder.transform(new)["job"].tolist() == pytest.approx([0.25, 0.75, 0.5, 0.5])


@pytest.mark.parametrize("settings", [{}, {"smooth": 3, "min_count": 3}, {"smooth": 0, "output": "log_odds"}])
def test_explanations_recompute_through_every_level(settings):
    X, y = coded_loans(1, 600)
    encoder = TargetEncoder(parents={"code": [3, 2, "state"]}, **settings).fit(X, y)
    new = pd.concat([X[:5], coded_loans(2, 20)[0], pd.DataFrame({"code": [None, 9], "state": ["il", "tx"]})])
    for found, value in zip(encoder.explain(new), encoder.transform(new)["code"], strict=True):
        assert_recomputes(found["code"].to_json(), value)


def test_with_dates_parents_know_only_earlier_labels_and_a_cold_start_fades_to_the_base_rate():
    loans, y = random_loans(0)
    X = loans.drop(columns="closed")
    encoder = TargetEncoder(time_column="date", label_delay_days=0, parents={"town": ["trade"]}, stale_decay=0.9)
    early = (X["date"] < "2021-08-01").to_numpy()
    before = encoder.fit_transform(X, np.where(early, y, 1 - y))
    pd.testing.assert_frame_equal(encoder.fit_transform(X, y)[early], before[early])
    new = pd.DataFrame({"trade": "cafe", "town": 99, "date": pd.to_datetime(["2022-03-01", "2030-01-01"])})
    soon, late = encoder.transform(new)["town"]
    assert soon != pytest.approx(late, abs=1e-6)
    assert late == pytest.approx(encoder.base_rate_)
    assert_recomputes(encoder.explain(new)[0]["town"].to_json(), soon)


def test_the_gradient_is_right_with_a_parent():
    rng = np.random.default_rng(0)
    count = rng.integers(1, 50, 40).astype(float)
    others = Others(*rng.normal(0, 0.3, (1, 40)), rng.random(40) * 9, rng.normal(0, 0.3, 40), rng.random(40) / 5)
    figures = (Tally(count, rng.binomial(count.astype(int), 0.2).astype(float)), others, np.ones(40), 0.2)
    cost, slope = (lambda point, i=i: likelihood._cost(point, *figures)[i] for i in (0, 1))
    assert check_grad(cost, slope, np.array([0.3, -2, -3, -4, 2.5])) < 1e-3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parents": {"code": [2, 3]}}, "longest prefix first"),
        ({"parents": {"code": [0]}}, "has the parent 0"),
        ({"parents": {"cod": [2]}}, "'cod', which is not among"),
        ({"parents": {"code": ["county"]}}, "no column 'county'"),
        ({"parents": {"code": ["code"]}}, "its own parent"),
        ({"parents": {"code": [{"pattern": "("}]}}, "cannot be used"),
        ({"parents": {"code": [{"table": {"a": "x", "A": "y"}}]}}, "two parents"),
        ({"crosses": {"both": ["code"]}}, "two or more"),
        ({"crosses": {"code": ["code", "state"]}}, "another name"),
        ({"parents": {"code": ["state"]}, "missing": "neutral"}, "cannot be neutral"),
        ({"similar": {"code": {"a": {"b": 0}}}}, "above 0"),
    ],
)
def test_a_bad_family_says_what_is_allowed(settings, message):
    with pytest.raises(InputError, match=message):
        TargetEncoder(**settings).fit(*coded_loans(0, 50))
