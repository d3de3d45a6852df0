"""The folds of cross-fitting."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from fedenc.common.arrays import Floats, Ints
from fedenc.common.errors import InputError
from fedenc.common.tables.categories import factorise
from fedenc.common.tables.frames import one_column


def random_folds(rows: int, count: int, groups: Any, rng: np.random.Generator) -> Ints:
    """Each row's fold. Labels play no part, so a fold says nothing about them."""
    if groups is None:
        return rng.permutation(rows) % count
    borrowers = factorise(one_column(groups))
    if len(borrowers.codes) != rows:
        raise InputError(f"groups has {len(borrowers.codes):,} values for {rows:,} rows. Give one per row.")
    present, codes = np.unique(borrowers.codes, return_inverse=True)
    if len(present) < 2:
        raise InputError("groups has a single value, so no row has others to be encoded from. Give borrower IDs.")
    return (rng.permutation(len(present)) % count)[codes]


def given_folds(cv: Any, target: Floats, groups: Any) -> Ints:
    """Each row's fold under a scikit-learn splitter, or a list of (train, test) positions."""
    rows = len(target)
    folds, times = np.zeros(rows, np.intp), np.zeros(rows, np.intp)
    complete = True
    for fold, (train, test) in enumerate(check_cv(cv).split(np.empty((rows, 0)), target, groups)):
        folds[test] = fold
        times[test] += 1
        complete &= len(train) + len(test) == rows
    if not complete or (times != 1).any():
        raise InputError("cv must hold out each row once and train on all the rest, as KFold and GroupKFold do.")
    return folds
