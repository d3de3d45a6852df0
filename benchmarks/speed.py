"""fedenc beside its peers, in one run on the same rows: `python benchmarks/speed.py [INPUT ...]`."""

import os
import platform
import sys
import time
import warnings
from argparse import Namespace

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
    "integers": lambda column: column.str.partition(" ")[2].astype(int),
    "ids": lambda column: column + pd.Series(np.arange(len(column)) * 7919 % 400_009, dtype=str),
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


def shape(kind="text", rows=1_000_000, columns=23, even=False):
    return Namespace(kind=kind, rows=rows, columns=columns, even=even)


INPUTS = {
    **{kind: shape(kind) for kind in ("text", "object", "category", "integers", "chinese")},
    "even": shape(even=True),
    "ids": shape("ids", columns=3),
    "wide": shape(rows=50_000, columns=500),
    "small": shape(rows=1000),
}


def contest(options):
    """For each task, fedenc's seconds and each peer's."""
    X, y = loans(options)
    repeats = 1 if X.size > 1e6 else 5
    scikit, rows = sklearn.preprocessing.TargetEncoder, [X.iloc[[i]] for i in range(0, len(X), len(X) // 5)]
    peers = {
        "scikit-learn": scikit,
        "category_encoders": lambda: category_encoders.TargetEncoder(cols=list(X)),
        "feature-engine": lambda: feature_engine.encoding.MeanEncoder(smoothing="auto", ignore_format=True),
    }

    def ours(action):
        return best(max(repeats, 2), action)

    def one_row(encoder):
        return best(2, lambda: [encoder.transform(row) for row in rows]) / len(rows)

    theirs = {name: best(repeats, lambda make=make: make().fit(X, y).transform(X)) for name, make in peers.items()}
    yield "fit, transform", ours(lambda: TargetEncoder().fit(X, y).transform(X)), theirs
    theirs = {"scikit-learn": best(repeats, lambda: scikit().fit_transform(X, y))}
    yield "fit_transform", ours(lambda: TargetEncoder().fit_transform(X, y)), theirs
    pooled = scikit()
    theirs = {"scikit-learn's fit": best(repeats, lambda: pooled.fit(X, y))}
    yield "one row", one_row(TargetEncoder().fit(X, y)), {"scikit-learn": one_row(pooled)}
    labelled, size = X.assign(default=y), len(X) // BANKS
    banks = {f"bank {i}": labelled.iloc[i * size : (i + 1) * size] for i in range(BANKS)}
    yield "federate", ours(lambda: federate(banks, target="default", columns=list(X))), theirs
    if options == shape():
        frame, label = pl.from_pandas(X), pl.Series(y.to_numpy(float))
        theirs = {"hand-written Polars": ours(lambda: by_hand_in_polars(frame, label))}
        yield "fixed m", ours(lambda: TargetEncoder(smooth=20).fit(X, y).transform(X)), theirs


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in sys.argv[1:] or INPUTS:
        print(f"{name}: {INPUTS[name].rows:,} rows x {INPUTS[name].columns} columns")
        for task, seconds, peers in contest(INPUTS[name]):
            peer = min(peers, key=peers.get)
            print(
                f"  {task:<16}{seconds:>9.3g} s  {peer:<20}{peers[peer]:>8.3g} s {peers[peer] / seconds:>7.1f}x",
                flush=True,
            )
