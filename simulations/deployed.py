"""A federation as separate processes on loopback, with TLS, through the same folders that a deployment has."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa

from fedenc.client.deploy.approval import approve
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.node.book import Loans
from fedenc.common.errors import FederationError, InputError
from fedenc.common.protocol.plan import Settings
from fedenc.common.storage.files import staged_files
from fedenc.common.tables.writing import write_tables
from fedenc.server.deploy.folder import Consortium
from fedenc.server.deploy.planning import issue
from fedenc.server.deploy.runs import run_period
from fedenc.simulations.bank import from_today
from fedenc.simulations.run import FederatedRun

MOST_PROCESSES = 50
"""Each bank's takes about 300 MB."""


def run_deployed(banks: Mapping[str, Loans], settings: Settings, seed: int) -> FederatedRun:
    """Its processes and files are gone when it returns or is interrupted. It keeps no transcript."""
    with tempfile.TemporaryDirectory(prefix="fedenc-") as root, ExitStack() as processes:
        config = {"hosts": ["127.0.0.1"], "port": free_port()}
        consortium = Consortium.create(Path(root, "server"), config, from_today(settings))
        folders = {name: _bank(Path(root, str(i)), name, banks[name], settings) for i, name in enumerate(banks)}
        consortium.enrol([folder.card_path for folder in folders.values()])
        issue(consortium)
        started = {consortium.path: processes.enter_context(_process(consortium.path))}
        for folder in folders.values():
            approve(folder, consortium.plans()[0])
            started[folder.path] = processes.enter_context(_process(folder.path, str(seed)))

        def require_alive(*progress: object) -> None:
            for path, process in started.items():
                if process.poll() is not None:
                    raise FederationError(f"A simulated process stopped: {_last_line(path)}")

        patience = 60 + 5 * len(banks)
        run = run_period(consortium, wait=patience, on_progress=require_alive, start_seconds=patience)
        if run.message or not run.release:
            raise FederationError(run.message)
        joint = {name: folder.releases[run.release] for name, folder in folders.items()}
    encoders = {name: table.encoder() for name, table in joint.items()}
    received = {name: table.received for name, table in joint.items()}
    return FederatedRun(encoders, {}, [], received, [next(iter(received.values())).release])


def require_few(banks: int) -> None:
    if banks > MOST_PROCESSES:
        raise InputError(f"--deploy starts a process for each bank, at most {MOST_PROCESSES}. Take fewer (--banks).")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _bank(path: Path, name: str, loans: Loans, settings: Settings) -> BankFolder:
    label = next(f"label {i}" for i in range(len(settings.inputs) + 1) if f"label {i}" not in settings.inputs)
    folder = BankFolder.create(path, name, {"file": "loans.parquet", "label": label, "mostly_defaults": True})
    rows = (loans.columns.factorise(i, settings.widths.get(column, 0)) for i, column in enumerate(settings.inputs))
    table = pa.table([*(row.names.take(row.codes) for row in rows), loans.label.values], [*settings.inputs, label])
    with staged_files([file := path / "loans.parquet"]) as opened:
        write_tables([table], file, opened[file])
    return folder


@contextmanager
def _process(folder: Path, *seed: str) -> Iterator["subprocess.Popen[bytes]"]:
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fedenc.simulations.process", str(folder), *seed],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={**os.environ, "no_proxy": "*", "NO_PROXY": "*"},
            start_new_session=True,
        )
    with process:
        try:
            yield process
        finally:
            process.kill()


def _last_line(folder: Path) -> str:
    return (folder / "log").read_text("utf-8", "replace").strip().rpartition("\n")[2]
