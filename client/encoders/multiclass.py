"""A target of several classes, as one binary target for each: that class against the rest."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from fedenc.client.encoders.transformer import require_paired
from fedenc.common.arrays import Flags
from fedenc.common.errors import InputError
from fedenc.common.tables.categories import MISSING, factorise
from fedenc.common.tables.decimals import number_in
from fedenc.common.tables.frames import Frame, one_column
from fedenc.common.tables.targets import first_of

MOST_CLASSES = 100


def one_against_rest(frame: Frame, y: Any) -> dict[str, Flags]:
    """By class name: numbers in their order, and then text in its."""
    series = one_column(y)
    require_paired(frame, len(series))
    rows = factorise(series)
    if (blank := np.asarray(pc.equal(rows.names, MISSING))[rows.codes]).any():
        raise InputError(f"y: the class is missing in {first_of(blank, series)}. Fill it in, or leave the row out.")
    present = np.flatnonzero(np.bincount(rows.codes))
    if not 2 <= len(present) <= MOST_CLASSES:
        raise InputError(
            f"y has {len(present):,} class(es), and target_type='multiclass' takes 2 to {MOST_CLASSES}. "
            "For amounts use 'continuous'."
        )
    codes = dict(zip(rows.names.take(present).to_pylist(), present.tolist(), strict=True))
    ordered = sorted(codes, key=lambda name: (np.nan_to_num(number_in(name), nan=np.inf), name))
    return {name: rows.codes == codes[name] for name in ordered}
