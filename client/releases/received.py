"""A release as one bank holds it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedenc.client.encoders.blend import Others
from fedenc.client.encoders.evidence import ColumnEvidence, Evidence
from fedenc.client.node.disclosure import Contribution, Disclosure
from fedenc.common.arrays import Ints, ratio
from fedenc.common.protocol.levels import level_name
from fedenc.common.protocol.messages import TERM_STEPS
from fedenc.common.protocol.release import Release
from fedenc.common.protocol.tokens import column_key
from fedenc.common.tables.lineage import Lineage


@dataclass(frozen=True, eq=False, repr=False)
class Received:
    release: Release
    disclosure: Disclosure
    contribution: Contribution

    @property
    def terms(self) -> dict[str, Ints]:
        """What the bank put in: per released category, its weight and weighted effect in sixteenths."""
        return self.contribution.terms

    def is_consistent(self) -> bool:
        """Whether the release can be a sum that holds the bank's terms."""
        release, plan = self.release, self.disclosure.plan
        timely = release.as_of == release.period if plan.dated else release.as_of >= release.period
        return (
            timely
            and (release.plan, tuple(release.columns)) == (plan.digest, plan.released)
            and all(
                np.array_equal(column.token, self.contribution.tokens[name])
                and (column.weight >= self.terms[name][:, 0]).all()
                for name, column in release.columns.items()
            )
        )

    @cached_property
    def evidence(self) -> Evidence:
        """The release less the bank's own terms."""
        columns = {name: self._level(name, lineage, 0) for name, lineage in self.disclosure.plan.lineages.items()}
        return Evidence(columns, self.release.name)

    def _level(self, column: str, lineage: Lineage, height: int) -> ColumnEvidence:
        name = level_name(column, height)
        released = self.release.columns[name]
        weight = (released.weight - self.terms[name][:, 0]) / TERM_STEPS
        weighted = (released.weighted - self.terms[name][:, 1]) / TERM_STEPS
        names, at = self.disclosure.noised.columns[name].names, self.contribution.at[name]
        released_at = np.full(len(names), -1)
        released_at[at[at >= 0]] = np.flatnonzero(at >= 0)
        return ColumnEvidence(
            tokens=released.token,
            others=Others(ratio(weighted, weight), weight),
            key=column_key(self.contribution.blinding_key, name),
            lineage=lineage,
            held_names=names,
            held_at=released_at,
            neutral=name in self.disclosure.plan.neutral_missing,
            parent=self._level(column, lineage, height + 1) if height < len(lineage.steps) else None,
        )
