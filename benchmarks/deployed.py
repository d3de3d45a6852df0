"""Each command of a deployment on loopback, start-up included: `python benchmarks/deployed.py --help`."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from fedenc.simulations import Scenario, generate_banks
from fedenc.simulations.deployed import free_port

FEDENC = Path(sys.executable).with_name("fedenc")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--banks", type=int, default=5)
    parser.add_argument("--rows", type=int, default=200_000, help="at each bank")
    parser.add_argument("--columns", type=int, default=23)
    options = parser.parse_args()
    sizes = {f"column{i}": round(size) for i, size in enumerate(np.geomspace(60, 20_000, options.columns))}
    banks = generate_banks(Scenario(options.banks, (options.rows,), categories=sizes, tail=0.8, spread=0.25), seed=0)

    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:

        def call(line, label=None):
            start = time.perf_counter()
            subprocess.run([FEDENC, *line.split()], cwd=folder, check=True, capture_output=True)
            if label:
                print(f"{label:<55}{time.perf_counter() - start:>6.1f} s", flush=True)

        def serve(line):
            process = subprocess.Popen([FEDENC, *line.split()], cwd=folder, stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.terminate)

        call("simulate --seed 1 --deploy", "simulate --deploy, with its own 5 banks")
        call(f"server init --host localhost --port {free_port()} --columns {','.join(sizes)}")
        for i, loans in enumerate(banks.values()):
            loans.to_csv(Path(folder, f"{i}.csv"), index_label="loan")
            call(f"client init --dir {i} --name {i} --file {i}.csv --loan-id loan")
            call(f"server enrol {i}/{i}.card.toml")
        call("server plan")
        for i in range(options.banks):
            call(f"client approve --dir {i} --yes consortium/plans/plan-1.toml")
        call("client check --dir 0", "client check")
        serve("server start")
        for i in range(options.banks):
            serve(f"client start --dir {i}")
        call("server run", "starting the server and all nodes, and a first run")
        call(f"server withdraw {time.strftime('%Y-%m')} --reason benchmark")
        call("server run", "the same period again")
        call("client transform --dir 0 0.csv --scoring --out out.parquet", "client transform --scoring, to Parquet")
        call("client transform --dir 0 0.csv --training --out out.csv", "client transform --training, to CSV")
        call("client export --dir 0 --out table.csv", "client export")


if __name__ == "__main__":
    main()
