from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedenc.client.node.book import Loans, tally_book
from fedenc.client.node.noise import add_noise, geometric_noise
from fedenc.common.protocol.keystream import Keystream, digest
from fedenc.common.protocol.plan import Settings

SETTINGS = Settings.of({"columns": ["trade"]})


def noised(cells, earlier=None, seed="first", epsilon=2.0):
    rows = [(name, int(i < defaults)) for name, (count, defaults) in cells.items() for i in range(count)]
    book = tally_book(Loans.of(pd.DataFrame(rows, columns=["trade", "default"]), "default", SETTINGS), SETTINGS)
    return add_noise(book, epsilon, Keystream(digest(seed)), earlier)


def figures(book):
    cells = book.columns["trade"]
    rows = np.column_stack([cells.tally.count, cells.tally.total, cells.draws]).tolist()
    return dict(zip(cells.names.to_pylist(), rows, strict=True))


@pytest.mark.parametrize("epsilon", [0.5, 2.0])
def test_one_default_changes_the_odds_of_any_figure_by_epsilon(epsilon):
    noise = geometric_noise(1_000_000, epsilon, Keystream(bytes(32)))
    counts = np.array([(noise == k).sum() for k in range(-2, 3)])
    assert np.diff(np.log(counts)) == pytest.approx([epsilon, epsilon, -epsilon, -epsilon], abs=0.03)
    assert noise.var() == pytest.approx(noised({"cafe": (5, 1)}, epsilon=epsilon).variance, rel=0.01)


def test_defaults_are_noised_and_rows_are_not():
    cells = noised({str(i): (3, 1) for i in range(2000)}).columns["trade"].tally
    assert (cells.count == 3).all()
    assert (cells.total != 1).mean() == pytest.approx(1 - np.tanh(1), abs=0.03)


def test_changed_labels_never_refresh_a_cell():
    first = noised({"cafe": (50, 2), "vet": (30, 1)})
    second = noised({"cafe": (50, 40), "vet": (30, 0)}, first, "second")
    assert (figures(second), second.base) == (figures(first), first.base)


def with_ids(ids, earlier=None):
    loans = Loans.of(pd.DataFrame({"trade": "cafe", "default": np.array(ids) % 7 == 0}), "default", SETTINGS)
    book = tally_book(replace(loans, hashed_ids=pd.util.hash_array(np.array(ids))), SETTINGS)
    return add_noise(book, 2.0, Keystream(digest(str(ids))), earlier)


@given(st.integers(0, 10**6), st.integers(0, 9), st.integers(0, 9))
def test_fewer_than_ten_loans_entering_and_leaving_never_refresh_a_cell(start, left, entered):
    first = with_ids(list(range(start, start + 100)))
    second = with_ids(list(range(start + left, start + 100 + min(entered, 9 - left)))[::-1], first)
    assert (figures(second), second.cost) == (figures(first), 0)


def test_a_cell_that_turns_over_at_a_steady_size_is_refreshed():
    starts = range(0, 20_000, 100)
    costs = [with_ids(list(range(s + 100, s + 200)), with_ids(list(range(s, s + 100)))).cost for s in starts]
    assert np.mean(np.array(costs) == 4) > 0.95
    assert not any(with_ids(list(range(s + 10, s + 110)), with_ids(list(range(s, s + 100)))).cost for s in starts)


def test_naming_the_loan_id_later_refreshes_nothing_and_starts_the_count():
    first = noised({"cafe": (100, 10)})
    second = with_ids(list(range(100)), first)
    assert (second.cost, with_ids(list(range(100)), second).cost, with_ids(list(range(200, 300)), second).cost) == (
        0,
        0,
        4,
    )


def test_a_cell_is_refreshed_once_its_size_has_moved_by_half_but_from_ten_to_fifty():
    first = noised({"steady": (50, 2), "grown": (20, 1), "large": (900, 9), "closed": (10, 1), "dwindled": (4, 1)})
    second = noised(
        {"steady": (74, 9), "grown": (30, 1), "large": (950, 9), "opened": (10, 1), "starting": (9, 1)}, first, "second"
    )
    before, after = figures(first), figures(second)
    assert after.keys() == {"steady", "dwindled", "grown", "large", "opened"}
    assert (after["steady"], after["dwindled"]) == (before["steady"], before["dwindled"])
    assert (after["grown"][0], after["large"][0]) == (30, 950)
    assert after["grown"][2:] != before["grown"][2:]
