"""One process of a deployed simulation: the server for `FOLDER`, or a bank for `FOLDER SEED`."""

import os
import sys
import threading
from datetime import date
from pathlib import Path

from fedenc.client.deploy.folder import BankFolder
from fedenc.client.node.book import Book
from fedenc.common.protocol.keystream import Keystream
from fedenc.common.protocol.plan import Plan
from fedenc.simulations.bank import simulated_noise


class SeededBank(BankFolder):
    """Anyone with the seed can remove this bank's noise, so no command of a real bank's can make one."""

    def __init__(self, path: Path, seed: int) -> None:
        super().__init__(path)
        self._seed = seed

    def randomness(self, book: Book, plan: Plan, period: date) -> Keystream:
        return simulated_noise(self._seed, self.identity(plan).name)


def main(folder: str, seed: str | None = None) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if seed is None:
        from fedenc.server.deploy.folder import Consortium
        from fedenc.server.deploy.service import start_server

        start_server(Consortium(Path(folder)))
    from fedenc.client.deploy.supernode import start_node

    start_node(SeededBank(Path(folder), int(seed)))


def _end_with_parent() -> None:
    """The parent holds the other end of standard input, so this returns even if it is killed."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
