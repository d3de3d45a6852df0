"""The protocol with many banks and categories: `python benchmarks/federation.py [BANKS CATEGORIES ROWS]`."""

import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.simulations.federation import check_banks, run_federation, settings_for

TRIALS = [(banks, size, 4 * size) for banks in (3, 10, 50) for size in (10_000, 100_000, 1_000_000)]
# Fifty banks of a million categories each do not fit in one machine's memory.
TRIALS[-1] = (50, 300_000, 1_200_000)
TRIALS += [(3, 10_000, 400_000), (3, 10_000, 4_000_000), (3, 100_000, 4_000_000)]


def measure(banks, categories, rows):
    """Every bank has the same rows, of every category, and its own labels. All run in turn in this process."""
    rng, names = np.random.default_rng(0), pa.array([f"category {i}" for i in range(categories)])
    column = names.take(rng.permutation(rows) % categories).to_pandas()
    loans = {f"bank {i}": pd.DataFrame({"x": column, "y": rng.random(rows) < 0.1}, copy=False) for i in range(banks)}
    start, settings = time.perf_counter(), settings_for(loans, {"columns": ["x"]})
    run = run_federation(check_banks(loans, "y", settings), settings, 0, cross_fit=False)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    sent, release = sum(len(item.payload) for item in run.transcript) / banks / 1e6, len(run.release.to_bytes()) / 1e6
    print(
        f"{banks:>2} banks, {len(run.release.columns['x'].token):>9,} categories, {rows:>10,} rows each: "
        f"{seconds:6.2f} s, {peak:6,.0f} MB in all; a bank sends {sent:.2f} MB, and the release is {release:.2f} MB"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*map(int, sys.argv[1:]))
    for trial in [] if sys.argv[1:] else TRIALS:
        subprocess.run([sys.executable, __file__, *map(str, trial)], check=True)
