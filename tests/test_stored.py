"""What each format version stored, from generated loans. `values.json` is what the latest release served then."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from fedenc.client import load_encoder, load_history
from fedenc.client.deploy.folder import BankFolder
from fedenc.common.protocol.release import Release
from fedenc.common.storage.shelf import ReleaseShelf
from fedenc.server.deploy.journal import Journal


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_stored_release_serves_the_values_that_it_did(stored):
    values = json.loads((stored / "values.json").read_text())
    new = pd.DataFrame({"trade": list(values), "date": "2030-01-01"})
    for encoder in (load_encoder(stored / "bank"), load_history(stored / "bank")):
        assert encoder.transform(new)["trade"].tolist() == pytest.approx(list(values.values()), rel=1e-12)


def test_stored_plans_figures_and_logs_still_belong_together(stored):
    bank, releases = BankFolder(stored / "bank"), ReleaseShelf(stored / "consortium/releases", Release)
    assert [release.name for release in releases.values()] == list(releases) == list(bank.releases)
    assert {release.plan for release in releases.values()} == {plan.digest for plan in bank.plans()}
    assert all(joint.received.is_consistent() for joint in bank.releases.values())
    assert bank.ledger.entries()[-1]["epsilon_spent"] == bank.spent() > 0
    assert [run.release for run in Journal(stored / "consortium/journal.sqlite").runs()] == list(releases)
