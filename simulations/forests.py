"""What a forest plot of one category shows: each bank's interval, their intersection and the joint value."""

from dataclasses import dataclass

import numpy as np

from fedenc.client.node.outbound import outvoted, vote_interval, votes
from fedenc.common.statistics.agreement import Status
from fedenc.common.statistics.effects import GRID_BOUNDS, log_odds_ratio, rate_of
from fedenc.common.statistics.tally import half_row_rate
from fedenc.simulations.run import FederatedRun


@dataclass(frozen=True)
class Interval:
    """In log odds ratios to the base rate."""

    label: str
    role: str
    """`voted`, `left out`, `too small to vote`, or `joint`."""
    rows: int
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Forest:
    category: str
    status: str
    intersection: tuple[float, float] | None
    banks: list[Interval]
    joint: Interval
    encoding: float


def forests(run: FederatedRun, column: str, most: int) -> list[Forest]:
    """The categories with most weight, with up to half the places kept for those where banks disagree."""
    released = run.release.columns[column]
    disputed = np.isin(released.status, [Status.OUTLIERS, Status.CONFLICT])
    # Ties in weight would fall in the tokens' order, which is random, so the names settle them.
    names = _names(run, column)
    ranked = sorted(np.flatnonzero(released.weight).tolist(), key=lambda at: (-released.weight[at], names[at]))
    first = [at for at in ranked if disputed[at]][: most // 2]
    rest = [at for at in ranked if at not in first][: most - len(first)]
    return [_forest(run, column, at, names[at]) for at in rest + first]


def _names(run: FederatedRun, column: str) -> np.ndarray:
    names = np.full(len(run.release.columns[column].token), None, object)
    for received in run.received.values():
        evidence = received.evidence.columns[column]
        held = evidence.held_at >= 0
        names[evidence.held_at[held]] = evidence.held_names.filter(held).to_pylist()
    return names


def _forest(run: FederatedRun, column: str, at: int, name: str) -> Forest:
    released = run.release.columns[column]
    region = (float(released.overlap_lower[at]), float(released.overlap_upper[at]))
    region_cells = np.searchsorted(GRID_BOUNDS, np.array([region])) - np.array([0, 1], np.intp)
    banks = []
    for bank, book in run.noised.items():
        cell = book.columns[column].tally.take(
            np.flatnonzero(run.received[bank].evidence.columns[column].held_at == at)
        )
        if not len(cell.count):
            continue
        vote = votes(cell, book.base)
        role = "too small to vote" if vote[0, 0] < 0 else "voted"
        if released.status[at] == Status.OUTLIERS and outvoted(vote, region_cells)[0]:
            role = "left out"
        rate = np.array([half_row_rate(cell.count[0], cell.total[0])])
        figures = (float(x[0]) for x in (log_odds_ratio(rate, book.base), *vote_interval(cell, book.base)))
        banks.append(Interval(bank, role, int(cell.count[0]), *figures))
    base = run.release.base_rate
    effects = np.array([released.effect[at], released.effect_lower[at], released.effect_upper[at]])
    joint = log_odds_ratio(rate_of(effects, base), base).tolist()
    return Forest(
        category=name,
        status=Status(released.status[at]).name.lower(),
        intersection=None if np.isnan(region[0]) else region,
        banks=banks,
        joint=Interval("joint", "joint", sum(bank.rows for bank in banks), *joint),
        encoding=float(released.encoding[at]),
    )
