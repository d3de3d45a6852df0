import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn

from fedenc.client import TargetEncoder
from fedenc.common.errors import InputError, PrivacyNotice
from fedenc.simulations import federate

ROUNDS = ["keys", "vocabulary", "census", "intervals", "weights", "publish"]
COLUMNS = ["trade", "town"]


def joined(banks, **settings):
    return federate(banks, **{"target": "default", "columns": COLUMNS, "seed": 0, **settings})


def with_rows(loans, trade, count, default=0):
    return pd.concat([loans, pd.DataFrame({"trade": [trade] * count, "town": "town 1", "default": default})])


def test_each_bank_answers_six_rounds(run, banks):
    assert [(item.round, item.bank) for item in run.transcript] == [(r, bank) for r in ROUNDS for bank in banks]


def test_results_are_rates_with_the_index_and_names_of_the_rows(run, banks):
    new = banks["bank 1"].iloc[[9, 3, 3]]
    for encoded, rows in [(run.encoders["bank 2"].transform(new), new), (run.training["bank 2"], banks["bank 2"])]:
        assert encoded.index.equals(rows.index)
        assert encoded.columns.tolist() == COLUMNS
        assert ((encoded > 0) & (encoded < 1)).all(axis=None)


def test_a_seed_repeats_the_results_but_never_the_messages(run, banks):
    again = joined(banks)
    for bank in banks:
        pd.testing.assert_frame_equal(again.training[bank], run.training[bank], check_exact=True)
        pd.testing.assert_frame_equal(again.encoders[bank].table(), run.encoders[bank].table(), check_exact=True)
    assert not np.intersect1d(again.release.columns["town"].token, run.release.columns["town"].token).size


def test_without_a_seed_the_noise_is_fresh(banks):
    first, second = (sorted(joined(banks, seed=None).release.columns["town"].weighted) for _ in range(2))
    assert first != second


def test_banks_meet_however_they_hold_and_spell_their_rows(run, banks):
    other = banks | {
        "bank 1": banks["bank 1"].assign(trade=lambda loans: loans["trade"].str.upper() + " ")[::-1],
        "bank 2": pl.from_pandas(banks["bank 2"]),
        "bank 3": banks["bank 3"].astype({"trade": "category", "town": object, "default": bool}),
    }
    with sklearn.config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(joined(other).training["bank 4"], run.training["bank 4"], check_exact=True)


def test_a_category_that_only_the_others_have_seen_gets_their_risk(banks):
    others = {
        bank: with_rows(banks[bank], "Fireworks", 60, np.arange(60) % 2) for bank in ["bank 1", "bank 2", "bank 3"]
    }
    encoder = joined(banks | others).encoders["bank 4"]
    new = pd.DataFrame({"trade": ["fireworks", "never seen"], "town": "town 1"})
    risky, unseen = encoder.transform(new)["trade"]
    assert risky > 2.5 * unseen
    assert encoder.coverage(new).loc["trade"].tolist() == [2, 0, 1, 1]


@pytest.mark.parametrize(
    ("rows", "released"), [((4, 3, 3), True), ((3, 3, 3), False), ((500, 500, 0), False), ((500, 2, 2), False)]
)
def test_a_category_needs_three_banks_and_ten_rows_that_are_not_mostly_one_banks(banks, rows, released):
    grown = {bank: with_rows(banks[bank], "rare", count) for bank, count in zip(banks, rows, strict=False)}
    assert ("rare" in joined(banks | grown, public=["trade"]).release.columns["trade"].name.to_pylist()) == released


def test_an_outlier_contributes_nothing_to_its_category(banks):
    loans = banks["bank 1"]
    broken = loans.assign(default=loans["default"].mask(loans["trade"] == "trade 3", 1))
    run = joined(banks | {"bank 1": broken}, public=["trade"])
    table = run.release.columns["trade"].table()
    (at,) = np.flatnonzero(table["name"] == "trade 3")
    assert table.loc[at, ["status", "voters", "overlap"]].tolist() == ["outliers", 4, 3]
    assert [bool(received.terms["trade"][at].any()) for received in run.received.values()] == [False, True, True, True]


def test_two_banks_work_with_a_notice(banks):
    with pytest.warns(PrivacyNotice, match="work out the other's"):
        run = joined({bank: banks[bank] for bank in ["bank 1", "bank 2"]})
    assert len(run.release.columns["trade"].token) == 40


def test_a_bank_with_no_defaults_takes_part(banks):
    run = joined(banks | {"bank 4": banks["bank 4"].assign(default=0)})
    assert ((run.training["bank 4"] > 0) & (run.training["bank 4"] < 0.01)).all(axis=None)
    assert run.training["bank 3"].mean().tolist() == pytest.approx([banks["bank 3"]["default"].mean()] * 2, rel=0.03)


@pytest.mark.parametrize("columns", [["town"], COLUMNS])
def test_a_column_that_nobody_shares_is_encoded_alone(banks, columns):
    apart = {bank: loans.assign(town=bank + loans["town"]) for bank, loans in banks.items()}
    run, loans = joined(apart, columns=columns), apart["bank 2"]
    assert not len(run.release.columns["town"].token)
    alone = TargetEncoder().fit(loans[["town"]], loans["default"]).transform(loans)
    pd.testing.assert_frame_equal(run.encoders["bank 2"].transform(loans)[["town"]], alone)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda loans: loans.drop(columns="town"), "bank 'bank 2': there is no column 'town'.*add the column"),
        (lambda loans: loans.drop(columns="default"), "bank 'bank 2': there is no column 'default'"),
        (
            lambda loans: loans.assign(default=loans["true_rate"]),
            "bank 'bank 2': column 'default': .*not binary.*Recode",
        ),
        (
            lambda loans: loans.assign(default=loans["default"].shift()),
            "bank 'bank 2': column 'default': .*missing.*Fill",
        ),
        (lambda loans: "loans.csv", "bank 'bank 2': expected a table, got a str"),
        (lambda loans: loans[:0], "bank 'bank 2': it has no rows.*leave it out"),
    ],
)
def test_bad_loans_name_the_bank_the_column_and_the_remedy(banks, spoil, message):
    with pytest.raises(InputError, match=message):
        joined(banks | {"bank 2": spoil(banks["bank 2"])})


@pytest.mark.parametrize(
    ("count", "settings", "message"),
    [
        (1, {}, "only one bank, 'bank 0'. Give at least two"),
        (256, {}, "the limit is 255"),
        (2, {"min_banks": 3}, "roster has 2"),
        (3, {"seed": "x"}, "seed is 'x'"),
        (3, {"noise": 1}, "unknown key 'noise'"),
        (3, {"columns": ["default"]}, "is the target"),
    ],
)
def test_a_bad_consortium_is_refused(banks, count, settings, message):
    with pytest.raises(InputError, match=message):
        joined({f"bank {i}": banks["bank 4"] for i in range(count)}, **settings)


def test_a_run_can_be_pickled(run, banks):
    again, new = pickle.loads(pickle.dumps(run)), banks["bank 1"]
    pd.testing.assert_frame_equal(again.encoders["bank 2"].transform(new), run.encoders["bank 2"].transform(new))


def test_a_plan_can_be_tried_before_it_starts(run, banks):
    pd.testing.assert_frame_equal(joined(banks, starts="2999-01-01").training["bank 1"], run.training["bank 1"])
