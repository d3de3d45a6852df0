"""A bank's joint table as a decision engine needs it: a row for every value that it can meet."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.encoders.column import others_on
from fedenc.client.encoders.table import binary_limits, column_table
from fedenc.client.releases.joint import JointTable
from fedenc.common.tables.categories import MISSING, TEXT, factorise
from fedenc.common.tables.frames import stacked


def export_table(joint: JointTable, more: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The table, and per column the number of released categories that it lacks for want of a name.

    The bank can name its own categories, those of public columns, and those in `more`.
    """
    release, book = joint.received.release, joint.received.disclosure.book
    tables, unnamed = {}, {}
    for column, (own, fitted) in zip(book.columns, joint.encoder().columns_.items(), strict=True):
        public = release.columns[column].name
        seen = factorise(more[own], fitted.width).names if own in more else None
        offered = pa.concat_arrays([fitted.names[:0], *(names for names in (public, seen) if names is not None)])
        offered = offered.filter(others_on(offered, fitted.evidence).weight > 0)
        names = pc.unique(pa.concat_arrays([fitted.names, pa.array([MISSING], TEXT), offered]))
        whole = fitted.over(names)
        table = column_table(whole, binary_limits(whole), log_odds=False)
        table.loc[table["source"].isin(["prior", "neutral"]), ["lower", "upper"]] = np.nan
        table.insert(0, "match", np.where(table["category"] == MISSING, "missing", "name"))
        other = {"match": "other", "value": fitted.smoothing.fallback, "rows": 0, "defaults": 0, "source": "prior"}
        tables[own] = pd.concat([table, pd.DataFrame([other])]).astype({"rows": np.int64, "defaults": np.int64})
        known = np.count_nonzero(joint.received.evidence.columns[column].others.weight)
        unnamed[own] = known - np.count_nonzero(whole.others.weight)
    return stacked(tables).assign(release=release.name), {own: int(count) for own, count in unnamed.items() if count}
