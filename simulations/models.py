"""What joining is worth to each bank's models, and whether the best single bank's model would do as well."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fedenc.client.encoders.evidence import Evidence
from fedenc.client.node.book import Loans, in_period
from fedenc.client.releases.joint import joint_encoder, planned_encoder
from fedenc.client.releases.received import Received
from fedenc.client.validation.downstream import Downstream, Sample
from fedenc.client.validation.uplift import Uplift
from fedenc.common.errors import about
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.metrics import auc_and_ks, row_by_row
from fedenc.common.statistics.periods import date_of, day_of
from fedenc.common.statistics.tally import Target
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.targets import read_amounts
from fedenc.simulations.federation import run_federation
from fedenc.simulations.sources import Source

HELD_OUT = 0.3
_CONTENDERS = 8
"""The largest banks, among which the best single one is sought."""

Splits = Mapping[str, tuple[Sample, Sample]]
"""Each bank's training rows and held-out ones."""


def models_at_random(source: Source, banks: Mapping[str, Loans], plan: Settings, seed: int) -> dict[str, Any] | None:
    rng, splits = np.random.default_rng(seed), {}
    for name, loans in banks.items():
        whole = _sample(source, name, loans.columns, loans.label.values)
        held_out, training = np.split(rng.permutation(loans.columns.rows), [int(HELD_OUT * loans.columns.rows)])
        splits[name] = (whole.take(np.sort(training)), whole.take(np.sort(held_out)))
    known = {name: Loans(rows.table, Target.of(rows.labels, binary=True)) for name, (rows, _) in splits.items()}
    received = run_federation(known, plan, seed, cross_fit=False).received
    evidence = {name: held.evidence for name, held in received.items()}
    return _compare(splits, evidence, plan, seed, f"a random {HELD_OUT:.0%} of each bank's loans")


def models_in_time(
    source: Source, banks: Mapping[str, Loans], history: Mapping[str, Sequence[Received]], plan: Settings, seed: int
) -> dict[str, Any] | None:
    """With the release that leaves about `HELD_OUT` of the loans after it."""
    day = date_of(int(np.quantile(np.concatenate([loans.days for loans in banks.values()]), 1 - HELD_OUT)))
    chosen = {name: min(held, key=lambda one: abs(one.release.as_of - day)) for name, held in history.items()}
    cutoff, splits = next(iter(chosen.values())).release.as_of, {}
    for name, loans in banks.items():
        whole, (rows, label) = _sample(source, name, loans.columns, loans.label.values), in_period(loans, plan, cutoff)
        later = np.flatnonzero((np.asarray(loans.days) >= day_of(cutoff)) & loans.labelled)
        splits[name] = (replace(whole.take(np.asarray(rows)), labels=label.values), whole.take(later))
    return _compare(splits, {name: one.evidence for name, one in chosen.items()}, plan, seed, f"loans from {cutoff}")


def _sample(source: Source, bank: str, table: Frame, labels: Any) -> Sample:
    with about(f"bank {bank!r}"):
        return Sample.of(table, read_amounts(Frame(source.banks[bank]), source.numeric), labels)


def _compare(
    splits: Splits, evidence: Mapping[str, Evidence], plan: Settings, seed: int, held_out: str
) -> dict[str, Any] | None:
    """None if no bank has enough good and bad loans."""
    splits = {name: pair for name, pair in splits.items() if all(rows.has_both_classes for rows in pair)}
    if not splits:
        return None
    alone, joint = {}, {}
    for name, (training, _) in splits.items():
        alone[name] = Downstream.fit(planned_encoder(plan).set_params(columns=plan.columns), training)
        joint[name] = Downstream.fit(joint_encoder(evidence[name]).set_params(columns=plan.columns), training)
    largest = sorted(splits, key=lambda name: -splits[name][0].table.rows)[:_CONTENDERS]
    lent = {owner: {name: alone[owner].predict(rows) for name, (_, rows) in splits.items()} for owner in largest}

    def merit(owner: str) -> float:
        return sum(
            rows.table.rows * auc_and_ks(predicted, row_by_row(rows.labels))[0]
            for name, (_, rows) in splits.items()
            for predicted in lent[owner][name].values()
        )

    best, uplifts = max(largest, key=merit), {}
    for i, (name, (_, rows)) in enumerate(splits.items()):
        sides = {"alone": alone[name].predict(rows), "best bank": lent[best][name], "joint": joint[name].predict(rows)}
        uplifts[name] = Uplift.of(sides, rows.labels, seed + i)
    return {
        "held_out": held_out,
        "best_bank": best,
        "overall": Uplift.mean(list(uplifts.values())).records(),
        "banks": {name: uplift.records() for name, uplift in uplifts.items()},
    }
