import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dated import assert_recomputes
from deploying import FIRST, NAMES, NOW, SECOND, THIRD
from sklearn.base import clone

from fedenc.client import load_encoder, load_history
from fedenc.client.deploy.dry_run import dry_run
from fedenc.common.errors import InputError

MONTHS = (FIRST, SECOND, THIRD, NOW)


@pytest.fixture
def dated(deployment):
    """Loans of the last two years, under a plan that makes labels from their dates."""
    for name in NAMES:
        loans = deployment.loans[name]
        opened = loans["date"] + (pd.Timestamp(date.today()) - loans["date"].max())
        late = (opened + pd.Timedelta(days=50)).where(loans["default"] == 1)
        deployment.loans[name] = loans[["trade", "town"]].assign(opened=opened, late=late.mask(late > opened.max()))
        deployment.write_loans(name, deployment.loans[name])
        deployment.configure(name, f'loan_date = "opened"\nevent_date = "late"\nextract_date = {date.today()}')
    deployment.set_draft("bad_within_months = 3\nwindow_days = 400")
    assert "4 of its periods have begun, and can be run at once: 32 at most" in deployment.issue(*NAMES)[0]
    return deployment


def test_a_backfill_shows_its_cost_and_training_rows_get_the_release_before_them(dated):
    declined = dated.start().call("server backfill", input="n\n")
    assert (declined.exit_code, len(dated.consortium.releases)) == (1, 0)
    assert (
        f"4 periods have no release, from {FIRST} to {NOW}. Together they spend at most epsilon 32" in declined.stderr
    )
    releases = dated.ok("server backfill --yes").stdout.split()
    listed = json.loads(dated.ok("client list --dir south --json").stdout)
    assert [(held["release"], held["as_of"]) for held in listed] == [
        (r, f"{m}-01") for r, m in zip(releases, MONTHS, strict=True)
    ]
    # The first period costs 8, and the others as much of that as has had enough new loans.
    assert 8 < dated.bank("south").spent() <= 32

    result = dated.ok("client transform south.csv --dir south --training --out out.parquet --audit audit.jsonl")
    loans, encoded = dated.loans["south"], pd.read_parquet("out.parquet")["town_encoded"]
    month = loans["opened"].dt.strftime("%Y-%m")
    assert (encoded.isna() == (month < FIRST)).all()
    assert f"{(month < FIRST).sum():,} rows are left blank" in result.stderr
    for release in releases[:-1]:
        rows = loans[month == release[:7]]
        assert encoded[rows.index].tolist() == load_encoder("south", release).transform(rows)["town"].tolist()
    np.testing.assert_array_equal(load_history("south").transform(loans)["town"], encoded)

    loans.drop(columns="late").to_csv("features.csv")
    assert "add --training" in dated.fails("client transform features.csv --dir south --out out.csv")
    with pytest.raises(InputError, match="take no more rows"):
        load_history("south").partial_fit(loans, loans["late"].notna())
    with pytest.raises(InputError, match="no safe default"):
        clone(load_history("south")).fit(loans[["town", "opened"]], loans["late"].notna())

    records = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    explanations, rows = records[: -len(loans)], records[-len(loans) :]
    for row, served in zip(rows[-200:], encoded[-200:], strict=True):
        explanation = explanations[row["explanations"]["town"]]
        assert explanation["known_before"] == f"{row['day'][:7]}-01"
        assert_recomputes(explanation, served)

    line, last = f"client explain --dir south 'TOWN={loans['town'].iloc[-40]}'", loans["opened"].iloc[-40].date()
    assert_recomputes(json.loads(dated.ok(f"{line} --date {last} --json").stdout)[0], encoded.iloc[-40])
    assert f"It draws on release {releases[-1]}" in dated.ok(line).stdout
    assert "release" not in dated.ok(f"{line} --local").stdout
    assert "No release precedes 2001-01-01" in dated.fails(f"{line} --date 2001-01-01")


def test_a_past_period_holds_no_later_label_even_if_a_later_period_was_answered_first(dated):
    dated.start().run(NOW)
    dated.run(THIRD)
    now, past = dated.bank("south").disclosures.values()
    ends = dated.loans["south"]["opened"] + pd.DateOffset(months=3)
    start = pd.Timestamp(f"{THIRD}-01")
    assert past.book.rows == ends.between(start - pd.Timedelta(days=400), start, "left").sum()
    assert past.noised.columns["town"].fresh == len(past.book.columns["town"].names)
    assert not np.isin(past.noised.columns["town"].draws, now.noised.columns["town"].draws).any()


def test_the_date_and_label_checks_say_how_many_rows_they_touched(dated):
    loans = dated.loans["south"].copy()
    loans.loc[:1, "late"] = loans["opened"][:2] - pd.Timedelta(days=1)
    loans.loc[:1000, "trade"] = None
    dated.write_loans("south", loans)
    immature = (loans["opened"] + pd.DateOffset(months=3) > pd.Timestamp(date.today())).sum()
    warnings = dated.ok("client check --dir south").stderr
    assert "2 loans are left out: 'opened' is after 'late', so the label is not trusted" in warnings
    assert f"{immature} loans are left out: good or bad, the outcome period had not ended" in warnings
    assert "Blanks in 'trade' track the date: such a loan is older" in warnings
    assert "from the bank's own loans" in dated.ok("client explain --dir south --local 'town=town 1'").stdout

    dated.write_loans("south", loans.assign(late=loans["opened"] - pd.Timedelta(days=1)))
    assert "'opened' is after 'late' in 3," in dated.fails("client check --dir south")
    dated.write_loans("south", loans.assign(opened=loans["opened"].mask(loans.index == 7)))
    assert "fail its own checks" in dated.start().fails("server run")
    assert "column 'opened': the date is missing in 1 row, at row 9" in dated.log("south")


def test_a_default_counts_as_a_good_loan_until_its_recorded_date(deployment):
    loans = deployment.loans["south"]
    deployment.write_loans("south", loans.assign(late=np.where(loans["default"] == 1, f"{SECOND}-01", "")))
    deployment.configure("south", 'loan_date = "date"\nevent_date = "late"')
    deployment.set_draft("label_delay_days = 30")
    deployment.issue("south")
    books = [dry_run(deployment.bank("south"), period).disclosure.book for period in (SECOND, THIRD)]
    assert [(book.rows, book.defaults) for book in books] == [(len(loans), 0), (len(loans), loans["default"].sum())]


def test_a_plan_and_a_config_without_dates_are_refused(deployment):
    assert "No plan goes by dates" in deployment.fails("server backfill")
    deployment.set_draft("label_delay_days = 90")
    deployment.issue("south")
    assert "the bank's config needs loan_date" in deployment.fails("client check --dir south")
