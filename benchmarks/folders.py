"""Banks' folders with real releases in them, made in one process; and real services to ask."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import date

from fedenc.client.deploy.approval import approve
from fedenc.client.deploy.folder import BankFolder
from fedenc.client.node.app import client_app
from fedenc.client.node.session import Node
from fedenc.common.protocol.plan import Plan
from fedenc.server.app import server_app
from fedenc.simulations.deployed import free_port
from fedenc.simulations.grid import InProcessGrid


class Folders:
    def __init__(self, root, names, config, **settings):
        config = {"file": "loans.parquet", **config}
        self.banks = {name: BankFolder.create(root / name, name, config) for name in names}
        roster = [bank.keyring()[0].identity.member for bank in self.banks.values()]
        self.plan = Plan.of({"starts": date(2020, 1, 1), "banks": roster, **settings})
        for bank in self.banks.values():
            approve(bank, self.plan)

    def write(self, loans):
        for name, table in loans.items():
            table.to_parquet(self.banks[name].path / "loans.parquet")

    def release(self, period):
        grid, made = InProcessGrid({name: client_app(Node(bank)) for name, bank in self.banks.items()}), []
        grid.serve(server_app(self.plan, period, made.append))
        return made[0].name


@contextmanager
def listening(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


@contextmanager
def redis_server(port=None):
    """Gives its URL and its process."""
    port = port or free_port()
    with listening(
        [shutil.which("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port
    ) as process:
        yield f"redis://127.0.0.1:{port}/0", process
