"""Time and peak memory, file to file, under a plan with a rolling window: `python benchmarks/large_file.py [ROWS]`."""

import os
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from folders import Folders

SIZES = {f"column{i}": int(size) for i, size in enumerate(np.geomspace(60, 20_000, 23))}
MEASURED = """import os, sys
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(status, used.ru_maxrss)"""


def parts(rows, seed):
    rng = np.random.default_rng(seed)
    names = {name: pa.array([f"{name} {i}" for i in range(size)]) for name, size in SIZES.items()}
    for start in range(0, rows, 250_000):
        count = min(250_000, rows - start)
        days = np.datetime64("2023-01-01") + rng.integers(730, size=count)
        columns = {name: names[name].take((size * rng.random(count) ** 4).astype(int)) for name, size in SIZES.items()}
        yield pa.table({"loan": start + np.arange(count), "date": days, "default": rng.random(count) < 0.05, **columns})


def write(path, rows, seed=0):
    writer = pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter
    with writer(path, next(parts(1, 0)).schema) as file:
        for part in parts(rows, seed):
            file.write_table(part)


def measured(*command):
    """Seconds and peak megabytes. A small process starts it, since a child's peak starts at its parent's size."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *map(str, command)], capture_output=True, text=True, check=True
    )
    status, kilobytes = map(int, done.stdout.split()[-2:])
    if status:
        sys.exit(done.stderr)
    return time.perf_counter() - start, kilobytes / 1000


def fedenc(line):
    return measured(Path(sys.executable).with_name("fedenc"), *line.split())


def main(rows):
    config = {"loan_id": "loan", "loan_date": "date"}
    for name, settings, periods in [
        ("dated", {"label_delay_days": 90, "window_days": 365, "calendar": "quarterly"}, (1, 4, 7, 10)),
        ("undated", {}, (1,)),
    ]:
        folders = Folders(Path(name), "abc", config, columns=list(SIZES), **settings)
        for seed, bank in enumerate(folders.banks.values()):
            write(bank.path / "loans.parquet", min(rows, 300_000), seed)
        for month in periods:
            folders.release(date(2024, month, 1))
    for file in (Path("loans.parquet"), Path("loans.csv")):
        write(file, rows)
        print(f"{rows:,} rows x 23 columns in {file}, of {file.stat().st_size / 1e6:,.0f} MB")
        Path("dated/a/bank.toml").write_text(f'file = "{file.absolute()}"\nloan_id = "loan"\nloan_date = "date"')
        for line in (
            "check --period 2025-01 --dir dated/a",
            f"transform {file} --training --out out{file.suffix} --dir dated/a",
            f"transform {file} --training --out out{file.suffix} --dir undated/a",
        ):
            print("  {:<75}{:>7.1f} s {:>7,.0f} MB".format(line, *fedenc(f"client {line}")), flush=True)
            Path(f"out{file.suffix}").unlink(missing_ok=True)
        file.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        os.chdir(root)
        main(int(sys.argv[1]) if sys.argv[1:] else 12_000_000)
