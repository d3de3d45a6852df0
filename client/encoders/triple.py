"""Triple-constraint smoothing: by the category's size, by its share of the largest, and by the base rate's trend."""

from dataclasses import dataclass

import numpy as np

from fedenc.client.encoders.explanation import Figure
from fedenc.common.arrays import Floats
from fedenc.common.statistics.tally import Tally

TREND_DAYS = 30


@dataclass(frozen=True)
class Triple:
    beta: float = 0.95
    gamma: float = 0.2

    def encode(self, cells: Tally, largest: Floats | float, base: float, earlier: float) -> Floats:
        """`largest` is the largest category's rows, and `earlier` the base rate `TREND_DAYS` before.

        >>> Triple().encode(Tally(np.array([12843.0]), np.array([542.0])), 25600, 0.0432, 0.0415).round(6)
        array([0.041565])
        """
        # In place, since this runs on every cell of every row.
        rows = cells.count
        pseudo = np.maximum(rows * 0.1, 5)
        value = pseudo * base
        value += cells.total
        pseudo += rows
        value /= pseudo
        decay = np.multiply(rows, -np.log(self.beta) / np.maximum(largest, 1), out=pseudo)
        decay += np.log(self.beta)
        value *= np.exp(decay, out=decay)
        value += self.gamma * (base - earlier)
        np.putmask(value, rows == 0, base * self.beta**2)
        clipped: Floats = value.clip(0.05 * base, 1 - 0.05 * (1 - base), out=value)
        return clipped

    def figures(self, rows: float, defaults: float, largest: float, base: float, earlier: float) -> list[Figure]:
        value = self.encode(Tally(np.array([rows]), np.array([defaults])), largest, base, earlier).item()
        given = [
            Figure("g", base, "the base rate"),
            Figure("n", rows, "the category's rows"),
            Figure("beta", self.beta, "the decay's base"),
        ]
        if not rows:
            return [*given, Figure("value", value, "the encoding", "max(g * beta ** 2, 0.05 * g)")]
        pseudo = max(5, 0.1 * rows)
        kept = "min(max(smoothed * decay + trend, 0.05 * g), 1 - 0.05 * (1 - g))"
        return [
            *given,
            Figure("s", defaults, "their defaults"),
            Figure("n_max", largest, "the largest category's rows"),
            Figure("g_prev", earlier, f"the base rate of the window {TREND_DAYS} days earlier"),
            Figure("gamma", self.gamma, "the trend's weight"),
            Figure("a", pseudo, "pseudo-rows", "max(5, 0.1 * n)"),
            Figure("smoothed", (defaults + pseudo * base) / (rows + pseudo), "the rate", "(s + a * g) / (n + a)"),
            Figure("decay", self.beta ** (1 - rows / largest), "for a rare category", "beta ** (1 - n / n_max)"),
            Figure("trend", self.gamma * (base - earlier), "of the base rate", "gamma * (g - g_prev)"),
            Figure("value", value, "the encoding", kept),
        ]
