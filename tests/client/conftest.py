import shlex
import shutil
from datetime import date

import numpy as np
import pytest
from deploying import NAMES
from folders import Folders, redis_server
from typer.testing import CliRunner

from fedenc.cli.main import app
from fedenc.client.node.app import client_app
from fedenc.client.node.session import Node
from fedenc.common.tables import chunks, delimited
from fedenc.server.app import server_app
from fedenc.simulations.grid import InProcessGrid


@pytest.fixture
def release(deployment):
    """Runs a period between the banks' folders, without the network."""

    def run(day=None):
        plan, made = deployment.consortium.plans()[-1], []
        grid = InProcessGrid({name: client_app(Node(deployment.bank(name))) for name in NAMES})
        grid.serve(server_app(plan, plan.period_of(day or date.today()), made.append))
        return made[0]

    return run


@pytest.fixture
def fedenc(tmp_path, monkeypatch):
    """Runs a `fedenc client` command on the bank named west."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")

    def run(line, status=0):
        result = CliRunner().invoke(app, ["client", *shlex.split(line), "--dir", "west"], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def books(banks):
    """With names that mean something to a page, a spreadsheet or a key."""
    odd = {"trade 1": "<script>document.title=1</script>", "trade 2": "=1+1", "trade 3": "a:b", "trade 4": "护士"}
    loans = [
        table.replace({"trade": odd}).assign(state=np.where(table.index % 4, "n", "s")) for table in banks.values()
    ]
    return dict(zip(["north", "south", "west", "east"], loans, strict=True))


@pytest.fixture
def plan():
    return {}


@pytest.fixture
def west(tmp_path, books, plan):
    """Its folder, with a release of most of its loans as `old` and one of all as `new`."""
    folders = Folders(tmp_path, books, {"loan_date": "date"}, columns=["trade", "town"], label_delay_days=0, **plan)
    folders.write(books)
    bank = folders.banks["west"]
    bank.old, bank.new, bank.folders = folders.release(date(2024, 11, 1)), folders.release(date(2024, 12, 1)), folders
    bank.configure = lambda line: bank.config_path.write_text(f"{line}\n{bank.config_path.read_text()}")
    return bank


@pytest.fixture
def redis_url():
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with redis_server() as (url, _):
        yield url


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a few hundred rows a chunk, once it is called."""

    def shrink():
        monkeypatch.setattr(chunks, "CHUNK_CELLS", 12 * 150)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 5000)
        monkeypatch.setattr(delimited, "_HEADER_CHARACTERS", 1000)

    return shrink
