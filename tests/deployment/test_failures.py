import json
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from deploying import FIRST, NAMES, SECOND, hold_bank, kill_bank, kill_server, until

from fedenc.client import load_encoder
from fedenc.client.deploy.dry_run import dry_run
from fedenc.common.errors import FederationError
from fedenc.common.protocol.messages import ROUNDS
from fedenc.server.deploy.runs import run_period

pytestmark = pytest.mark.slow

ROUND_NAMES = [kind.round for kind in ROUNDS]


def grown(loans, seed):
    """The same loans and half as many again, with other labels."""
    more = loans.sample(frac=0.5, random_state=seed)
    return pd.concat([loans, more.assign(default=np.roll(more["default"], 1))], ignore_index=True)


def served(deployment):
    return {name: load_encoder(name).transform(deployment.loans[name]) for name in NAMES}


def assert_serving(deployment, before):
    for name, values in served(deployment).items():
        pd.testing.assert_frame_equal(values, before[name])


def assert_sent(bank, release, expected):
    """The terms in the release are those that `expected`, a dry run's table, showed."""
    received = bank.releases[release].received
    for column, terms in received.terms.items():
        at, names = received.contribution.at[column], received.disclosure.noised.columns[column].names
        shown = expected[expected["column"] == column].set_index("category").loc[names.take(at[at >= 0]).to_pylist()]
        counted = terms[at >= 0].any(axis=1)
        assert counted.sum() > 20
        np.testing.assert_array_equal(
            terms[at >= 0][counted] / 16, shown[["weight", "weighted_effect"]].to_numpy()[counted]
        )


@pytest.mark.parametrize("round_name", ROUND_NAMES)
@pytest.mark.parametrize("victim", ["south", "server"])
def test_a_kill_leaves_a_whole_release_or_none_and_the_next_run_discloses_nothing_new(deployment, victim, round_name):
    kill = partial(kill_server if victim == "server" else kill_bank, round_name, SECOND)
    for name in ("server", *NAMES):
        deployment.start(name, hook=kill if name == victim else None)
    first = deployment.run(FIRST)
    before, south = served(deployment), deployment.bank("south")
    deployment.write_loans("south", grown(deployment.loans["south"], 1))
    planned = dry_run(south, SECOND)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_period, deployment.consortium, SECOND)
        assert deployment.ended(victim) == -signal.SIGKILL
        if victim == "south":
            deployment.start(victim)
        ended = running.result()
    lost = "Bank 'south' was lost" if victim == "south" else "The server stopped"
    assert f"{lost} in the {round_name} round" in ended.message
    assert bool(ended.release) == (round_name == "publish")
    assert list(deployment.consortium.releases) == [first, *filter(None, [ended.release])]
    if not ended.release:
        assert_serving(deployment, before)

    deployment.write_loans("south", grown(grown(deployment.loans["south"], 2), 3))
    if round_name == "keys":
        assert len(south.disclosures) == 1
        planned = dry_run(south, SECOND)
    if victim == "server":
        deployment.start(victim)
    second = deployment.run(SECOND)
    until(lambda: all(list(deployment.bank(name).releases) == [first, second] for name in NAMES))
    assert_sent(south, second, planned.outbound())
    assert (len(south.disclosures), south.spent()) == (2, planned.disclosure.spent)


def test_a_bank_that_was_away_gets_the_release_when_it_returns(deployment):
    deployment.start("server", "north", "west").start("south", hook=partial(kill_bank, "publish", FIRST))
    result = deployment.ok(f"server run --period {FIRST} --timeout 3")
    release = result.stdout.strip()
    assert "'south' did not answer the publish round" in result.stderr
    assert "'south' will get it when it is back" in result.stderr
    assert [list(deployment.bank(name).releases) for name in NAMES] == [[release], [], [release]]
    assert json.loads(deployment.ok("server list --json").stdout)[0]["not_yet_at"] == ["south"]

    assert deployment.stop("server") == 0
    deployment.start("server", "south")
    until(lambda: not json.loads(deployment.ok("server list --json").stdout)[0]["not_yet_at"])
    assert list(deployment.bank("south").releases) == [release]


def test_a_bank_that_is_killed_and_never_returns_is_missed_when_its_heartbeat_lapses(deployment):
    deployment.start("server", "north", "west").start("south", hook=partial(kill_bank, "census", FIRST))
    assert "'south' was lost in the census round" in deployment.fails(f"server run --period {FIRST}")


