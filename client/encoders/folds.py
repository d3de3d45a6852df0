"""The folds of cross-fitting."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import InputError
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.tables.categories import factorise
from fedenc.common.tables.frames import one_column

MOST_FOLDS = 100


@dataclass(frozen=True, eq=False)
class Folds:
    """Folds that are assigned already, as a `cv`, so that several encoders can share them."""

    of_rows: Ints


def folds_rule(cv: Any) -> tuple[bool, str]:
    splits = hasattr(cv, "split") or isinstance(cv, Iterable | Folds)
    sound = 2 <= int(cv) <= MOST_FOLDS if isinstance(cv, Integral) else splits and not isinstance(cv, str)
    return sound, f"from 2 to {MOST_FOLDS} folds, or a splitter"


def generator(state: int | np.random.RandomState | None) -> np.random.Generator:
    return np.random.default_rng(state.randint(2**31) if isinstance(state, np.random.RandomState) else state)


def assign_folds(cv: Any, target: Floats | Ints, groups: Any, rng: np.random.Generator) -> Ints:
    """Each row's fold, with every group inside one. `cv` is a number of random folds, or a splitter."""
    if isinstance(cv, Folds):
        return cv.of_rows
    rows = len(target)
    borrowers = None if groups is None else _borrowers(groups, rows)
    if isinstance(cv, int | np.integer):
        # Labels play no part, so changing one moves no row to another fold.
        if borrowers is None:
            return rng.permutation(rows) % cv
        return rng.permutation(int(borrowers.max()) + 1)[borrowers] % cv
    folds = _split(cv, target, borrowers)
    if borrowers is not None and len(np.unique(borrowers * MOST_FOLDS + folds)) > borrowers.max() + 1:
        raise InputError("cv puts one group's rows in several folds, which leaks labels. Use a number, or GroupKFold.")
    return folds


def others_by_fold(codes: Ints, size: int, target: Target, folds: Ints) -> tuple[Tally, Ints]:
    """For each fold, the tally of the other folds' rows; and each row's position in all of those, end to end."""
    count, at = int(folds.max()) + 1, np.multiply(folds, size, dtype=np.intp)
    at += codes
    by_fold = tally(at, count * size, target)
    return Tally(*(without_each(figure.reshape(count, -1)) for figure in (by_fold.count, by_fold.total))), at


def _borrowers(groups: Any, rows: int) -> Ints:
    present, codes = np.unique(factorise(one_column(groups)).codes, return_inverse=True)
    if len(codes) != rows:
        raise InputError(f"groups has {len(codes):,} values for {rows:,} rows. Give one per row.")
    if len(present) < 2:
        raise InputError("groups has a single value, so no row has others to be encoded from. Give borrower IDs.")
    return codes


def _split(cv: Any, target: Floats | Ints, borrowers: Ints | None) -> Ints:
    from sklearn.model_selection import check_cv

    rows, complete = len(target), True
    folds, times = np.zeros(rows, np.intp), np.zeros(rows, np.intp)
    try:
        for fold, (train, test) in enumerate(check_cv(cv).split(np.empty((rows, 0)), target, borrowers)):
            if not (complete := fold < MOST_FOLDS and len(train) + len(test) == rows):
                break
            folds[test] = fold
            times[test] += 1
    except ValueError as error:
        raise InputError(f"cv cannot split these rows: {error}") from None
    if not complete or (times != 1).any():
        raise InputError(
            f"cv must hold out each row once and train on all the rest, as KFold does, in at most {MOST_FOLDS} folds."
        )
    return folds


def without_each(by_fold: Floats) -> Floats:
    """Each row replaced by the sum of the other rows. Adding, unlike subtracting, leaves exact zeros."""
    rest = np.zeros_like(by_fold)
    np.cumsum(by_fold[:-1], axis=0, out=rest[1:])
    rest[:-1] += np.cumsum(by_fold[:0:-1], axis=0)[::-1]
    return rest
