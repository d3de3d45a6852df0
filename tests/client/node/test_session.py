from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from tampering import PERIOD, changed, nodes_for, plan_of, run_with

from fedenc.client.node.app import client_app
from fedenc.client.node.session import Node
from fedenc.common.errors import FederationError
from fedenc.common.protocol import messages as m
from fedenc.common.protocol.messages import Reason, Refusal
from fedenc.common.protocol.release import Release
from fedenc.server.app import server_app
from fedenc.simulations.grid import InProcessGrid

DISCLOSING = [kind.round for kind in m.ROUNDS[:-1]]


def refusal(nodes, round_name, tamper):
    """Why the first bank refuses when `tamper(node, request)` replaces its request in one round."""

    def hook(node, request):
        return node.answer(tamper(node, request) if request.round == round_name else request)

    with pytest.raises(Refusal) as caught:
        run_with(nodes, hook)
    return caught.value.reason


def with_first_column(data, **fields):
    release = Release.from_bytes(data)
    return replace(
        release, columns={**release.columns, "trade": replace(release.columns["trade"], **fields)}
    ).to_bytes()


def recorded(nodes):
    requests = {}
    run_with(nodes, lambda node, request: node.answer(requests.setdefault(request.round, request)))
    return requests


@pytest.mark.parametrize("round_name", DISCLOSING)
def test_a_request_is_answered_once(banks, round_name):
    def twice(node, request):
        node.answer(request)
        return request

    assert refusal(nodes_for(banks), round_name, twice) == Reason.ORDER


@pytest.mark.parametrize("round_name", DISCLOSING)
def test_a_request_from_an_earlier_run_is_refused(banks, round_name):
    nodes = nodes_for(banks)
    earlier = recorded(nodes)
    expected = Reason.SIGNATURE if round_name == "vocabulary" else Reason.ORDER
    assert refusal(nodes, round_name, lambda node, request: earlier[round_name]) == expected


@pytest.mark.parametrize(
    ("round_name", "instead"),
    [
        ("census", lambda request: m.IntervalsRequest(session=request.session, tokens=request.tokens)),
        ("intervals", lambda request: m.CensusRequest(session=request.session, tokens=request.tokens)),
        ("intervals", lambda request: m.WeightsRequest(session=request.session, regions=b"", remainders=b"")),
        ("weights", lambda request: m.CensusRequest(session=request.session, tokens=[])),
    ],
)
def test_a_request_out_of_order_is_refused(banks, round_name, instead):
    assert refusal(nodes_for(banks), round_name, lambda node, request: instead(request)) == Reason.ORDER


def test_a_refusal_ends_the_run(banks):
    def bad_then_good(node, request):
        with pytest.raises(Refusal):
            node.answer(changed(request, tokens=[]))
        return request

    assert refusal(nodes_for(banks), "census", bad_then_good) == Reason.ORDER


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda plan: {"plan": changed(plan, epsilon=20.0).digest}, Reason.PLAN),
        (lambda plan: {"plan": changed(plan, banks=plan.banks[:3]).digest}, Reason.PLAN),
        (lambda plan: {"version": 2}, Reason.VERSION),
        (lambda plan: {"period": "2024-05-02"}, Reason.PERIOD),
        (lambda plan: {"period": "1999-12-01"}, Reason.PERIOD),
        (lambda plan: {"period": "2999-01-01"}, Reason.PERIOD),
        (lambda plan: {"period": "May"}, Reason.MALFORMED),
    ],
)
def test_a_run_outside_the_approved_plan_is_refused(banks, change, reason):
    assert refusal(nodes_for(banks), "keys", lambda node, request: changed(request, **change(plan_of(node)))) == reason


def test_a_peer_key_that_the_peer_did_not_sign_is_refused(banks):
    def substitute(node, request):
        key = X25519PrivateKey.generate().public_key().public_bytes_raw()
        forged = changed(m.Hello.model_validate_json(request.hellos[1]), exchange_key=key).model_dump_json().encode()
        return changed(request, hellos=[request.hellos[0], forged, *request.hellos[2:]])

    assert refusal(nodes_for(banks), "vocabulary", substitute) == Reason.SIGNATURE