@pytest.mark.parametrize(
    ("path", "round_name"), [("south/disclosures", "vocabulary"), ("south/contributions", "weights")]
)
def test_a_bank_that_cannot_store_its_figures_does_not_send_them(deployment, path, round_name):
    (deployment.folder / path).touch()
    message = deployment.start().fails(f"server run --period {FIRST}")
    assert f"'south' refused the {round_name} round: it cannot write" in message
    assert f"{path}/" in deployment.log("south")
    assert deployment.bank("south").ledger.entries()[-1]["sent"] == "the code 111"
    (deployment.folder / path).unlink()
    assert deployment.run(FIRST) in deployment.bank("south").releases


def test_a_bank_that_cannot_write_its_ledger_sends_nothing(deployment):
    (deployment.folder / "south/ledger.sqlite").mkdir()
    assert "'south' refused the keys round: it cannot write" in deployment.start().fails(f"server run --period {FIRST}")
    assert not any(deployment.bank(name).disclosures for name in NAMES)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to fill a running process's disk")
@pytest.mark.parametrize("victim", ["server", "south"])
def test_a_write_that_fails_half_way_leaves_no_part_of_a_release(deployment, victim):

    for name in NAMES:
        deployment.write_loans(
            name, pd.concat([deployment.loans[name]] * 4, ignore_index=True).assign(town=lambda t: t.index % 1200)
        )
    deployment.start("server", "north", "west").start("south", hook=partial(hold_bank, "weights"))
    pid, unlimited = deployment.processes[victim].pid, resource.RLIM_INFINITY
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_period, deployment.consortium, FIRST)
        until(lambda: (run := deployment.consortium.journal.in_progress()) and run.round == "weights")
        # Room for the logs and a bank's terms, but not for a release.
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (55_000, unlimited))
        (deployment.folder / "go").touch()
        ended = running.result()
    folder = deployment.folder / ("consortium" if victim == "server" else victim) / "releases"
    assert "cannot be written: File too large" in (ended.message if victim == "server" else deployment.log(victim))
    assert (list(folder.iterdir()), bool(ended.release)) == ([], victim != "server")

    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    release = deployment.run(FIRST)
    assert all(list(deployment.bank(name).releases) == [release] for name in NAMES)


def test_of_two_runs_at_once_one_is_refused_and_the_other_completes(deployment):
    deployment.start("server", "north", "west").start("south", hook=partial(hold_bank, "census"))
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run_period, deployment.consortium, period) for period in (FIRST, SECOND)]
        refused = until(lambda: next((run for run in runs if run.done()), None))
        assert "is running already" in deployment.fails("server start")
        (deployment.folder / "go").touch()
        (completed,) = (run.result() for run in runs if run is not refused)
    with pytest.raises(FederationError, match="Another run is in progress"):
        refused.result()
    assert list(deployment.consortium.releases) == [completed.release]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_ends_at_the_server_too(deployment, stop):
    deployment.start("server", "north", "west").start("south", hook=partial(hold_bank, "census"))
    line = [sys.executable, "-c", "from fedenc.cli.main import app; app()", "server", "run", "--period", FIRST]
    journal = deployment.consortium.journal
    with subprocess.Popen(line, preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL)) as command:
        until(lambda: (run := journal.in_progress()) and run.round == "census")
        command.send_signal(stop)
    assert command.returncode == 130
    assert until(lambda: journal.run(1).message) == "The run was interrupted."
    (deployment.folder / "go").touch()
    assert deployment.run(FIRST) in deployment.bank("south").releases


def test_a_run_says_who_is_absent_and_that_the_server_is_down(deployment):
    assert "is not running. Run `fedenc server start`" in deployment.fails("server run --wait 0")
    deployment.start("server", "north", "west")
    until(lambda: len(deployment.connected()) == 2)
    assert "Bank 'south' is not connected" in deployment.fails("server run --wait 0")
    assert [run["release"] for run in json.loads(deployment.ok("server log --json").stdout)] == [None]


def test_a_typo_in_the_roster_does_not_stop_the_server_and_no_plan_is_issued_during_a_run(deployment):
    deployment.start("server", "north", "west")
    roster = deployment.consortium.roster_path.read_text()
    deployment.consortium.roster_path.write_text(f"{roster}oops")
    until(lambda: "until this is mended" in deployment.log("server"))
    deployment.consortium.roster_path.write_text(roster)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_period, deployment.consortium, FIRST)
        until(deployment.consortium.journal.in_progress)
        assert "A run is in progress" in deployment.fails("server plan")
        deployment.start("south")
        assert running.result().release
