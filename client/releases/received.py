"""A release as one bank holds it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.blend import Others
from fedenc.client.encoders.evidence import ColumnEvidence, Evidence
from fedenc.common.arrays import Ints, ratio
from fedenc.common.protocol.messages import TERM_STEPS
from fedenc.common.protocol.plan import Settings
from fedenc.common.protocol.release import Release
from fedenc.common.protocol.tokens import column_key


@dataclass(frozen=True)
class Received:
    release: Release
    terms: Mapping[str, Ints]
    """What the bank put in: per released category, its weight and weighted effect in sixteenths."""
    evidence: Evidence


def receive(
    release: Release,
    settings: Settings,
    terms: Mapping[str, Ints],
    held: Mapping[str, tuple[pa.Array, Ints]],
    blinding_key: bytes,
) -> Received:
    """Subtract the bank's own `terms`. `held` is its names, and each released token's position among them."""
    columns = {}
    for name, column in release.columns.items():
        weight = (column.weight - terms[name][:, 0]) / TERM_STEPS
        weighted = (column.weighted - terms[name][:, 1]) / TERM_STEPS
        names, at = held[name]
        released_at = np.full(len(names), -1)
        released_at[at[at >= 0]] = np.flatnonzero(at >= 0)
        columns[name] = ColumnEvidence(
            tokens=column.token,
            others=Others(ratio(weighted, weight), weight),
            key=column_key(blinding_key, name),
            width=settings.widths.get(name, 0),
            held_names=names,
            held_at=released_at,
        )
    return Received(release, terms, Evidence(columns))
