import pytest
from typer.testing import CliRunner

from fedenc.cli.main import app


@pytest.fixture
def fedenc(tmp_path, monkeypatch):
    """Runs a command line in an empty folder. An unexpected exception fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture
def refused(fedenc, tmp_path):
    """Runs a command line that must fail with one line and write nothing, and returns that line."""

    def run(line):
        before = sorted(tmp_path.rglob("*"))
        result = fedenc(line)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert sorted(tmp_path.rglob("*")) == before
        return result.stderr

    return run


@pytest.fixture
def files(tmp_path, banks):
    """Three banks' loans, in a.csv, b.csv and c.csv."""
    for name, loans in zip("abc", banks.values(), strict=False):
        loans.to_csv(tmp_path / f"{name}.csv", index=False)
    return "a.csv b.csv c.csv"
