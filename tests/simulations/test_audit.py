import json

import pytest
from typer.testing import CliRunner

from fedenc.cli.main import app


def audit(*options):
    line = "simulate --banks 3 --rows 12000,4000 --categories city=600 --seed 0 --folds 2 --no-models --audit --json"
    found = json.loads(CliRunner().invoke(app, [*line.split(), *options], catch_exceptions=False).stdout)["audit"]
    return {(row["who"], row["works_out"]): row for row in found}


@pytest.mark.slow
def test_the_attacks_that_read_the_plain_protocol_learn_little_from_fedencs(tmp_path):
    found = audit("--out", str(tmp_path))
    for target in ("a bank's loans", "a bank's defaults", "a bank's new loans, from two releases"):
        assert found["server", target]["plain"] > 0.7
        assert all(found[who, target]["fedenc"] < found[who, target]["guessing"] + 0.1 for who in ("server", "member"))
    assert found["server", "a bank's loans"]["fedenc"] < 0.29
    assert found["server", "a new borrower's label, from two releases"]["plain"] > 0.9
    for target in ("a new borrower's label, from two releases", "the same, where the noise was drawn anew"):
        assert found["member", target]["fedenc"] < 0.63
    assert "Privacy audit" in (tmp_path / "report.html").read_text()
    label = ("member", "a borrower's label")
    assert audit("--epsilon", "0.3")[label]["fedenc"] < found[label]["fedenc"] - 0.05
