"""How far the banks' intervals for a category agree."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedenc.common.arrays import Ints


class Status(IntEnum):
    SPARSE = 0
    """Too few banks have enough rows to vote. All contribute."""
    AGREED = 1
    """All voters' intervals overlap."""
    OUTLIERS = 2
    """A strict majority overlaps, in one region. Voters that miss it are left out."""
    CONFLICT = 3
    """There is no such majority. All contribute, and the joint interval is widened."""

    @classmethod
    def words(cls, statuses: Ints) -> NDArray[Any]:
        return np.array([status.name.lower() for status in cls], object)[statuses]
