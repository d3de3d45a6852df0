"""A consortium on loopback, whose server and nodes are real processes running the real commands."""

import multiprocessing
import os
import shlex
import signal
import time
from datetime import date, timedelta

from typer.testing import CliRunner

from fedenc.cli.main import app
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.node.session import Node
from fedenc.server.deploy.folder import Consortium
from fedenc.server.roster import Roster
from fedenc.simulations.deployed import free_port

# Forking from a process that has done the imports saves two seconds for each.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["fedenc.client.deploy.supernode", "fedenc.server.deploy.service", "typer.testing"])

NAMES = ("north", "south", "west")


def month(back):
    day = date.today().replace(day=1)
    for _ in range(back):
        day = (day - timedelta(days=1)).replace(day=1)
    return f"{day:%Y-%m}"


FIRST, SECOND, THIRD, NOW = map(month, (3, 2, 1, 0))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Deployment:
    """Everything is set up through the command line, in the working folder."""

    def __init__(self, folder, banks, options=""):
        self.folder, self.port, self.processes = folder, free_port(), {}
        self.loans = dict(zip((*NAMES, "east"), banks.values(), strict=True))
        self.ok(f"server init --host localhost --port {self.port} --columns trade,town {options}")
        self.consortium = Consortium(folder / "consortium")
        self.set_draft(f"starts = {FIRST}-01")
        for name in NAMES:
            self.add_bank(name)
        self.issue(*NAMES)

    def call(self, line, **options):
        return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False, **options)

    def ok(self, line):
        result = self.call(line)
        assert result.exit_code == 0, result.stderr + "".join(f"\n{name}: {self.log(name)}" for name in self.processes)
        return result

    def fails(self, line):
        result = self.call(line)
        assert (result.exit_code, result.stdout) == (1, "")
        return result.stderr

    def run(self, period):
        return self.ok(f"server run --period {period}").stdout.strip()

    def bank(self, name):
        return BankFolder(self.folder / name)

    def write_loans(self, name, loans):
        loans.to_csv(self.folder / f"{name}.csv", index_label="loan")

    def add_bank(self, name):
        self.write_loans(name, self.loans[name])
        self.ok(f"client init --dir {name} --name {name} --file {name}.csv --loan-id loan")
        self.ok(f"server enrol {name}/{name}.card.toml")

    def set_draft(self, line):
        with self.consortium.draft_path.open("a") as draft:
            draft.write(f"{line}\n")

    def configure(self, name, line):
        path = self.bank(name).config_path
        path.write_text(f"{line}\n{path.read_text()}")

    def issue(self, *approving):
        self.ok("server plan")
        path = f"consortium/plans/plan-{self.consortium.plans()[-1].version}.toml"
        return [self.ok(f"client approve {path} --yes --dir {name}").stdout for name in approving]

    def start(self, *names, hook=None):
        """`hook` runs in each process before its command does."""
        for name in names or ("server", *NAMES):
            line = "server start" if name == "server" else f"client start --dir {name}"
            self.processes[name] = PROCESSES.Process(target=_command, args=(self.folder, name, line, hook), daemon=True)
            self.processes[name].start()
            if name == "server":
                until(lambda: self.log("server").count("Listening") or not self.processes["server"].is_alive())
        return self

    def connected(self):
        return self.consortium.journal.connected()

    def stop(self, name):
        self.processes[name].terminate()
        return self.ended(name)

    def ended(self, name):
        until(lambda: not self.processes[name].is_alive())
        return self.processes[name].exitcode

    def log(self, name):
        path = self.folder / f"{name}.log"
        return path.read_text() if path.exists() else ""

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.join()


def _command(folder, name, line, hook):
    os.chdir(folder)
    os.environ["no_proxy"] = "*"
    os.dup2(os.open(f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    if hook:
        hook()
    app(shlex.split(line))


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_bank(round_name, period):
    """Once it has worked out its reply and stored what that needs. In the last round, before it stores anything."""
    answer = Node.answer

    def dying(node, request):
        if request.round == round_name == "publish" and f"{node.period:%Y-%m}" == period:
            _die()
        reply = answer(node, request)
        if request.round == round_name and f"{node.period:%Y-%m}" == period:
            _die()
        return reply

    Node.answer = dying


def kill_server(round_name, period):
    """Once it has the round's replies. In the last round, when it has stored the release and sent it to nobody."""
    ask, running = Roster.ask, []

    def dying(roster, request, reply):
        if request.round == "keys":
            running.append(request.period[:7])
        due = request.round == round_name and running[-1:] == [period]
        if due and round_name == "publish":
            roster._send = lambda request: _die()
        replies = ask(roster, request, reply)
        return _die() if due else replies

    Roster.ask = dying


def hold_bank(round_name):
    """It waits in that round until there is a file named `go`."""
    answer = Node.answer

    def holding(node, request):
        if request.round == round_name:
            until(lambda: os.access("go", os.F_OK), 600)
        return answer(node, request)

    Node.answer = holding
