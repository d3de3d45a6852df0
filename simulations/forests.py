"""What a forest plot of one category shows: each bank's interval, their intersection and the joint value."""

from dataclasses import dataclass

import numpy as np

from fedenc.client.node.outbound import vote_interval, votes
from fedenc.common.statistics.agreement import Status
from fedenc.common.statistics.effects import GRID_BOUNDS, log_odds_ratio, rate_of
from fedenc.simulations.federation import FederatedRun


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
    heaviest = np.argsort(-released.weight, kind="stable")[: np.count_nonzero(released.weight)]
    disputed = np.isin(released.status[heaviest], [Status.OUTLIERS, Status.CONFLICT])
    # Ties in weight would fall in the tokens' order, which is random, so the names settle them.
    names = _names(run, column)
    ranked = sorted(zip(-released.weight[heaviest], names[heaviest], heaviest, disputed, strict=True))
    first = [at for *_, at, contested in ranked if contested][: most // 2]
    rest = [at for *_, at, _ in ranked if at not in first][: most - len(first)]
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
    banks = []
    for bank, book in run.noised.items():
        cell = book.columns[column].tally.take(
            np.flatnonzero(run.received[bank].evidence.columns[column].held_at == at)
        )
        if not len(cell.count):
            continue
        first, last = votes(cell, book.base)[0]
        role = "too small to vote" if first < 0 else "voted"
        if first >= 0 and (GRID_BOUNDS[last + 1] <= region[0] or GRID_BOUNDS[first] >= region[1]):
            role = "left out"
        rate = (np.clip(cell.total, 0, cell.count) + 0.5) / (cell.count + 1)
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