@pytest.mark.parametrize(
    ("seats", "reason"), [([0], Reason.ROSTER), ([0, 1, 2], Reason.ROSTER), ([0, 1, 1, 1], Reason.SIGNATURE)]
)
def test_anything_less_than_the_whole_roster_is_refused(banks, seats, reason):
    def shrink(node, request):
        return changed(
            request, hellos=[request.hellos[i] for i in seats], signatures=[request.signatures[i] for i in seats]
        )

    assert refusal(nodes_for(banks), "vocabulary", shrink) == reason


def test_a_token_that_was_not_in_the_census_is_refused(banks):
    def slip_in(node, request):
        return changed(request, tokens=[bytes(8) + tokens for tokens in request.tokens])

    assert refusal(nodes_for(banks), "intervals", slip_in) == Reason.MALFORMED


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: replace(Release.from_bytes(data), plan=bytes(32)).to_bytes(),
        lambda data: replace(Release.from_bytes(data), base_rate=float("nan")).to_bytes(),
        lambda data: with_first_column(data, weight=np.zeros(1, np.int64)),
        lambda data: with_first_column(data, token=np.zeros((2, 2))),
        lambda data: replace(Release.from_bytes(data), columns={}).to_bytes(),
    ],
)
def test_a_release_that_is_not_this_runs_is_not_stored(banks, damage):
    nodes = nodes_for(banks)
    assert refusal(nodes, "publish", lambda node, r: changed(r, release=damage(r.release))) == Reason.MALFORMED
    assert not nodes["bank 1"].bank.releases


@pytest.mark.parametrize("change", [{"period": date(2024, 6, 1)}, {"session": bytes(32)}])
def test_a_release_of_a_run_that_the_bank_was_not_in_is_refused(banks, change):
    def swap(node, request):
        return changed(request, release=replace(Release.from_bytes(request.release), **change).to_bytes())

    assert refusal(nodes_for(banks), "publish", swap) == Reason.STRANGE


def test_a_release_can_be_published_again_and_to_a_node_that_restarted(banks):
    nodes = nodes_for(banks)

    def restarted(node, request):
        if request.round != "publish":
            return node.answer(request)
        first = Node(node.bank).answer(request)
        assert Node(node.bank).answer(request) == first
        return first

    release = run_with(nodes, restarted)
    assert (list(nodes["bank 1"].bank.releases), nodes["bank 1"].bank.contributions) == ([release.name], {})


def test_a_period_is_answered_under_the_version_in_force_and_under_one_only(banks):
    nodes = nodes_for(banks)
    first = plan_of(nodes["bank 1"])
    run_with(nodes)
    for node in nodes.values():
        node.bank.approved.append(changed(first, version=2, min_rows=20, starts=PERIOD, ends=date(2024, 6, 30)))
    assert refusal(nodes, "keys", lambda node, request: request) == Reason.ANSWERED
    assert refusal(nodes, "keys", lambda node, request: changed(request, plan=first.digest)) == Reason.PERIOD
    assert refusal(nodes, "keys", lambda node, request: changed(request, period="2024-07-01")) == Reason.PERIOD
    assert run_with(nodes, period=date(2024, 6, 1)).plan == plan_of(nodes["bank 1"]).digest


def test_a_retry_discloses_nothing_new_even_if_the_loans_changed(banks):
    nodes = nodes_for(banks)
    first = run_with(nodes)
    nodes["bank 1"].bank.books = nodes_for({bank: loans[:1000] for bank, loans in banks.items()})["bank 1"].bank.books
    second = run_with(nodes)
    for before, after in zip(first.columns.values(), second.columns.values(), strict=True):
        assert not np.intersect1d(before.token, after.token).size
        assert sorted(zip(before.weight, before.weighted, strict=True)) == sorted(
            zip(after.weight, after.weighted, strict=True)
        )


def test_an_errors_text_stays_at_the_bank(banks, caplog):
    class Unreadable:
        def __getattr__(self, name):
            raise ValueError("cannot parse loan 4711")

    nodes = nodes_for(banks)
    nodes["bank 2"].bank.books = lambda period: Unreadable()
    grid = InProcessGrid({bank: client_app(node) for bank, node in nodes.items()})
    with pytest.raises(FederationError, match="'bank 2' refused the keys round: it failed locally"):
        grid.serve(server_app(plan_of(nodes["bank 1"]), PERIOD, print))
    assert "loan 4711" in caplog.text
    assert not any(b"loan 4711" in item.payload for item in grid.transcript)
