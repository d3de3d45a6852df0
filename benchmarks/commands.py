"""Each command from start to finish, beside a script that does the like with pandas and scikit-learn."""

import os
import sys
import tempfile
from datetime import date
from pathlib import Path

from folders import Folders
from large_file import SIZES, fedenc, measured, write

COLUMNS = ",".join(SIZES)
PEER = """
import sys, pandas as pd
from sklearn.preprocessing import TargetEncoder
loans = pd.read_csv("loans.csv", engine="pyarrow")
X = loans.filter(like="column")
if sys.argv[1] == "fit":
    TargetEncoder().fit(X, loans["default"])
else:
    encoded = TargetEncoder().set_output(transform="pandas").fit_transform(X, loans["default"])
    loans.join(encoded.add_suffix("_encoded")).to_parquet("out.parquet")
"""
COMMANDS = {
    f"client intervals loans.csv --target default --columns {COLUMNS} --out out.csv": "fit",
    "client check --dir a": "fit",
    "client transform loans.csv --training --out out.parquet --dir a": "transform",
    "client transform loans.csv --scoring --out out.parquet --dir a": "transform",
    "client advise loans.csv": None,
    "client monitor loans.csv --dir a": None,
    "client compare --against 2024-01 --dir a": None,
    "client explain column0=x --dir a": None,
    "client export --out out.csv --dir a": None,
    "client evaluate loans.csv --release 2024-01 --dir dated/a": None,
    f"simulate loans.csv --banks 3 --target default --columns {COLUMNS} --seed 0": None,
}


def main(rows):
    write(Path("loans.csv"), rows)
    config = {"file": str(Path("loans.csv").absolute()), "loan_id": "loan", "limits": {"significance": 1e-300}}
    for root, dates, plan in [(Path(), {}, {}), (Path("dated"), {"loan_date": "date"}, {"label_delay_days": 0})]:
        folders = Folders(root, "abc", config | dates, columns=list(SIZES), **plan)
        for month in (1, 2)[: 2 - len(dates)]:
            folders.release(date(2024, month, 1))
    peers = {task: measured(sys.executable, "-c", PEER, task)[0] for task in ("fit", "transform")}
    print(f"{rows:,} rows x 23 columns, as CSV")
    for line, task in COMMANDS.items():
        seconds, megabytes = fedenc(line)
        beside = f"   the script: {peers[task]:.1f} s, {peers[task] / seconds:.1f}x" if task else ""
        name = " ".join(word for word in line.split() if word.isalpha() or word in ("--training", "--scoring"))
        print(
            f"  {name.partition(' default')[0].removesuffix(' a'):<30}{seconds:>6.1f} s {megabytes:>6,.0f} MB{beside}",
            flush=True,
        )


if __name__ == "__main__":
    print(f"fedenc --help: {min(fedenc('--help')[0] for _ in range(5)):.2f} s")
    for size in map(int, sys.argv[1:] or (2000, 1_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            main(size)
