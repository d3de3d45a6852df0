"""What the server can read in everything that it received."""

import hashlib
import itertools
import os

import numpy as np
import pytest
from scipy.stats import chisquare

from fedenc.common.protocol import flower
from fedenc.simulations import federate
from fedenc.simulations.plain import plain_message

MASKED = {"rows": np.int64, "votes": np.uint8, "terms": np.int64}


def fields(run, bank):
    messages = (flower.deserialise(item.payload) for item in run.transcript if item.bank == bank)
    return {name: value for message in messages for name, value in message.content["fedenc"].items()}


def lattice_search(messages, base):
    """Every count and sum that puts a value and both its limits on `(k + a * base) / (count + a)`."""
    counts = np.arange(1, 5001)
    pseudo_rows = np.maximum(5, 0.1 * counts)
    found = set()
    for message in messages:
        sums = np.outer(message, counts + pseudo_rows) - pseudo_rows * base
        for i in np.flatnonzero(((abs(sums - sums.round()) < 1e-6) & (sums > -0.5)).all(axis=0)):
            found.add((counts[i], round(sums[0, i])))
    return found


def like_messages(data):
    """Each run of three floats, at any alignment, that could be a value and its limits."""
    for dtype in map(np.dtype, ["<f8", ">f8", "<f4", ">f4"]):
        for offset in range(dtype.itemsize):
            numbers = np.frombuffer(data, dtype, (len(data) - offset) // dtype.itemsize, offset)
            triples = np.lib.stride_tricks.sliding_window_view(numbers, 3)
            with np.errstate(invalid="ignore"):
                yield from triples[((triples > 1e-6) & (triples < 1)).all(axis=1)].astype(float)


def test_a_bank_sends_these_fields_and_no_others(run):
    sent = fields(run, "bank 1")
    assert sent.keys() == {"hello", "signature", "tokens", "totals", "public_names", "release", "remainders", *MASKED}
    assert sent["public_names"] == []


def test_no_category_name_appears_even_hashed(run, banks):
    transcript = b"".join(item.payload for item in run.transcript) + run.release.to_bytes()
    for name in {name for loans in banks.values() for name in [*loans["trade"], *loans["town"]]}:
        hashed = [hashlib.new(kind, name.encode()).digest()[:8] for kind in ("md5", "sha1", "sha256")]
        assert not any(form in transcript for form in [name.encode(), name.encode("utf-16-le"), *hashed])


def test_a_public_column_shows_its_released_names_and_nothing_else(banks):
    run = federate(banks, target="default", columns=["trade", "town"], public=["town"], seed=0)
    sent = {name for bank in banks for name in fields(run, bank)["public_names"]}
    assert sent == set(run.release.columns["town"].name.to_pylist())
    assert sent < {name for loans in banks.values() for name in loans["town"]}
    assert run.release.columns["trade"].name is None


def test_no_banks_own_figures_appear(run):
    for bank, book in run.books.items():
        sent = fields(run, bank)
        assert abs(np.frombuffer(sent["terms"] + sent["totals"], np.int64)).min() > 2**24
        tallies = [cells.tally for cells in (book.whole, *book.columns.values())]
        figures = {x for t in tallies for x in [*t.count, *t.total, *(t.total / t.count)] if x}
        payloads = b"".join(item.payload for item in run.transcript if item.bank == bank and item.round != "keys")
        forms = [np.float64(x).tobytes() for x in figures] + [np.int64(x).tobytes() for x in figures if x >= 1]
        assert not any(form in payloads for form in forms)


@pytest.mark.parametrize("field", MASKED)
def test_masked_vectors_look_random_alone_in_part_sums_and_across_runs(run, banks, field):
    again = federate(banks, target="default", columns=["trade", "town"], seed=0)
    vectors = [np.frombuffer(fields(run, bank)[field], MASKED[field]) for bank in banks]
    views = [sum(part[1:], part[0]) for size in (1, 2, 3) for part in itertools.combinations(vectors, size)]
    views.append(vectors[0] - np.frombuffer(fields(again, "bank 1")[field], MASKED[field]))
    for view in views:
        assert chisquare(np.bincount(view.view(np.uint8) >> 4, minlength=16)).pvalue > 1e-9


def test_the_lattice_search_reads_the_plain_protocol_and_not_the_transcript(run):
    for bank, book in run.books.items():
        own, base = book.columns["trade"].tally, book.base
        truth = set(zip(own.count, own.total, strict=True))
        plain = plain_message(own, base).T
        assert truth <= lattice_search(like_messages(os.urandom(3) + plain.tobytes()), base)

        payloads = b"".join(item.payload for item in run.transcript if item.bank == bank)
        assert not truth & lattice_search(like_messages(payloads), base)
        # Nor from its terms read as the protocol reads their sum: masked, or even with the masks off.
        for terms in (np.frombuffer(fields(run, bank)["terms"], np.int64), run.received[bank].terms["trade"]):
            weight, weighted = terms.reshape(-1, 2)[terms.reshape(-1, 2)[:, 0] > 0].T / 16
            effects = weighted / weight + np.outer([0, -1.96, 1.96], np.sqrt(1.08 / weight))
            assert not truth & lattice_search((base + base * (1 - base) * effects).T, base)
