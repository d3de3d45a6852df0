import json
import os
import shutil
import subprocess
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import alerts
import numpy as np
import pandas as pd
import pytest
from deploying import FIRST, SECOND, until

from fedenc.client import load_encoder
from fedenc.client.monitoring.promotion import promote_new_release
from fedenc.common.statistics.drift import psi, shift

SCRIPT = "<script>document.title=1</script>"
FAULTS = {
    "share fell": lambda rows: rows[~rows["trade"].isin([SCRIPT, "=1+1"])],
    "flipped labels": lambda rows: rows.assign(default=1 - rows["default"]),
    "new categories": lambda rows: rows.assign(
        town=rows["town"].mask(rows.index % 3 == 0, "new " + rows.index.astype(str))
    ),
    "missing": lambda rows: rows.assign(town=rows["town"].mask(rows.index % 8 == 0)),
}


@pytest.fixture
def recent(books):
    """More of the same loans."""
    return books["west"].sample(1500, random_state=0).reset_index(drop=True).assign(date=pd.Timestamp("2024-12-05"))


def next_release(west, books, added):
    before = books["west"][books["west"]["date"] < "2024-12-01"]
    west.folders.write({"west": pd.concat([before, added])})
    return west.folders.release(date(2025, 1, 1))


@pytest.mark.parametrize("where", ["in recent rows", "in the next release"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_caught_and_named(west, books, recent, fedenc, fault, where):
    FAULTS[fault](recent).to_csv("recent.csv", index=False)
    if where == "in the next release":
        next_release(west, books, FAULTS[fault](recent))
    found = json.loads(fedenc(f"monitor {'recent.csv' * (where == 'in recent rows')} --json", 3).stdout)["alerts"]
    (alert,) = (
        alert
        for alert in found
        if alert["kind"] == fault and alert["column"] != ("town" if fault == "share fell" else "trade")
    )
    named = {
        "share fell": "'=1+1' from",
        "flipped labels": "looks flipped",
        "new categories": "new categories, in 33.",
        "missing": "12.5%",
    }
    assert named[fault] in alert["message"]


def test_a_category_whose_risk_changes_is_named_and_a_shift_is_seen(west, recent, fedenc):
    recent.assign(default=recent["default"].mask(recent["trade"] == "a:b", 1)).to_csv("recent.csv", index=False)
    assert "moved: In 'trade', 1 category moved: 'a:b' from" in fedenc("monitor recent.csv", 3).stdout
    risk = load_encoder("west").transform(recent)["town"]
    recent[risk > risk.median()].drop(columns="default").to_csv("recent.csv", index=False)
    assert "shift: The encoded values of 'town'" in fedenc("monitor recent.csv", 3).stdout
    west.configure("limits = { psi = 9, share_fall = 1 }")
    assert "0 alerts" in fedenc("monitor recent.csv").stdout


def test_routine_refreshes_seldom_raise_an_alert_or_fail_a_gate():
    fired = list(alerts.refreshes(0, "rate", alerts.MONTHS[3:], rows=(30_000, 6_000)))
    assert sum(map(bool, fired)) <= len(fired) / 20


def test_tied_values_that_barely_move_are_no_shift_and_missing_has_its_own_bin():
    values, rows = np.array([-0.5, 0, 0.5]), np.full(3, 10_000.0)
    naive = [np.bincount(np.searchsorted(values, v), rows, 4) for v in (values, values + 0.01)]
    assert psi(*naive) > 1 > 0.01 > shift(values, rows, values + 0.01, rows).psi
    assert shift(values, rows, values + 0.5, rows).psi > 0.1
    blanks = shift(values, rows, np.array([-0.5, 0, np.nan]), rows)
    assert (blanks.after[-1], np.isfinite(blanks.psi)) == (pytest.approx(1 / 3), True)


@pytest.fixture
def hook():
    class Receiver(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b'{"errcode": 0}')

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_names_stay_text_in_webhooks_and_spreadsheets(west, recent, fedenc, hook):
    FAULTS["share fell"](recent).to_csv("recent.csv", index=False)
    config = west.config_path.read_text()
    for form in ("json", "slack", "wecom"):
        west.config_path.write_text(f'webhook = "{hook.url}"\nwebhook_format = "{form}"\n{config}')
        fedenc("monitor recent.csv --out alerts.csv", 3)
    plain, slack, wecom = hook.bodies
    assert plain["alerts"][0]["categories"] == [SCRIPT, "=1+1"]
    assert ("&lt;script&gt;" in slack["text"], "<" in slack["text"] + wecom["text"]["content"]) == (True, False)
    assert "'=1+1" in pd.read_csv("alerts.csv")["category"].tolist()
    hook.status = 500
    failed = fedenc("monitor recent.csv", 1)
    assert ("status 500" in failed.stderr, "secret" in failed.stderr, "share fell" in failed.stdout) == (
        True,
        False,
        True,
    )
    assert "https://" in fedenc("monitor recent.csv --webhook http://alerts.invalid/x", 1).stderr


def test_names_stay_text_in_the_dashboard_in_a_browser(west, recent, fedenc, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    FAULTS["share fell"](recent).to_csv("recent.csv", index=False)
    fedenc("monitor recent.csv --out page.html", 3)
    quiet = ["disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update"]
    flags = [
        "headless",
        *quiet,
        "disable-sync",
        f"user-data-dir={tmp_path / 'profile'}",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]
    command = ["chromium", *(f"--{flag}" for flag in flags), "--dump-dom", Path("page.html").absolute().as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>fedenc monitor</title>" in page
    assert ("<script" in page, "&lt;script&gt;" in page, ">=1+1<" in page.replace("&gt;", ">")) == (False, True, True)


def test_a_new_release_changes_no_score_until_it_is_promoted(west, recent, fedenc):
    def served():
        return load_encoder("west").columns_["town"].origin.release

    assert "Promote one" in fedenc("rollback", 1).stderr
    fedenc(f"promote --release {west.old}")
    promote_new_release(west)
    assert served() == west.old
    fedenc("freeze --reason audit")
    assert "frozen: 'audit'" in fedenc("promote", 1).stderr
    fedenc("unfreeze")
    assert "it passes" in fedenc("promote").stdout
    assert served() == west.new
    fedenc("freeze")
    fedenc("rollback")
    fedenc("unfreeze")
    west.configure("auto_promote = true")
    promote_new_release(west)
    assert served() == west.old
    log = json.loads(fedenc("status --json").stdout)["in_service"]["log"]
    assert [change["action"] for change in log][:5] == ["promote", "freeze", "unfreeze", "promote", "freeze"]
    west.releases.withdraw(west.old, "wrong")
    assert "withdrawn" in fedenc("monitor", 3).stdout


def test_flipped_labels_fail_the_gates_by_hand_and_by_themselves(west, books, recent, fedenc):
    fedenc("promote")
    next_release(west, books, FAULTS["flipped labels"](recent[:400]))
    assert "looks flipped" in fedenc("promote", 3).stdout
    west.configure("auto_promote = true")
    promote_new_release(west)
    assert (west.in_service().live, west.in_service().log[-1].action) == (west.new, "refuse")
    assert "forced: why not" in (fedenc("promote --force 'why not'"), fedenc("status").stdout)[1]


def test_a_new_base_rate_moves_declines_as_rates_but_hardly_as_log_odds(west, books, fedenc):
    fedenc("promote")
    earlier = books["west"][books["west"]["date"] < "2024-12-01"]
    next_release(west, books, earlier[earlier["default"] == 1][::3])
    west.configure('segments = ["state"]')
    failed = fedenc("compare --json --out sandbox.html", 3)
    gates = {gate["gate"]: gate for gate in json.loads(failed.stdout)["gates"]}
    assert [gates[name]["passed"] for name in ("decisions", "declines", "PSI", "approvals by state", "AUC")] == [
        False
    ] * 4 + [None]
    assert "log_odds" in Path("sandbox.html").read_text()
    west.configure('scale = "log_odds"\nlimits = { decisions = 0.2, declines_rise = 0.05, approvals_fall = 0.1 }')
    assert "it passes" in fedenc("compare").stdout


def test_a_release_that_ranks_later_loans_worse_fails(west, books, recent, fedenc):
    fedenc("promote")
    noise = books["west"].assign(default=np.random.default_rng(0).permutation(books["west"]["default"]))
    west.folders.write({"west": noise})
    west.folders.release(date(2025, 1, 1))
    west.folders.write({"west": books["west"]})
    recent.assign(date="2025-01-09").to_csv("later.csv", index=False)
    gates = {gate["gate"]: gate["passed"] for gate in json.loads(fedenc("compare later.csv --json", 3).stdout)["gates"]}
    assert (gates["AUC"], gates["KS"]) == (False, False)


def test_a_node_promotes_when_set_to_and_the_operator_sees_agreement(deployment):
    deployment.configure("west", "auto_promote = true")
    deployment.start()
    for period in (FIRST, SECOND):
        release = deployment.run(period)
        until(lambda release=release: deployment.bank("west").in_service().live == release)
    assert deployment.bank("north").in_service().live is None
    records = json.loads(deployment.ok("server monitor --json --out agreement.html").stdout)
    assert [(row["column"], row["agreed"] > 0.9, row["conflict"]) for row in records] == [("town", True, 0)] * 2 + [
        ("trade", True, 0)
    ] * 2
    assert release in Path("agreement.html").read_text()


@pytest.mark.parametrize("plan", [{"parents": {"town": ["state"]}, "window_days": 400}])
def test_a_rolling_window_of_joined_columns_is_watched_too(west, books, recent, fedenc):
    fedenc("promote")
    recent.to_csv("recent.csv", index=False)
    fedenc("monitor recent.csv")
    next_release(west, books, FAULTS["flipped labels"](FAULTS["share fell"](recent[:200])))
    assert [alert["kind"] for alert in json.loads(fedenc("monitor --json", 3).stdout)["alerts"]][:2] == [
        "flipped labels",
        "share fell",
    ]


def test_a_stuck_feed_a_new_placeholder_and_an_empty_file_are_alerts(west, books, recent, fedenc):
    recent.assign(town=recent["town"].mask(recent.index % 5 == 0, "N/A")).to_csv("recent.csv", index=False)
    assert "such as 'n/a'" in fedenc("monitor recent.csv", 3).stdout
    recent[:0].to_csv("recent.csv", index=False)
    assert "no rows" in fedenc("monitor recent.csv --out page.html", 3).stdout
    next_release(west, books, recent[:200].assign(default=0))
    assert "0.00% of the newest loans" in fedenc("monitor", 3).stdout


def test_a_few_rows_pass_nothing_and_a_rollout_is_finished_before_a_newer_release(west, books, recent, fedenc):
    fedenc(f"promote --release {west.old}")
    recent[:30].to_csv("few.csv", index=False)
    assert "it takes 200 to tell" in fedenc("promote few.csv", 3).stdout
    fedenc("promote --share 0.1")
    next_release(west, books, recent[:100])
    west.configure("auto_promote = true")
    promote_new_release(west)
    assert f"In service: {west.new}." in fedenc("promote").stdout
