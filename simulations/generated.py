"""Generated banks, whose true default rates are known."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import brentq
from scipy.special import expit

from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import InputError
from fedenc.common.protocol.plan import MOST_BANKS

TARGET, TRUE_RATE, DATE = "default", "true_rate", "date"
_FIRST_DAY, _DAYS = np.datetime64("2023-01-01"), 730
_MOST_ROWS = 100_000_000


@dataclass(frozen=True)
class Scenario:
    """Effects are in log odds. A loan's true rate comes from the sum of its categories' effects."""

    banks: int = 5
    rows: tuple[int, ...] = (20_000, 2_000)
    """One size per bank, or the largest and the smallest with the rest spaced geometrically."""
    base_rates: tuple[float, ...] = (0.04, 0.10)
    """Likewise: one per bank, or the first bank's and the last's."""
    categories: dict[str, int] = field(default_factory=lambda: {"occupation": 300, "industry": 60, "city": 1000})
    tail: float = 1.0
    """The k-th commonest category's share is proportional to `k ** -tail`; 0 makes all equal."""
    spread: float = 0.5
    """The standard deviation of the effects that all banks share."""
    bank_spread: float = 0.1
    """That of each bank's own deviation from them."""
    drift: float = 0.0
    """That of each effect's steady change over the two years."""
    broken_feed: float = 0.0
    """The share of the first column's categories in which the largest bank records the opposite label."""

    def __post_init__(self) -> None:
        per_bank = f"one value, two (first and last), or one for each of {self.banks} banks"
        rules = {
            "banks": (2 <= self.banks <= MOST_BANKS, f"from 2 to {MOST_BANKS}"),
            "rows": (
                len(self.rows) in (1, 2, self.banks)
                and all(2 <= n <= _MOST_ROWS // max(self.banks, 1) for n in self.rows),
                f"{per_bank}, each at least 2, and under {_MOST_ROWS:,} in all",
            ),
            "base_rates": (
                len(self.base_rates) in (1, 2, self.banks) and all(1e-6 <= rate <= 0.999 for rate in self.base_rates),
                f"{per_bank}, each between 0 and 1",
            ),
            "categories": (
                bool(self.categories)
                and all(1 <= size <= 5_000_000 for size in self.categories.values())
                and not self.categories.keys() & {TARGET, TRUE_RATE, DATE},
                f"from 1 to 5,000,000 in each column, with no column named {TARGET}, {TRUE_RATE} or {DATE}",
            ),
            **{
                name: (0 <= getattr(self, name) <= 5, "from 0 to 5")
                for name in ("tail", "spread", "bank_spread", "drift")
            },
            "broken_feed": (0 <= self.broken_feed <= 1, "a share from 0 to 1"),
        }
        for name, (sound, allowed) in rules.items():
            if not sound:
                raise InputError(f"The scenario's {name} is {getattr(self, name)}. It must be {allowed}.")


def generate_banks(scenario: Scenario | None = None, seed: int | None = None) -> dict[str, pd.DataFrame]:
    """Each bank's loans: its categories, `date`, the recorded `default`, and the `true_rate` behind it."""
    scenario, rng = scenario or Scenario(), np.random.default_rng(seed)
    sizes = _per_bank(scenario.rows, scenario.banks).round().astype(int)
    columns = [_Column.draw(name, size, scenario, rng) for name, size in scenario.categories.items()]
    broken = rng.permutation(len(columns[0].shares)) < round(scenario.broken_feed * len(columns[0].shares))
    banks = {}
    for i, (rows, base) in enumerate(zip(sizes, _per_bank(scenario.base_rates, scenario.banks), strict=True)):
        day = np.sort(rng.integers(_DAYS, size=rows))
        codes = [rng.choice(len(column.shares), rows, p=column.shares) for column in columns]
        effects = [column.effects(at, day, scenario, rng) for column, at in zip(columns, codes, strict=True)]
        rate = _with_mean(np.sum(effects, axis=0), base)
        default = rng.random(rows) < rate
        if i == sizes.argmax():
            default ^= broken[codes[0]]
        loans = {column.name: column.names.take(at).to_pandas() for column, at in zip(columns, codes, strict=True)}
        banks[f"bank {i + 1}"] = pd.DataFrame(
            {**loans, DATE: _FIRST_DAY + day.astype("timedelta64[D]"), TARGET: default.astype(np.int8), TRUE_RATE: rate}
        )
    return banks


@dataclass(frozen=True)
class _Column:
    name: str
    names: pa.Array
    shares: Floats
    shared: Floats
    change: Floats

    @classmethod
    def draw(cls, name: str, size: int, scenario: Scenario, rng: np.random.Generator) -> "_Column":
        shares = np.arange(1.0, size + 1) ** -scenario.tail
        names = pa.array([f"{name} {k + 1}" for k in range(size)])
        return cls(name, names, shares / shares.sum(), *rng.normal(0, [[scenario.spread], [scenario.drift]], (2, size)))

    def effects(self, codes: Ints, day: Ints, scenario: Scenario, rng: np.random.Generator) -> Floats:
        at_this_bank = rng.normal(self.shared, scenario.bank_spread)
        effects: Floats = at_this_bank[codes] + self.change[codes] * (day / _DAYS - 0.5)
        return effects


def _per_bank(values: tuple[float, ...], banks: int) -> Floats:
    return np.array(values, float) if len(values) == banks else np.geomspace(values[0], values[-1], banks)


def _with_mean(log_odds: Floats, mean: float) -> Floats:
    reach = 20 + abs(log_odds).max()
    rates: Floats = expit(log_odds + brentq(lambda shift: expit(log_odds + shift).mean() - mean, -reach, reach))
    return rates
