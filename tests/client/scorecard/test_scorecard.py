from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import boxcox
from sklearn.metrics import roc_auc_score

from fedenc import client as c
from fedenc.client.scorecard.bins import _k_means
from fedenc.common.errors import InputError


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {name: rng.integers(size, size=20_000) for name, size in [("strong", 30), ("fair", 9), ("noise", 5000)]}
    )
    income = rng.lognormal(size=20_000)
    odds = 0.1 * np.exp(X["strong"] / 11 - 1.3 + (X["fair"] - 4) / 5.5) / income**0.5
    return X.assign(income=np.where(rng.random(20_000) < 0.1, np.nan, income)), rng.random(20_000) < odds / (1 + odds)


@pytest.fixture
def X(loans):
    return loans[0].drop(columns="income")


def test_unsmoothed_woe_is_the_textbooks_and_finite_for_a_pure_bin():
    X, y = [["a"]] * 10 + [["b"]] * 20 + [["c"]] * 10, [1] * 5 + [0] * 5 + [1] * 3 + [0] * 27
    table = c.WOEEncoder(smooth=0).fit(X, y).table().set_index("category")["woe"]
    assert table[["a", "b"]].tolist() == pytest.approx(np.log([(5 / 8) / (5 / 32), (3 / 8) / (17 / 32)]))
    assert -3 < table["c"] < table["b"]


def test_transform_gives_the_number_that_the_table_prints(make_frame):
    values = [None, -999, 1, 2] * 50
    X, y = make_frame({"x0": values}), np.random.default_rng(0).random(200) < np.tile([0.8, 0.5, 0.1, 0.1], 50)
    names = ["" if value is None else str(value) for value in values]
    woe, binned = c.WOEEncoder().fit(X, y), c.BinnedWOEEncoder().fit(X, y)
    for encoder, table in [(woe, woe.table()), (binned, binned.members())]:
        assert np.ravel(encoder.transform(X)).tolist() == table.set_index("category")["woe"][names].tolist()
    assert set(binned.members()["woe"]) <= set(binned.table()["woe"])


def test_iv_is_out_of_fold_so_noise_is_dropped(X, loans):
    y = loans[1]
    table = c.WOEEncoder(smooth=0).fit(X, y).table()
    raw = ((table["bads"] / y.sum() - table["goods"] / (~y).sum()) * table["woe"]).groupby(table["column"]).sum()
    router = c.RoutedEncoder().fit(X, y)
    assert raw["noise"] > 0.5 > 0.01 > router.routes_["iv"]["noise"]
    assert router.routes_["iv"]["fair"] == pytest.approx(raw["fair"], rel=0.1)
    assert router.routes_["route"].to_dict() == {"strong": "target", "fair": "woe", "noise": "drop"}
    expected = {"strong": c.TargetEncoder(), "fair": c.WOEEncoder()}
    pd.testing.assert_frame_equal(
        router.transform(X), pd.DataFrame({name: e.fit(X, y).transform(X)[name] for name, e in expected.items()})
    )


def test_joint_woe_comes_from_the_release_alone(run, banks):
    joint, loans = run.encoders["bank 4"], banks["bank 4"]
    woe = c.WOEEncoder(evidence=joint.evidence).fit(loans[["trade", "town"]], loans["default"])
    pd.testing.assert_frame_equal(woe.table(), c.woe_table(joint))
    np.testing.assert_allclose(woe.transform(loans), logit(joint.transform(loans)) - logit(joint.base_rate_))
    alone = c.WOEEncoder().fit(loans[["trade", "town"]], loans["default"])
    assert c.information_value(joint).sum() > c.information_value(alone).sum()


@pytest.mark.parametrize("seed", range(5))
def test_k_means_finds_the_best_three_groups(seed):
    values = np.sort(np.random.default_rng(seed).integers(60, size=25) ** 2 / 60)

    def error(cuts):
        return sum(((part - part.mean()) ** 2).sum() for part in np.split(values, cuts))

    assert error(np.searchsorted(values, _k_means(values, 3))) == pytest.approx(
        min(map(error, combinations(range(1, 25), 2)))
    )


def test_bins_of_noise_have_next_to_no_iv(X, loans):
    table = c.BinnedWOEEncoder().fit(X, loans[1]).table()
    assert table.groupby("column").size().tolist() == [3, 3, 3]
    assert table.query("column == 'noise'")["iv"].sum() < 0.01
    assert table.query("column == 'strong'")["woe"].is_monotonic_increasing


def test_tree_scaling_is_box_cox_of_a_positive_number():
    scaler = c.TreeScaler().fit([[-2.0], [3.0]])
    scaled = scaler.transform([[-9], [-2], [0.5], [3], [np.nan]]).ravel()
    np.testing.assert_allclose(scaled, boxcox([1, 1, 6, 11, np.nan], 0.3))
    assert scaler.inverse_transform(scaled[2:3, None]).item() == pytest.approx(0.5)


def test_points_add_up_to_the_odds_that_the_model_gives(loans):
    X, y = loans
    card = c.Scorecard(numeric=["income"]).fit(X[:15_000], y[:15_000])
    new, table = X[15_000:], card.table()
    points, bad = card.total_points(new), card.predict_proba(new)[:, 1]
    np.testing.assert_allclose(points, 600 + 20 * np.log2((1 - bad) / bad / 50))
    assert set(table["column"]) == {"strong", "fair", "income"}
    blank = table.query("column == 'income'")["points"].iloc[-1]
    assert card.points_by_column(new)["income"][new["income"].isna()].tolist() == pytest.approx(
        [blank] * new["income"].isna().sum()
    )
    assert roc_auc_score(y[15_000:], -points) > 0.72
    assert bad.mean() == pytest.approx(y[15_000:].mean(), abs=0.015)
    with pytest.raises(InputError, match="no column tells"):
        c.Scorecard().fit(X[["noise"]], y)
