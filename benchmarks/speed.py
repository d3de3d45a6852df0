"""fedenc beside its peers, in one run on the same rows: `python benchmarks/speed.py --help`."""

import argparse
import os
import platform
import time
import warnings

import category_encoders
import feature_engine.encoding
import numpy as np
import pandas as pd
import polars as pl
import sklearn.preprocessing

from fedenc.client import TargetEncoder
from fedenc.simulations import Scenario, federate, generate_banks

BANKS = 5
KINDS = {
    "text": lambda column: column,
    "object": lambda column: (
        column.astype("category").cat.categories.astype(object).to_numpy()[column.astype("category").cat.codes]
    ),
    "category": lambda column: column.astype("category"),
    "chinese": lambda column: "行业" + column,
}


def loans(options):
    spacing = np.linspace if options.even else np.geomspace
    sizes = spacing(60, 20_000, options.columns).round().astype(int)
    scenario = Scenario(
        banks=BANKS,
        rows=(options.rows // BANKS,),
        categories={f"column{i}": int(size) for i, size in enumerate(sizes)},
        tail=0 if options.even else 0.8,
        spread=0.25,
    )
    pooled = pd.concat(generate_banks(scenario, seed=0).values(), ignore_index=True)
    dtype = object if options.kind == "object" else None
    X = pd.DataFrame({name: pd.Series(KINDS[options.kind](pooled[name]), dtype=dtype) for name in scenario.categories})
    return X, pooled["default"]


def best(repeats, action):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def by_hand_in_polars(frame, y):
    base, labelled = y.mean(), frame.with_columns(y=y)
    smoothed = (pl.col("y").sum() + 20 * base) / (pl.len() + 20)
    tables = pl.collect_all(labelled.lazy().group_by(name).agg(smoothed) for name in frame.columns)
    return frame.select(
        pl.col(name).replace_strict(table[name], table["y"], default=base)
        for name, table in zip(frame.columns, tables, strict=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=23)
    parser.add_argument("--kind", choices=KINDS, default="text", help="how the columns are held")
    parser.add_argument("--even", action="store_true", help="evenly spaced cardinalities, equally common categories")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the best of this many")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    X, y = loans(options)
    print(f"{len(X):,} rows x {X.shape[1]} {options.kind} columns; {os.cpu_count()} cores, {platform.machine()}")

    def timed(action):
        return best(options.repeats, action)

    def report(task, ours, peers, target):
        print(f"\n{task}: fedenc {ours:.4g} s")
        for peer, seconds in peers.items():
            print(f"  {peer:<28}{seconds:>9.4g} s {seconds / ours:>7.1f}x")
        print(f"  {min(peers.values()) / ours:.1f}x the fastest; the goal on a million rows is {target}x", flush=True)

    scikit = sklearn.preprocessing.TargetEncoder
    peers = {
        "scikit-learn": scikit,
        "category_encoders": category_encoders.TargetEncoder,
        "feature-engine": lambda: feature_engine.encoding.MeanEncoder(smoothing="auto"),
    }
    report(
        "fit, then transform",
        timed(lambda: TargetEncoder().fit(X, y).transform(X)),
        {name: timed(lambda make=make: make().fit(X, y).transform(X)) for name, make in peers.items()},
        8,
    )
    polars_rows, polars_y = pl.from_pandas(X), pl.Series(y.to_numpy(float))
    print(f"  (hand-written Polars, fixed m: {timed(lambda: by_hand_in_polars(polars_rows, polars_y)):.4g} s)")
    report(
        "fit_transform",
        timed(lambda: TargetEncoder().fit_transform(X, y)),
        {"scikit-learn": timed(lambda: scikit().fit_transform(X, y))},
        8,
    )

    rows = [X.iloc[[i]] for i in range(0, len(X), len(X) // 20)]

    def one_row(encoder):
        return timed(lambda: [encoder.transform(row) for row in rows]) / len(rows)

    report("one row", one_row(TargetEncoder().fit(X, y)), {"scikit-learn": one_row(scikit().fit(X, y))}, 30)

    labelled, size = X.assign(default=y), len(X) // BANKS
    banks = {f"bank {i}": labelled.iloc[i * size : (i + 1) * size] for i in range(BANKS)}
    report(
        f"private federation of {BANKS} banks, with each one's encoder and training rows",
        timed(lambda: federate(banks, target="default", columns=list(X))),
        {"scikit-learn fit, pooled": timed(lambda: scikit().fit(X, y))},
        2,
    )


if __name__ == "__main__":
    main()
