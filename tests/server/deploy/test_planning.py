import json
from datetime import date
from pathlib import Path

import pytest
from deploying import FIRST, SECOND, month

from fedenc.common.protocol.plan import read_period
from fedenc.server.deploy import certificates
from fedenc.server.deploy.config import ServerConfig


def test_issuing_twice_makes_one_version(deployment):
    assert "Nothing has changed" in deployment.ok("server plan").stdout
    assert json.loads(deployment.ok("server status --json").stdout)["notices"] == []
    assert len(deployment.consortium.plans()) == 1


@pytest.mark.parametrize(("reached", "starts"), [("keys", FIRST), ("vocabulary", SECOND)])
def test_a_new_version_starts_after_the_last_period_for_which_figures_may_have_left(deployment, reached, starts):
    journal = deployment.consortium.journal
    journal.advance(journal.request(read_period(FIRST), 1, 1, 1), reached, [])
    deployment.set_draft("min_rows = 20")
    assert f"Version 2 starts in {starts}" in deployment.ok("server plan").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"server run --period {month(4)}", "No plan is in force"),
        (f"server run --period {date.today().year + 1}-01", "has not begun"),
        ("server run --period May", "Give a year and a month"),
        ("server remove North", "Name one of: 'north', 'south', 'west'"),
        ("server enrol north/bank.toml", "not a card"),
        ("server enrol north/keys/001.toml", "a bank's private keys"),
        ("server enrol north/north.card.toml missing.toml", "no such file"),
        ("server withdraw 2020-01 --reason x", "names no release"),
        ("server export --out x.csv", "There is no release"),
        ("server status --dir north", "is not a consortium's folder"),
        ("server init --host localhost --columns a", "is not empty"),
        ("server init --dir new --host https://x.example:9443 --columns a", "with no https:// and no port"),
        ("server init --dir new --host x.example --columns a --key k.pem", "go together"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(deployment, line, message):
    before = {path: path.read_bytes() for path in Path().rglob("*.toml")}
    assert message in deployment.fails(line)
    assert {path: path.read_bytes() for path in Path().rglob("*.toml")} == before


def test_a_plan_needs_its_banks_and_each_needs_its_own_keys(deployment):
    Path("copy.toml").write_text(Path("north/north.card.toml").read_text().replace("north", "east"))
    assert "keys are those of 'north'" in deployment.fails("server enrol copy.toml")
    deployment.ok("server remove north")
    assert "needs 3 banks, and 2 are enrolled" in deployment.fails("server plan")


def test_a_certificate_near_its_end_gets_a_notice_and_one_past_it_does_not_start(deployment, monkeypatch):
    monkeypatch.setattr(certificates, "_SERVER_DAYS", 20)
    deployment.ok("server certify")
    assert "Renew it with `fedenc server certify`" in deployment.ok("server status").stderr
    monkeypatch.setattr(certificates, "_SERVER_DAYS", -0.5)
    deployment.ok("server certify")
    assert "certificate has expired" in deployment.fails("server start")


@pytest.mark.parametrize(
    ("hosts", "listen"),
    [(["localhost"], "127.0.0.1"), (["x.example", "localhost"], "0.0.0.0"), (["2001:db8::1"], "::")],
)
def test_the_server_listens_beyond_loopback_only_for_a_host_that_is(hosts, listen):
    assert ServerConfig.of({"hosts": hosts, "port": 9443}).socket_address == (listen, 9443)
