import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deploying import FIRST, NAMES

from fedenc.client import load_encoder
from fedenc.client.validation.uplift import Uplift


@pytest.fixture
def past(deployment, release):
    """A release from three months ago. The small bank has made many loans since."""
    start, rng = pd.Timestamp(f"{FIRST}-01"), np.random.default_rng(0)
    for name in NAMES:
        loans = deployment.loans[name]
        later = rng.random(len(loans)) < (0.85 if name == "west" else 0.05)
        opened = start + pd.to_timedelta(np.where(later, 1, -1) * rng.integers(1, 80, len(loans)), "D")
        deployment.loans[name] = loans.assign(date=opened, amount=rng.lognormal(size=len(loans)))
        deployment.write_loans(name, deployment.loans[name])
        deployment.configure(name, 'loan_date = "date"')
    deployment.set_draft("label_delay_days = 0")
    deployment.issue(*NAMES)
    release(start.date())
    return deployment


def test_a_small_bank_is_shown_what_joining_was_worth(past):
    line = f"client evaluate --dir west --release {FIRST} --numeric Amount"
    found, loans = json.loads(past.ok(f"{line} --json --out report.html").stdout), past.loans["west"]
    later = loans["date"] >= f"{FIRST}-01"
    assert (found["training"]["rows"], found["later"]["rows"]) == ((~later).sum(), later.sum())
    assert [row["verdict"] for row in found["uplift"] if row["measure"] == "AUC"] == ["better"] * 2
    assert all(row["others"] > row["own"] - 0.05 and row["auc_joint"] > row["auc_alone"] for row in found["columns"])
    assert hashlib.sha256(Path("west.csv").read_bytes()).hexdigest() in Path("report.html").read_text()

    past.write_loans("west", loans[~later])
    assert "The loans from" in past.fails(line)
    loans.to_csv("later.csv", index_label="loan")
    apart = past.ok(f"{line} later.csv --json")
    assert json.loads(apart.stdout)["uplift"] == found["uplift"]
    assert "Left out for being dated before" in apart.stderr
    assert "is the label" in past.fails(f"{line},default later.csv")


def test_the_interval_of_a_difference_covers_the_truth():
    rng, hits = np.random.default_rng(0), 0
    for seed in range(100):
        y = rng.random(400) < 0.2
        sides = {side: {"model": y + rng.normal(size=400)} for side in ("alone", "joint")}
        hits += Uplift.of(sides, y * 1.0, seed).records()[0]["verdict"] == "no clear difference"
    assert 89 <= hits <= 99


def test_parents_and_crosses_go_through_every_command_under_a_banks_own_names(deployment, release):
    deployment.set_draft('parents = { trade = [{ pattern = "[0-9]$" }], town = [6, "region"] }')
    for name in NAMES:
        loans = deployment.loans[name].assign(region=lambda rows: np.where(rows.index % 3, "n", "s"))
        deployment.write_loans(name, loans.rename(columns={"region": "Area"} if name == "west" else {}))
    with deployment.bank("west").config_path.open("a") as config:
        config.write('region = "Area"\n')
    assert "parents prefix 6 then column 'region'" in deployment.issue(*NAMES)[0]
    assert "Epsilon: 12 for this period" in deployment.ok("client check --dir west").stdout
    release()
    new = pd.DataFrame({"trade": ["trade 1", "new 1", "new"], "town": ["town 1", "town 19999", "x"], "Area": "S"})
    new.to_csv("new.csv", index=False)
    deployment.ok("client transform new.csv --dir west --out out.parquet --audit audit.jsonl")
    deployment.ok("client transform west.csv --dir west --training --out training.parquet")
    deployment.ok("client export --dir west --out table.parquet --categories new.csv")
    served, table = pd.read_parquet("out.parquet")["town_encoded"], pd.read_parquet("table.parquet")
    assert served.tolist() == load_encoder("west").transform(new)["town"].tolist()
    values = table.query("column == 'town'").set_index(["match", "category"])["value"]
    assert values[[("name", "s X town 1"), ("parent 1", "s X town 1"), ("parent 2", "s")]].tolist() == pytest.approx(
        served
    )
    assert "from its parent 2" in deployment.ok("client explain town=x area=s --dir west").stdout
    assert "encoded together" in deployment.fails("client explain town=x --dir west")
