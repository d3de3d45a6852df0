import json
import shutil
import ssl
from pathlib import Path

import pandas as pd
import pytest
from deploying import FIRST, NAMES, NOW, SECOND, THIRD, until

from fedenc.client import load_encoder
from fedenc.common.errors import WithdrawnRelease
from fedenc.server.deploy import certificates

pytestmark = pytest.mark.slow


def test_banks_join_and_leave_and_a_column_is_redefined_while_old_releases_keep_scoring(deployment):
    first = deployment.start().run(FIRST)
    new_loans = deployment.loans["east"]
    before = {name: load_encoder(name).transform(new_loans) for name in NAMES}

    deployment.add_bank("east")
    shown = deployment.issue(*NAMES, "east")[0]
    assert [line[:13] for line in shown.splitlines() if line.startswith(("+", "-", "~"))] == [
        "~ starts: " + SECOND[:3],
        "+ bank 'east'",
    ]
    second = deployment.start("east").run(SECOND)
    assert deployment.bank("north").spent() == 6

    deployment.ok("server remove west")
    deployment.set_draft('definitions = { town = "the district" }')
    assert "The figures of 'town' will be drawn anew" in deployment.issue("north", "south", "east")[0]
    for name in ("north", "south", "east"):
        loans = deployment.loans[name]
        deployment.write_loans(name, loans.assign(district=loans["town"].str[:7]))
        deployment.bank(name).config_path.write_text(
            deployment.bank(name).config_path.read_text() + 'town = "district"'
        )
    third = deployment.run(THIRD)

    held = {name: list(deployment.bank(name).releases) for name in (*NAMES, "east")}
    assert held == {
        "north": [first, second, third],
        "south": [first, second, third],
        "west": [first, second],
        "east": [second, third],
    }
    assert [release["plan"] for release in json.loads(deployment.ok("client list --dir north --json").stdout)] == [
        1,
        2,
        3,
    ]
    assert deployment.bank("north").spent() == 8
    assert list(load_encoder("north").feature_names_in_) == ["trade", "district"]
    for name in NAMES:
        pd.testing.assert_frame_equal(load_encoder(name, FIRST).transform(new_loans), before[name])
    deployment.ok(f"client transform east.csv --dir north --release {first} --scoring --out old.parquet")
    assert pd.read_parquet("old.parquet")["town_encoded"].tolist() == before["north"]["town"].tolist()


def test_a_withdrawn_release_leaves_service_but_keeps_scoring_where_it_is_named(deployment):
    first, second = deployment.start().run(FIRST), deployment.run(SECOND)
    deployment.stop("west")
    deployment.ok(f"server withdraw {SECOND} --reason 'a feed was late'")
    deployment.start("west")
    until(lambda: all(deployment.bank(name).releases.standing() == [first] for name in NAMES))
    assert f"from release {first}" in deployment.ok("client export --dir west --out table.csv").stderr
    with pytest.warns(WithdrawnRelease, match="a feed was late"):
        load_encoder("west", second)
    with pytest.warns(WithdrawnRelease):
        load_encoder(f"west/releases/{second}.fedenc")

    again = deployment.run(SECOND)
    assert deployment.bank("west").releases.standing() == [first, again]
    assert "names several releases" in deployment.fails(f"client export --dir west --release {SECOND} --out table.csv")
    assert deployment.ok(f"server run --period {SECOND}").stdout.strip() == again
    deployment.ok("server export --out release.csv")
    exported = pd.read_csv("release.csv")
    assert (set(exported["release"]), exported["name"].count()) == ({again}, 0)
    assert len(exported) == json.loads(deployment.ok("server list --json").stdout)[-1]["categories"]


def test_keys_and_the_certificate_are_renewed_without_missing_a_period(deployment):
    deployment.start().run(FIRST)
    deployment.ok("client renew --dir south")
    assert "add --replace" in deployment.fails("server enrol south/south.card.toml")
    deployment.ok("server enrol south/south.card.toml --replace")
    assert "The banks need do nothing" in deployment.ok("server certify").stdout
    renewed = certificates.certificates_in(deployment.consortium.certificate_path.read_bytes())
    until(lambda: ssl.get_server_certificate(("127.0.0.1", deployment.port)) == renewed)
    assert "in no plan" in deployment.ok(f"server run --period {SECOND}").stderr
    assert "~ bank 'south': keys" in deployment.issue(*NAMES)[0]
    assert deployment.run(THIRD) in deployment.bank("south").releases


