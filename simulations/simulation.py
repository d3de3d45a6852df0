"""A simulation from start to finish: the evaluation, a federation of all rows, and what is written out."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from fedenc.common.protocol.plan import TWO_BANKS, Settings
from fedenc.common.statistics.agreement import Status
from fedenc.simulations.audit.audit import audit
from fedenc.simulations.deployed import require_few, run_deployed
from fedenc.simulations.evaluation import evaluate, summarise
from fedenc.simulations.federation import check_banks, run_federation, settings_for
from fedenc.simulations.models import models_at_random
from fedenc.simulations.run import FederatedRun
from fedenc.simulations.sources import Source

_SCORES = ["log_loss", "gain", "auc", "ks", "calibration", "error"]


@dataclass(frozen=True)
class Simulation:
    run: FederatedRun
    """The federation of all rows."""
    scores: pd.DataFrame
    """From `evaluate`."""
    seed: int
    folds: int
    notices: list[str]
    models: dict[str, Any] | None
    audit: list[dict[str, Any]] | None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Every figure, as plain JSON values. An undefined one is None."""
        run = self.run
        banks = {
            bank: {
                "rows": book.rows,
                "defaults": book.defaults,
                **_section(self.scores[self.scores["bank"] == bank]),
                "warnings": [str(warning) for warning in run.warnings[bank]],
            }
            for bank, book in run.books.items()
        }
        totals = {figure: sum(bank[figure] for bank in banks.values()) for figure in ("rows", "defaults")}
        released = {
            name: {status.name.lower(): int((column.status == status).sum()) for status in Status}
            for name, column in run.release.columns.items()
        }
        return {
            "seed": self.seed,
            "folds": self.folds,
            "plan": run.plan.model_dump(mode="json", include=set(Settings.model_fields)),
            "notices": self.notices,
            "released": released,
            "overall": {**totals, **_section(self.scores)},
            "banks": banks,
            "models": self.models,
            "audit": self.audit,
        }


def simulate(
    source: Source,
    settings: Mapping[str, Any],
    seed: int,
    folds: int = 5,
    on_step: Callable[[], None] = lambda: None,
    deploy: bool = False,
    models: bool = True,
    attacks: bool = False,
) -> Simulation:
    """`on_step` is called after each of the `folds` + 1 federations. `deploy` runs the last as separate processes."""
    chosen = settings_for(source.banks, {**settings, "columns": source.columns})
    if deploy:
        require_few(len(source.banks))
    banks = check_banks(source.banks, source.target, chosen)
    scores = evaluate(banks, chosen, seed, folds, source.true_rates, on_step)
    run = run_deployed(banks, chosen, seed) if deploy else run_federation(banks, chosen, seed, cross_fit=False)
    compared = models_at_random(source, banks, chosen, seed) if models else None
    # Separate processes leave no transcript, and the same seed gives the same run without them.
    audited = (
        audit(run_federation(banks, chosen, seed, False) if deploy else run, banks, chosen, seed) if attacks else None
    )
    on_step()
    notices = [*source.notices, *([TWO_BANKS] if chosen.min_banks < 3 else [])]
    notices += [
        f"No category of {name!r} is held by {chosen.min_banks} banks with {chosen.min_rows} rows between them, "
        "so each bank encodes it alone."
        for name in chosen.columns
        if not len(run.release.columns[name].token)
    ]
    return Simulation(run, scores, seed, folds, notices, compared, audited)


def _section(scores: pd.DataFrame) -> dict[str, Any]:
    def methods(rows: pd.DataFrame) -> dict[str, Any]:
        figures = json.loads(rows.set_index("method")[_SCORES].to_json(orient="index"))
        return {"covered": round(float(rows["covered"].iloc[0]), 10), "methods": figures}

    by_column = summarise(scores, ["column"]).groupby("column", sort=False)
    return {**methods(summarise(scores, [])), "columns": {name: methods(rows) for name, rows in by_column}}
