"""Is it worth joining? The same models on one set of encodings and on another, scored on the same later loans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedenc.common.arrays import Floats
from fedenc.common.statistics.resampling import resampled_scores, with_interval

Predictions = Mapping[str, Floats]
"""By model."""


@dataclass(frozen=True)
class Uplift:
    rows: int
    scores: dict[str, Floats]
    """By model, from `resampled_scores`."""
    sides: tuple[str, ...]
    """The last is the one that is compared with each of the others."""

    @classmethod
    def of(cls, sides: Mapping[str, Predictions], labels: Floats, seed: int = 0) -> "Uplift":
        rng, models = np.random.default_rng(seed), next(iter(sides.values()))
        scores = {model: resampled_scores([side[model] for side in sides.values()], labels, rng) for model in models}
        return cls(len(labels), scores, tuple(sides))

    @classmethod
    def mean(cls, banks: Sequence["Uplift"]) -> "Uplift":
        """Weighted by rows."""
        rows = [bank.rows for bank in banks]
        scores = {model: np.average([bank.scores[model] for bank in banks], 0, rows) for model in banks[0].scores}
        return cls(sum(rows), scores, banks[0].sides)

    def records(self) -> list[dict[str, Any]]:
        """One for each model, measure and side that the last is compared with."""
        found = []
        for model, scores in self.scores.items():
            for i, against in enumerate(self.sides[:-1]):
                for j, measure in enumerate(("AUC", "KS")):
                    gap = with_interval(scores[:, -1, j] - scores[:, i, j])
                    verdict = "better" if gap["lower"] > 0 else "worse" if gap["upper"] < 0 else "no clear difference"
                    figures = {"baseline": scores[0, i, j], self.sides[-1]: scores[0, -1, j], **gap}
                    rounded = {name: round(float(value), 6) for name, value in figures.items()}
                    found.append(
                        {"model": model, "measure": measure, "against": against, **rounded, "verdict": verdict}
                    )
        return found
