"""The privacy audit: each attack on fedenc's protocol, beside the plain protocol and beside guessing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np

from fedenc.client.node.app import client_app
from fedenc.client.node.book import Loans, tally_book
from fedenc.client.node.session import Node
from fedenc.common.arrays import Flags
from fedenc.common.protocol.plan import Settings
from fedenc.common.protocol.release import Release
from fedenc.common.statistics.tally import Target
from fedenc.server.app import server_app
from fedenc.simulations.audit.attacks import (
    Cases,
    View,
    change_cases,
    count_cases,
    guessing_rate,
    hit_rate,
    label_auc,
    label_cases,
)
from fedenc.simulations.audit.views import Seen
from fedenc.simulations.bank import build_banks
from fedenc.simulations.grid import InProcessGrid
from fedenc.simulations.run import FederatedRun

NEW_LOANS = 0.1
_REHEARSALS, _TARGETS = 5, 8
Pairs = Mapping[str, str]
Views = tuple[View, View]
"""Under fedenc's protocol, and under the plain one."""
_PARTIES: dict[str, Views] = {
    "server": (Seen.to_server, Seen.plain_to_server),
    "member": (Seen.to_member, Seen.plain_to_member),
}


@dataclass(frozen=True)
class _Rehearsal:
    """Two consecutive periods. The `new` loans are only in the second."""

    first: Seen
    second: Seen
    old: dict[str, Loans]
    new: dict[str, Loans]

    @classmethod
    def of(cls, banks: Mapping[str, Loans], settings: Settings, seed: int) -> "_Rehearsal":
        rng = np.random.default_rng(seed)
        is_new = {name: rng.random(loans.columns.rows) < NEW_LOANS for name, loans in banks.items()}
        old, new = ({name: _part(banks[name], rows == side) for name, rows in is_new.items()} for side in (False, True))
        now = settings.period_of(date.today())
        before = settings.period_of(now - timedelta(days=1))
        built, seen = build_banks(old, settings.model_copy(update={"starts": before}), seed), []
        for period in (before, now):
            grid, made = InProcessGrid({name: client_app(Node(bank)) for name, bank in built.items()}), list[Release]()
            grid.serve(server_app(next(iter(built.values())).approved[0], period, made.append))
            seen.append(Seen.of(grid.transcript, {name: bank.releases[made[0].name] for name, bank in built.items()}))
            for name, bank in built.items():
                bank.books = partial(tally_book, banks[name], settings)
        return cls(seen[0], seen[1], old, new)


def audit(run: FederatedRun, banks: Mapping[str, Loans], settings: Settings, seed: int) -> list[dict[str, Any]]:
    """The largest banks are the targets in turn. The curious member is the largest of the rest, which learns most."""
    largest = sorted(banks, key=lambda name: -banks[name].columns.rows)
    pairs = {target: next(name for name in largest if name != target) for target in largest[:_TARGETS]}
    own = Seen.of(run.transcript, run.received)
    rehearsals = [_Rehearsal.of(banks, settings, seed * _REHEARSALS + i + 1) for i in range(_REHEARSALS)]
    return [
        {"who": party, **record}
        for party, views in _PARTIES.items()
        for record in (*_counts(own, rehearsals, views, pairs), *_labels(own, banks, rehearsals, views, pairs))
    ]


def _counts(own: Seen, rehearsals: list[_Rehearsal], views: Views, pairs: Pairs) -> Iterator[dict[str, Any]]:
    for figure, target in {"count": "a bank's loans", "total": "a bank's defaults"}.items():
        real = [count_cases(own, view, pairs, figure) for view in views]
        practice = [[count_cases(one.first, view, pairs, figure) for one in rehearsals] for view in views]
        yield _record(target, "exact hits", real[0], *map(hit_rate, real, practice), guessing_rate(real[0]))


def _labels(
    own: Seen, banks: Mapping[str, Loans], rehearsals: list[_Rehearsal], views: Views, pairs: Pairs
) -> Iterator[dict[str, Any]]:
    # What a release says of loans that are not in it is no disclosure. That is what it is for.
    beforehand = label_auc(Cases.sum([label_cases([r.first], r.second, views[0], pairs, r.new) for r in rehearsals]))
    real = [label_cases([own], own, view, pairs, banks) for view in views]
    practice = [[label_cases([r.first], r.first, view, pairs, r.old) for r in rehearsals] for view in views]
    yield _record("a borrower's label", "AUC", real[0], *map(label_auc, real, practice), beforehand)
    both = [
        Cases.sum([label_cases([r.first, r.second], r.second, view, pairs, r.new) for r in rehearsals])
        for view in views
    ]
    yield _record("a new borrower's label, from two releases", "AUC", both[0], *map(label_auc, both), beforehand)
    after = [
        Cases.sum([label_cases([r.first, r.second], r.second, view, pairs, r.new, refreshed=True) for r in rehearsals])
        for view in views
    ]
    # The first third of the clues is the first period's, and the last two are about the bank.
    before = replace(after[0], clues=after[0].clues[:, [*range(after[0].clues.shape[1] // 3), -2, -1]])
    yield _record("the same, where the noise was drawn anew", "AUC", before, *map(label_auc, after), label_auc(before))
    added = [Cases.sum([change_cases(r.first, r.second, view, pairs) for r in rehearsals]) for view in views]
    yield _record(
        "a bank's new loans, from two releases", "exact hits", added[0], *map(hit_rate, added), guessing_rate(added[0])
    )


def _part(loans: Loans, kept: Flags) -> Loans:
    return Loans(loans.columns.take(np.flatnonzero(kept)), Target.of(loans.label.values[kept], binary=True))


def _record(target: str, measure: str, cases: Cases, *rates: float | None) -> dict[str, Any]:
    named = {
        name: rate and round(float(rate), 4) for name, rate in zip(("fedenc", "plain", "guessing"), rates, strict=True)
    }
    return {"works_out": target, "measure": measure, "cases": len(cases.answers), **named}
