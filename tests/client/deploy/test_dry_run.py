from pathlib import Path

import pandas as pd
import pytest

from fedenc.client import TargetEncoder

CHECK = "client check --dir south"


def test_a_dry_run_stores_nothing_and_shows_the_local_encoders_table(deployment):
    before = sorted(Path("south").rglob("*"))
    result = deployment.ok(f"{CHECK} --out dry")
    loans, table = deployment.loans["south"], pd.read_csv("dry/table.csv")
    expected = TargetEncoder().fit(loans[["trade", "town"]], loans["default"]).table()
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-6)
    assert len(pd.read_csv("dry/outbound.csv")) == len(table)
    assert (sorted(Path("south").rglob("*")), result.stderr) == (before, "")


def test_a_banks_own_names_labels_and_encoding_give_the_same_figures(deployment):
    deployment.ok(f"{CHECK} --out clean")
    loans = deployment.loans["south"]
    still_open = loans.head(7).assign(default="Current").set_axis(range(10**6, 10**6 + 7))
    own = pd.concat([loans.assign(default=loans["default"].map({0: "Paid", 1: " CHARGED OFF"})), still_open])
    own.rename(columns={"town": "Città ", "default": "Status"}).to_csv(
        "own.csv", sep=";", encoding="cp1252", index_label="No"
    )
    Path("south/bank.toml").write_bytes(
        '\ufefffile = "../own.csv"\r\nencoding = "cp1252"\r\nloan_id = "no"\r\nlabel = "status"\r\n'
        'default_values = "Charged Off"\r\ngood_values = ["paid"]\r\nopen_values = ["Current"]\r\n'
        '[columns]\r\nTown = "città"\r\n'.encode()
    )
    assert "7 loans are left out: the outcome is still open" in deployment.ok(f"{CHECK} --out own").stderr
    clean, mapped = (pd.read_csv(f"{out}/table.csv").drop(columns="column") for out in ("clean", "own"))
    pd.testing.assert_frame_equal(clean, mapped)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda loans: pd.concat([loans, loans[5:7]]),
            "2 rows repeat a loan, and would count it twice: '5' is in rows 7,",
        ),
        (lambda loans: loans.rename(index={3: " "}), "the loan ID is blank in 1 row, at row 5"),
        (lambda loans: loans.astype({"default": str}).replace({"default": {"1": "Late"}}), "found 'Late' in"),
        (lambda loans: loans.drop(columns="town"), "there is no column 'town'"),
        (lambda loans: loans[:0], "no loan whose outcome is known"),
    ],
)
def test_a_fault_in_the_loans_is_an_error_that_points_at_it(deployment, spoil, message):
    deployment.write_loans("south", spoil(deployment.loans["south"]))
    assert message in deployment.fails(CHECK)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda loans: loans.assign(town=loans["town"].mask(loans.index % 2 == 0)), "'town' is blank in 50%"),
        (lambda loans: loans.assign(town=loans.index), "a category for nearly every loan"),
        (lambda loans: loans.assign(default=0), "No loan is a default"),
    ],
)
def test_doubtful_loans_get_a_warning(deployment, spoil, message):
    deployment.write_loans("south", spoil(deployment.loans["south"]))
    assert message in deployment.ok(CHECK).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("goods_keep = 0.1", "unknown key 'goods_keep'. Did you mean 'goods_kept'"),
        ("goods_kept = 10", "'goods_kept' is 10"),
        ('default_values = ["bad"]', "default_values and good_values go together"),
        ('open_values = ["no"]', "the label 'no' has two meanings"),
    ],
)
def test_a_bad_config_is_refused_with_the_key_at_fault(deployment, line, message):
    deployment.configure("south", line)
    assert message in deployment.fails(CHECK)


@pytest.mark.parametrize(
    ("line", "message"),
    [('town = "loan"', "'loan' is both the loan ID and the plan's 'town'"), ("epsilon_cap = 5", "Move it above")],
)
def test_a_line_added_at_the_end_of_the_config_is_checked(deployment, line, message):
    with Path("south/bank.toml").open("a") as config:
        config.write(line)
    assert message in deployment.fails(CHECK)


def test_an_inverted_label_is_caught_in_a_sample_too(deployment):
    loans = deployment.loans["south"]
    sample = loans[(loans["default"] == 1) | (loans.index % 4 == 0)]
    deployment.write_loans("south", sample.assign(default=1 - sample["default"]))
    deployment.configure("south", "goods_kept = 0.25")
    assert "wrong way round" in deployment.fails(CHECK)


def test_once_a_period_is_answered_the_next_is_checked_and_a_harmless_edit_costs_nothing(deployment, release):
    made = release()
    deployment.configure("south", 'default_values = [1, "Late"]\ngood_values = [0]')
    shown = deployment.ok(CHECK).stdout
    assert f"Period {deployment.consortium.plans()[0].period_after(made.period):%Y-%m}" in shown
    assert "Epsilon: 0 for this period" in shown
