"""The gates that a new release must pass. As with alerts, only a change that is large and significant fails one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, logit, ndtri

from fedenc.client.deploy.limits import Limits
from fedenc.client.validation.uplift import Uplift
from fedenc.common.arrays import Flags, Floats, Ints, ratio
from fedenc.common.errors import listed
from fedenc.common.statistics.drift import chance_of, shift
from fedenc.common.statistics.tally import Tally
from fedenc.common.tables.categories import Factorised

_TESTS = 5


@dataclass(frozen=True)
class Gate:
    gate: str
    passed: bool | None
    """None if there is nothing to measure it on."""
    detail: str


def decision_gates(
    old: Floats, new: Floats, decline_share: float, segments: Mapping[str, Factorised], limits: Limits
) -> Iterator[Gate]:
    """From one model's default probabilities under each release. The cutoff is set under the old one."""
    cutoff, rows, chance = _cutoff(old, decline_share), len(old), limits.significance / _TESTS
    was, now = old > cutoff, new > cutoff
    changed = int((was != now).sum())
    too_many = changed > limits.decisions * rows and bdtr(rows - changed, rows, 1 - limits.decisions) < chance
    yield _gate("decisions", too_many, changed / rows, limits.decisions, f"{changed / rows:.1%} change", ".1%")
    worse, _, _ = _harsher(was, now, np.zeros(rows, np.intp), limits.declines_rise, chance)
    rise, moved = now.mean() - was.mean(), shift(logit(old), np.ones(rows), logit(new), np.ones(rows))
    yield _gate(
        "declines", worse.any(), rise, limits.declines_rise, f"from {was.mean():.1%} to {now.mean():.1%}", "+.1%"
    )
    shifted = moved.psi > limits.psi and moved.chance < chance
    yield _gate("PSI", shifted, moved.psi, limits.psi, f"{moved.psi:.3f} in the scores", "g")
    for name, groups in segments.items():
        worse, before, after = _harsher(was, now, groups.codes, limits.approvals_fall, chance / len(segments))
        at = np.flatnonzero(worse)[np.argsort((before - after)[worse])]
        fell = (f"{listed([groups.names[i].as_py()])} from {1 - before[i]:.1%} to {1 - after[i]:.1%}" for i in at[:3])
        detail = f"fall in {len(at)} of {len(worse)} segments: {', '.join(fell)}" if len(at) else "fall in no segment"
        yield Gate(f"approvals by {name}", not len(at), detail)


def ranking_gates(uplift: Uplift | None, limits: Limits) -> Iterator[Gate]:
    for i, (measure, most) in enumerate({"AUC": limits.auc_fall, "KS": limits.ks_fall}.items()):
        if uplift is None:
            yield Gate(measure, None, "too few loans with outcomes that the new release has not seen")
            continue
        old, new = next(iter(uplift.scores.values()))[:, :, i].T
        fall, margin = old[0] - new[0], -ndtri(limits.significance / _TESTS) * (old - new)[1:].std()
        detail = f"from {old[0]:.4f} to {new[0]:.4f} on {uplift.rows:,} loans"
        yield _gate(measure, fall > max(most, margin), fall, most, detail, "g")


def _gate(name: str, failed: object, size: float, limit: float, detail: str, style: str) -> Gate:
    doubt = ", and this could be chance" if size > limit and not failed else ""
    return Gate(name, not failed, f"{detail}; the limit is {limit:{style}}{doubt}")


def _cutoff(scores: Floats, share: float) -> float:
    """Midway between two scores, so that a tied group at the cutoff does not cross it on the least change."""
    distinct, rows = np.unique(scores, return_counts=True)
    if len(distinct) == 1:
        return float(distinct[0] * 1.1)
    at = abs(1 - rows.cumsum()[:-1] / len(scores) - share).argmin()
    return float(distinct[at : at + 2].mean())


def _harsher(was: Flags, now: Flags, groups: Ints, most: float, chance: float) -> tuple[Flags, Floats, Floats]:
    """For each group, whether its declines rise by more than `most` and than so many applicants' vary by chance."""
    rows = np.bincount(groups).astype(np.float64)
    before, after = (Tally(rows, np.bincount(groups, flags).astype(np.float64)) for flags in (was, now))
    worse = (after.total - before.total > most * rows) & (chance_of(before, after) < chance / len(rows))
    return worse, ratio(before.total, rows), ratio(after.total, rows)
