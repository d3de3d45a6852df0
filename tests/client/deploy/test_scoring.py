import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from fedenc.client import load_encoder
from fedenc.common.errors import InputError, StorageError

COLUMNS = ["trade", "town"]


def applications(deployment):
    """With categories that only the other banks have, one that nobody has, a blank, and an odd spelling."""
    new = deployment.loans["north"][COLUMNS].assign(amount="-1.50")
    new.loc[:2, "town"] = ["nowhere", "", " TOWN 1"]
    new.to_csv("new.csv", index=False)
    return new


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_transform_keeps_the_files_columns_and_adds_what_python_gives(deployment, release, suffix):
    release()
    new = applications(deployment)
    result = deployment.ok(f"client transform new.csv --dir west --out out.{suffix}")
    read = {
        "csv": lambda path: pd.read_csv(path, float_precision="round_trip", dtype={"amount": str}, na_filter=False),
        "parquet": pd.read_parquet,
        "json": lambda path: pd.DataFrame(json.loads(Path(path).read_text())),
    }
    expected = new.join(load_encoder("west").transform(new).add_suffix("_encoded"))
    pd.testing.assert_frame_equal(read[suffix](f"out.{suffix}"), expected, check_exact=True, check_dtype=False)
    assert "In 'town', no bank knows the category of" in result.stderr


@pytest.mark.parametrize("public", [False, True])
def test_a_decision_engine_gets_from_the_export_what_transform_gives(deployment, release, public):
    deployment.set_draft(f"min_banks = 2\npublic = {['town'] if public else []}")
    deployment.issue("north", "south", "west")
    release()
    new = applications(deployment)
    notices = deployment.ok("client export --dir west --out table.json").stderr
    assert ("known only to other banks" in notices) == (not public)
    if not public:
        deployment.ok("client export --dir west --out table.json --categories new.csv")
    rows = [row for row in json.loads(Path("table.json").read_text()) if row["column"] == "town"]
    values = {row["category"]: row["value"] for row in rows}
    looked_up = [values.get(town.strip().lower(), values[None]) for town in new["town"]]
    assert looked_up == load_encoder("west").transform(new)["town"].tolist()
    assert {row["source"] for row in rows} == {"joint", "own", "others", "prior"}
    assert sum(row["rows"] for row in rows) == len(deployment.loans["west"])


def test_the_banks_own_loans_are_never_encoded_with_their_labels_by_default(deployment, release):
    loans = deployment.loans["west"]
    noise = loans.assign(
        default=np.random.default_rng(0).permutation(loans["default"].astype(int)), town=loans.index % 1000
    )
    noise.loc[noise["town"] < 50, "default"] = (noise["town"] % 2)[noise["town"] < 50]
    deployment.write_loans("west", noise)
    release()
    assert "whole book with --training" in deployment.fails("client transform west.csv --dir west --out out.csv")
    scores = {}
    for purpose in ("training", "scoring"):
        deployment.ok(f"client transform west.csv --dir west --out out.csv --{purpose}")
        rows = pd.read_csv("out.csv").query("town >= 50")
        scores[purpose] = roc_auc_score(rows["default"], rows["town_encoded"])
    noise[:100].to_csv("part.csv")
    assert "give the whole book" in deployment.fails("client transform part.csv --dir west --out out.csv --training")
    assert scores["scoring"] > 0.8
    assert scores["training"] == pytest.approx(0.5, abs=0.05)


def test_a_stored_release_is_an_encoder_that_can_be_copied_cloned_and_refitted(deployment, release):
    loans = deployment.loans["west"].rename(columns={"town": "TOWN"})
    deployment.write_loans("west", loans)
    made, columns = release(), ["trade", "TOWN"]
    encoder = load_encoder("west")
    expected = encoder.transform(loans)
    copies = [load_encoder(f"west/releases/{made.name}.fedenc"), pickle.loads(pickle.dumps(encoder))]
    for other in [*copies, clone(encoder).fit(loans[columns], loans["default"])]:
        pd.testing.assert_frame_equal(other.transform(loans), expected, atol=1e-6)
    with pytest.raises(InputError, match=f"'1999-01' names no release. Name one of '{made.name}'"):
        load_encoder("west", "1999-01")


def test_a_damaged_release_is_refused(deployment, release):
    path = deployment.bank("west").releases.path(release().name)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.unlink()
    path.write_bytes(data)
    with pytest.raises(StorageError, match=rf"{path.name}: it is damaged"):
        load_encoder("west")


@pytest.mark.parametrize("out", ["new.csv", "west.csv", "west/bank.toml", "west/keys/001.toml"])
def test_an_output_never_replaces_an_input_or_the_banks_own_files(deployment, release, out):
    release()
    applications(deployment)
    assert "would be overwritten" in deployment.fails(f"client transform new.csv --dir west --out {out}")


def test_a_bank_that_keeps_a_share_of_its_good_loans_gets_rates_on_the_true_scale(deployment, release):
    loans = deployment.loans["north"]
    deployment.write_loans("north", loans[(loans["default"] == 1) | (loans.index % 20 == 0)])
    deployment.configure("north", "goods_kept = 0.05\nmostly_defaults = true")
    made = release()
    everyone = pd.concat(deployment.loans[name] for name in ("north", "south", "west"))
    assert made.base_rate == pytest.approx(everyone["default"].mean(), rel=0.05)
    assert load_encoder("north").transform(loans)["trade"].mean() == pytest.approx(loans["default"].mean(), rel=0.05)
    deployment.ok("client transform north.csv --dir north --out out.csv --training")
    goods = pd.read_csv("out.csv").query("default == 0")
    assert goods["trade_encoded"].mean() == pytest.approx(loans["default"].mean(), rel=0.1)
