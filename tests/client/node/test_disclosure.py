from datetime import date

import numpy as np
import pandas as pd
import pytest
from tampering import changed, nodes_for, plan_of, run_with

from fedenc.client.node.disclosure import latest

JUNE = date(2024, 6, 1)


def next_period(nodes, **changes):
    for node in nodes.values():
        node.bank.approved.append(changed(plan_of(node), version=2, starts=JUNE, **changes))
    return run_with(nodes, period=JUNE)


@pytest.mark.parametrize(
    ("changes", "cost"),
    [
        ({"min_rows": 20, "public": ("town",)}, 0),
        ({"definitions": {"town": "the district"}}, 2),
        ({"widths": {"town": 5, "trade": 3}}, 4),
        ({"default_means": "90 days late"}, 6),
        ({"epsilon": 1.0}, 3),
    ],
)
def test_a_new_version_draws_anew_only_what_it_redefines(banks, changes, cost):
    nodes = nodes_for(banks)
    run_with(nodes)
    next_period(nodes, **changes)
    assert latest(nodes["bank 1"].bank.disclosures).spent == 6 + cost


def test_releases_before_and_after_a_bank_leaves_do_not_subtract_to_its_terms(banks):
    nodes = nodes_for(banks, public=["trade"])
    before = run_with(nodes)
    gone = nodes.pop("bank 4").bank.releases[before.name]
    after = next_period(nodes, banks=plan_of(nodes["bank 1"]).banks[:3])
    old, new = (release.columns["trade"].table().set_index("name")["weight"] for release in (before, after))
    own = pd.Series(gone.terms["trade"][:, 0], old.index)
    error = ((old - new - own) / own).dropna().abs()
    assert len(error) > 30
    assert np.median(error) > 0.5
    assert latest(nodes["bank 1"].bank.disclosures).spent == 6
