"""The dated encoders beside hand-written Polars, in one run on the same rows: `python benchmarks/dated.py --help`."""

import argparse
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
from speed import KINDS, best, loans

from fedenc.client import CreditTargetEncoder, TargetEncoder

DELAY, WINDOW, BETA, GAMMA = 30, 180, 0.95, 0.2


def by_hand_in_polars(frame, columns):
    """Cumulative sums by category and day, and as-of joins at the window's two ends.

    It is spared `n_max` for each day, which has no such form: it takes the largest window total that it meets.
    """
    rows = frame.lazy().with_row_index().sort("day").with_columns(end=pl.col("day") - DELAY - 1)
    rows = rows.with_columns(start=pl.col("end") - WINDOW).collect().lazy()

    def window(left, by, shift=0):
        sums = rows.group_by(*by, "day").agg(n=pl.len(), s=pl.col("y").sum()).sort("day")
        sums = sums.with_columns(pl.col("n", "s").cum_sum().over(by) if by else pl.col("n", "s").cum_sum())
        for edge in ("end", "start"):
            right = sums.select(*by, at=pl.col("day") + shift, **{f"n_{edge}": "n", f"s_{edge}": "s"})
            left = left.join_asof(right, left_on=edge, right_on="at", by=by or None, check_sortedness=False).drop("at")
        return left.with_columns(
            **{x: pl.col(f"{x}_end").fill_null(0) - pl.col(f"{x}_start").fill_null(0) for x in "ns"}
        )

    edges = rows.select("end", "start")
    n, s = pl.col("n"), pl.col("s")
    g, earlier = (window(edges, [], shift).select(s / n).collect().to_series() for shift in (0, 30))
    a = pl.max_horizontal(5, 0.1 * n)
    value = (s + a * g) / (n + a) * BETA ** (1 - n / n.max()) + GAMMA * (g - earlier).fill_nan(0)
    value = pl.when(n == 0).then(g * BETA**2).otherwise(value)
    encoded = pl.collect_all(window(rows.select(c, "end", "start"), [c]).select(value.alias(c)) for c in columns)
    return pl.concat(encoded, how="horizontal")[rows.select(pl.col("index").arg_sort()).collect().to_series()]


def dated(options):
    X, y = loans(options)
    days = np.random.default_rng(0).integers(options.days, size=len(X))
    days = days if options.shuffled else np.sort(days)
    return X.assign(date=np.datetime64("2000-01-01") + days.astype("timedelta64[D]")), y, days


def credit():
    return CreditTargetEncoder(time_column="date", label_delay_days=DELAY, window_days=WINDOW, beta=BETA, gamma=GAMMA)


def growth():
    """One column, as the rows, the days and the categories grow."""
    for rows, days, categories in [
        (10**5, 730, 10**4),
        (10**6, 730, 10**5),
        (10**6, 7300, 10**5),
        (10**7, 7300, 10**6),
    ]:
        rng = np.random.default_rng(0)
        when = np.datetime64("2000-01-01") + rng.integers(days, size=rows).astype("timedelta64[D]")
        X, y = pd.DataFrame({"date": when, "code": rng.integers(categories, size=rows)}), rng.random(rows) < 0.05
        seconds = best(2, lambda X=X, y=y: credit().fit_transform(X, y))
        tracemalloc.start()
        credit().fit_transform(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{rows:>12,} rows {days:>6,} days {categories:>10,} categories {seconds:>7.3f} s {peak / 1e6:>6.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=23)
    parser.add_argument("--days", type=int, default=730)
    parser.add_argument("--kind", choices=KINDS, default="text", help="how the columns are held")
    parser.add_argument("--even", action="store_true", help="evenly spaced cardinalities, equally common categories")
    parser.add_argument("--shuffled", action="store_true", help="rows that are not in order of date")
    parser.add_argument("--growth", action="store_true", help="time and NumPy's peak memory at four sizes instead")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the best of this many")
    options = parser.parse_args()
    if options.growth:
        return growth()
    X, y, days = dated(options)
    columns = list(X.columns[:-1])
    frame = pl.from_pandas(X[columns]).with_columns(day=days.astype(np.int32), y=y.to_numpy(np.int32))
    ours = best(options.repeats, lambda: credit().fit_transform(X, y))
    theirs = best(options.repeats, lambda: by_hand_in_polars(frame, columns))
    both = (credit().fit_transform(X, y).to_numpy(), by_hand_in_polars(frame, columns).to_numpy())
    apart = np.nanmedian(abs(both[0] - both[1])[days > WINDOW + 2 * DELAY])
    print(
        f"CreditTargetEncoder {ours:.3g} s, Polars {theirs:.3g} s: {theirs / ours:.1f}x; median difference {apart:.1g}"
    )
    fitted, row = credit().fit(X, y), X.tail(1)
    print(f"one row {1000 * best(20, lambda: fitted.transform(row)):.2g} ms")
    monthly = TargetEncoder(time_column="date", label_delay_days=DELAY, window_days=WINDOW)
    return print(f"TargetEncoder, monthly {best(1, lambda: monthly.fit_transform(X, y)):.3g} s")


if __name__ == "__main__":
    main()
