"""A bank's joint table as a decision engine needs it: a row for every value that it can meet."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.encoders.column import FittedColumn
from fedenc.client.encoders.evidence import others_on
from fedenc.client.encoders.family import parents_values
from fedenc.client.encoders.table import binary_limits, column_table
from fedenc.client.encoders.target_encoder import Scale
from fedenc.client.releases.joint import JointTable
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.tables.categories import MISSING, TEXT
from fedenc.common.tables.frames import Frame, stacked


def export_table(
    joint: JointTable, more: pd.DataFrame | None, scale: Scale = "rate"
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The table, and per column the number of released categories that it lacks for want of a name.

    The bank can name its own categories, those of public columns, and those in `more`.
    """
    release, book = joint.received.release, joint.received.disclosure.book
    tables, unnamed, encoder = {}, {}, joint.encoder()
    frame = None if more is None else Frame(more).derived(encoder.lineages)
    for column, (own, fitted) in zip(book.columns, encoder.columns_.items(), strict=True):
        public = release.columns[column].name
        lineage = fitted.recipe.lineage
        seen = frame and frame.factorise(frame.locate([own])[0], fitted.width).names
        offered = pa.concat_arrays([fitted.names[:0], *(names for names in (public, seen) if names is not None)])
        parents = list(_parent_rows(fitted, pa.concat_arrays([fitted.names, offered])))
        offered = offered.filter(others_on(offered, fitted.evidence).weight > 0)
        names = pc.unique(
            pa.concat_arrays([fitted.names, pa.array([] if lineage.joined else [MISSING], TEXT), offered])
        )
        whole = fitted.over(names)
        table = column_table(whole, binary_limits(whole), log_odds=False)
        table.loc[~table["source"].isin(["own", "joint", "others"]), ["lower", "upper"]] = np.nan
        table.insert(0, "match", np.where(table["category"] == MISSING, "missing", "name"))
        codes = table.loc[table.index[table["match"] == "missing"].repeat(len(lineage.blanks[-1]))]
        table = pd.concat(
            [table, codes.assign(match="name", category=lineage.blanks[-1][: len(codes)], rows=0, defaults=0)]
        )
        other = {"match": "other", "value": fitted.smoothing.fallback, "rows": 0, "defaults": 0, "source": "prior"}
        tables[own] = pd.concat([table, *parents, pd.DataFrame([other])]).astype(
            {"rows": np.int64, "defaults": np.int64}
        )
        if scale == "log_odds":
            rates = ["value", "lower", "upper"]
            tables[own][rates] = log_odds_ratio(tables[own][rates].to_numpy(), fitted.smoothing.base)
        known = np.count_nonzero(joint.received.evidence.columns[column].others.weight)
        unnamed[own] = known - np.count_nonzero(whole.others.weight)
    return stacked(tables).assign(release=release.name), {own: int(count) for own, count in unnamed.items() if count}


def _parent_rows(column: FittedColumn, names: pa.Array) -> Iterator[pd.DataFrame]:
    for height, (parents, values) in enumerate(parents_values(column.family, column.smoothing, names), 1):
        table = {
            "match": f"parent {height}",
            "category": parents.to_pandas(),
            "value": values,
            "rows": 0,
            "defaults": 0,
        }
        yield pd.DataFrame({**table, "source": table["match"]}).sort_values("category")