def test_the_operators_own_certificate_is_checked_and_then_used(deployment):
    authority, other = certificates.new_authority(), certificates.new_authority()
    Path("own.pem").write_bytes(certificates.server_certificate(authority, ["localhost"]))
    Path("ca.pem").write_bytes(authority)
    Path("other.pem").write_bytes(other)
    own = "server certify --certificate own.pem"
    assert "Banks would refuse" in deployment.fails(f"{own} --key own.pem --ca other.pem")
    assert "Hostname mismatch" in deployment.fails(f"{own} --key own.pem --ca ca.pem --host other.example")
    assert "matching private key" in deployment.fails(f"{own} --key other.pem --ca ca.pem")
    assert "Run `fedenc server plan`" in deployment.ok(f"{own} --key own.pem --ca ca.pem").stdout
    assert "the operator's own" in deployment.fails("server certify")
    assert "~ server's CA" in deployment.issue(*NAMES)[0]
    assert "PRIVATE" not in Path("consortium/plans/plan-2.toml").read_text()
    assert deployment.start().run(NOW)


def test_the_ledger_has_six_round_trips_and_the_cap_stops_a_run_before_anything_leaves(deployment):
    deployment.configure("south", "epsilon_cap = 7")
    deployment.start().run(FIRST)
    entries = json.loads(deployment.ok("client ledger --dir south --json").stdout)
    assert [(entry["request"], entry["epsilon_spent"]) for entry in entries] == [
        ("keys", 0),
        *((name, 6) for name in ("vocabulary", "census", "intervals", "weights", "publish")),
    ]
    deployment.run(SECOND)
    deployment.write_loans("south", deployment.loans["south"][:2000])
    assert "past its cap on epsilon" in deployment.fails(f"server run --period {THIRD}")
    assert "making 12 in all, and epsilon_cap is 7" in deployment.fails(f"client check --dir south --period {THIRD}")
    assert [len(deployment.bank(name).disclosures) for name in NAMES] == [2, 2, 2]


def test_a_label_the_wrong_way_round_is_named_before_anything_leaves(deployment):
    loans = deployment.loans["south"]
    deployment.write_loans("south", loans.assign(default=1 - loans["default"]))
    assert "coded the wrong way round" in deployment.fails("client check --dir south")
    deployment.start().fails(f"server run --period {FIRST}")
    assert "coded the wrong way round" in deployment.log("south")
    deployment.configure("south", "default_values = [0]\ngood_values = [1]")
    deployment.run(FIRST)
    assert json.loads(deployment.ok("client status --dir south --json").stdout)["warnings"] == []


def test_a_label_the_wrong_way_round_that_got_through_is_named_and_can_be_corrected(deployment):
    loans = deployment.loans["south"]
    deployment.write_loans("south", loans.assign(default=1 - loans["default"]))
    deployment.configure("south", "mostly_defaults = true")
    deployment.start().run(FIRST)
    told = [deployment.log("south"), deployment.ok("client status --dir south").stderr]
    told.append(deployment.ok("client export --dir south --out table.csv").stderr)
    assert all("what the other banks find risky is safe here" in text and "wrong way round" in text for text in told)

    deployment.write_loans("south", loans)
    assert "run `fedenc client redraw`" in deployment.ok("client check --dir south").stderr
    deployment.ok("client redraw --yes --dir south")
    deployment.ok(f"server withdraw {FIRST} --reason inverted")
    assert "it has corrected its labels" in deployment.fails(f"server run --period {FIRST}")
    assert "as stored when it was first answered" in deployment.ok(f"client check --dir south --period {FIRST}").stdout
    second = deployment.run(SECOND)
    assert deployment.consortium.releases[second].base_rate < 0.15
    assert not deployment.ok("client status --dir south").stderr


def test_a_bank_restored_from_a_backup_sends_the_same_figures_for_the_same_loans(deployment):
    shutil.copytree("south", "backup")
    deployment.start().run(FIRST)
    sent = deployment.bank("south").disclosures.path(f"00001_{FIRST}").read_bytes()
    deployment.stop("south")
    shutil.rmtree("south")
    shutil.move("backup", "south")
    deployment.ok(f"server withdraw {FIRST} --reason again")
    deployment.start("south").run(FIRST)
    assert deployment.bank("south").disclosures.path(f"00001_{FIRST}").read_bytes() == sent
