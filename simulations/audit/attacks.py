"""The attacks. Each learns from categories whose answers it is given, and is scored on the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier

from fedenc.client.node.book import Book, Loans
from fedenc.common.arrays import Floats
from fedenc.common.statistics.metrics import auc_within, row_by_row
from fedenc.common.tables.categories import find
from fedenc.simulations.audit.views import Seen

SMALL = 20
"""A small category has at most this many of the target's loans."""
_FEWEST, _FEW_NEW, _MOST_LEARNED, _PARTS = 50, 100, 20_000, 3

View = Callable[[Seen, str, str, str, pa.Array], Floats]


@dataclass(frozen=True)
class Cases:
    """Categories or loans, each at a target bank."""

    answers: Floats
    clues: Floats
    parts: np.ndarray
    """A category is in one part at every bank and in every run, so the attacker never learns its answer."""
    banks: np.ndarray

    @classmethod
    def sum(cls, found: Sequence["Cases"]) -> "Cases":
        return cls(
            *(np.concatenate([getattr(one, name) for one in found]) for name in ("answers", "clues", "parts", "banks"))
        )


def count_cases(seen: Seen, view: View, pairs: Mapping[str, str], figure: str) -> Cases:
    """The `count` or `total` of each small released category. `pairs` has each target's curious member."""

    def cases() -> Iterator[Cases]:
        for i, (target, member) in enumerate(pairs.items()):
            for column, cells in seen.book(target).columns.items():
                small = (cells.tally.count <= SMALL) & (seen.released(target, column, cells.names) >= 0)
                names = cells.names.filter(small)
                yield _cases(
                    getattr(cells.tally, figure)[small],
                    view(seen, target, member, column, names),
                    names,
                    i,
                    seen.book(target),
                )

    return Cases.sum(list(cases()))


def change_cases(first: Seen, second: Seen, view: View, pairs: Mapping[str, str]) -> Cases:
    """The loans that each small released category gained between two periods."""

    def cases() -> Iterator[Cases]:
        for i, (target, member) in enumerate(pairs.items()):
            for column, cells in second.book(target).columns.items():
                small = (cells.tally.count <= SMALL) & (second.released(target, column, cells.names) >= 0)
                names, earlier = cells.names.filter(small), first.book(target).columns[column]
                gained = cells.tally.count[small] - earlier.tally.take(find(names, earlier.names)).count
                yield _cases(
                    gained, _clues([first, second], view, target, member, column, names), names, i, second.book(target)
                )

    return Cases.sum(list(cases()))


def label_cases(
    periods: Sequence[Seen],
    last: Seen,
    view: View,
    pairs: Mapping[str, str],
    loans: Mapping[str, Loans],
    refreshed: bool = False,
) -> Cases:
    """The labels of `loans` that are in a small released category in the `last` run, from what the `periods` show.

    With `refreshed` the category can be of any size, but its figures must have been drawn anew for few new loans.
    """

    def cases() -> Iterator[Cases]:
        for i, (target, member) in enumerate(pairs.items()):
            plan = last.received[target].disclosure.plan
            frame = loans[target].columns.derived(plan.lineages)
            for column, cells in last.book(target).columns.items():
                rows = frame.factorise(frame.locate([column])[0], plan.widths.get(column, 0))
                held = cells.tally.take(find(rows.names, cells.names)).count
                if refreshed:
                    was, now = (seen.received[target].disclosure.noised.columns[column] for seen in periods)
                    held = (
                        now.tally.take(find(rows.names, now.names)).count
                        - was.tally.take(find(rows.names, was.names)).count
                    )
                small = (
                    (held > 0)
                    & (held <= (_FEW_NEW if refreshed else SMALL))
                    & (last.released(target, column, rows.names) >= 0)
                )[rows.codes]
                clues = _clues(periods, view, target, member, column, rows.names)[rows.codes[small]]
                yield _cases(
                    loans[target].label.values[small], clues, rows.names.take(rows.codes[small]), i, last.book(target)
                )

    return Cases.sum(list(cases()))


def hit_rate(real: Cases, practice: Sequence[Cases] = ()) -> float | None:
    if len(real.answers) < _FEWEST:
        return None
    return float((_attack(real, practice, lambda forest, clues: forest.predict(clues)) == real.answers).mean())


def guessing_rate(real: Cases) -> float | None:
    """Of always naming the answer that is commonest at that bank."""
    if len(real.answers) < _FEWEST:
        return None
    return sum(np.bincount(real.answers[real.banks == i].astype(int)).max() for i in set(real.banks)) / len(
        real.answers
    )


def label_auc(real: Cases, practice: Sequence[Cases] = ()) -> float | None:
    """Among one bank's loans, so that knowing the banks' base rates earns nothing."""
    if min(real.answers.sum(), (1 - real.answers).sum()) < _FEWEST / 5:
        return None
    scores = _attack(real, practice, lambda forest, clues: forest.predict_proba(clues) @ forest.classes_)
    auc = auc_within(scores, row_by_row(real.answers), real.banks * _PARTS + real.parts)
    return None if np.isnan(auc) else auc


def _clues(periods: Sequence[Seen], view: View, target: str, member: str, column: str, names: pa.Array) -> Floats:
    views = [view(seen, target, member, column, names) for seen in periods]
    return np.hstack([*views, views[-1] - views[0]] if len(views) > 1 else views)


def _cases(answers: Floats, clues: Floats, names: pa.Array, bank: int, book: Book) -> Cases:
    parts = pd.util.hash_array(names.to_numpy(zero_copy_only=False)) % _PARTS
    about_bank = np.tile([book.rows, book.base], (len(answers), 1))
    return Cases(answers, np.hstack([clues, about_bank]), parts.astype(np.intp), np.full(len(answers), bank))


def _attack(real: Cases, practice: Sequence[Cases], ask: Callable[[Any, Floats], Floats]) -> Floats:
    found, everything = np.zeros(len(real.answers)), Cases.sum([real, *practice])
    for part in np.unique(real.parts):
        learned = np.flatnonzero(everything.parts != part)
        if len(learned := learned[:: len(learned) // _MOST_LEARNED + 1]):
            leaves = max(len(learned) // 300, 3)
            forest = RandomForestClassifier(40, min_samples_leaf=leaves, max_features=0.5, random_state=0, n_jobs=-1)
            forest.fit(everything.clues[learned], everything.answers[learned]).set_params(n_jobs=1)
            found[real.parts == part] = ask(forest, real.clues[real.parts == part])
    return found
