"""Random folds that keep a borrower's rows together."""

from typing import Any

import numpy as np

from fedenc.common.arrays import Ints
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
