import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association
from typer.testing import CliRunner

from fedenc.cli.main import app
from fedenc.client.deploy.config import BankConfig
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.drift import cramers_v, psi


@pytest.fixture
def advise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), 6000
    code, job = rng.integers(110_000, 310_000, rows), rng.integers(12, size=rows)
    jobs = ["nurse", "self employed", "self-employed", "software engineer", "sofware engineer", *"abcdefg"]
    rate = rng.beta(2, 6, 40)[code // 10_000] * np.where(job < 4, 1.3, 0.6)
    pd.DataFrame(
        {
            "Loan No": [f"L{i}" for i in range(rows)],
            "opened": pd.date_range("2020-01-01", periods=rows, freq="4h").date,
            "naics": code,
            "job": np.array(jobs)[job],
            "job_code": np.array(list("mnopqrstuvwx"))[job],
            "town": np.where(rng.random(rows) < 0.4, "", [f"town {i}" for i in rng.integers(900, size=rows)]),
            "products": [", ".join(rng.choice(["car", "home", "card", "boat"], 2, replace=False)) for _ in range(rows)],
            "income": rng.lognormal(10, size=rows).round(2),
            "status": np.where(rng.random(rows) < rate, "Charged Off", "Paid"),
        }
    ).to_csv("loans.csv", index=False)
    line = [
        "client",
        "advise",
        "loans.csv",
        "--label",
        "status",
        "--default-values",
        "Charged Off",
        "--good-values",
        "paid",
    ]
    return lambda *more: CliRunner().invoke(app, [*line, *more], catch_exceptions=False)


def test_each_column_gets_its_figures_and_an_encoder_with_the_reason(advise):
    found = {column["column"]: column for column in json.loads(advise("--json").stdout)["columns"]}
    assert {name: (column["kind"], column["encoder"]) for name, column in found.items()} == {
        "Loan No": ("identifier", None),
        "opened": ("date", None),
        "naics": ("code", "TargetEncoder"),
        "job": ("text", "WOEEncoder"),
        "job_code": ("text", "WOEEncoder"),
        "town": ("text", None),
        "products": ("list", "MultiValueEncoder"),
        "income": ("amount", None),
    }
    assert found["naics"]["parents"] == [4, 3, 2]
    assert found["job"]["redundant_with"] == {"job_code": 1}
    assert found["job"]["later_iv"] > 0.1 > found["job"]["psi"]
    assert len(found["job"]["riskiest"]) == 10
    merged = {frozenset([merge["name"], merge["into"]]) for merge in found["job"]["merges"]}
    assert merged == {
        frozenset(["self employed", "self-employed"]),
        frozenset(["software engineer", "sofware engineer"]),
    }
    assert "40% missing" in found["town"]["reason"]
    assert not found["town"]["merges"]


def test_the_starting_files_are_valid_and_never_replace_edited_ones(advise):
    assert "naics: TargetEncoder" in advise("--out", "start").stdout
    config, plan = BankConfig.read(Path("start/bank.toml")), Settings.read(Path("start/plan.toml"))
    assert (config.loan_id, config.loan_date, config.default_values) == ("Loan No", "opened", ("Charged Off",))
    assert (plan.columns, plan.widths) == (("naics", "job", "job_code", "town"), {"naics": 6})
    assert "may have been edited" in advise("--out", "start").stderr


def test_cramers_v_is_scipys_on_large_samples_and_near_zero_for_sparse_noise():
    rng = np.random.default_rng(0)
    one = rng.integers(4, size=50_000)
    other = np.where(rng.random(50_000) < 0.5, one, rng.integers(6, size=50_000))
    assert cramers_v(one, other) == pytest.approx(association(pd.crosstab(one, other)), abs=0.001)
    assert cramers_v(*rng.integers(3000, size=(2, 3000))) < 0.1


def test_psi_is_finite_with_an_empty_bin():
    assert psi(np.array([50.0, 50]), np.array([20.0, 80])) == pytest.approx(0.3 * np.log(4))
    assert 1 < psi(np.array([50.0, 50, 0, 0]), np.array([50.0, 0, 50, 0])) < 10
