import os

import numpy as np
import pytest
from tampering import PERIOD, changed, nodes_for, plan_of, run_with

from fedenc.client.node.app import client_app
from fedenc.common.errors import FederationError
from fedenc.common.protocol.handshake import Identity
from fedenc.server.app import server_app
from fedenc.simulations.grid import InProcessGrid


def test_the_released_sums_are_the_sums_of_the_banks_own_terms(run):
    for name, column in run.release.columns.items():
        total = sum(received.terms[name] for received in run.received.values())
        assert total.any()
        np.testing.assert_array_equal(np.column_stack([column.weight, column.weighted]), total)


@pytest.mark.parametrize(
    ("round_name", "damage", "message"),
    [
        ("keys", lambda reply: changed(reply, signature=bytes(64)), "bank 'bank 1'.*not signed"),
        ("vocabulary", lambda reply: changed(reply, tokens=[t + t for t in reply.tokens]), "bank 'bank 1'.*malformed"),
        ("census", lambda reply: changed(reply, rows=reply.rows[:-2]), "bank 'bank 1'.*malformed"),
        ("census", lambda reply: changed(reply, totals=os.urandom(16)), "did not cancel"),
        ("intervals", lambda reply: changed(reply, votes=os.urandom(len(reply.votes))), "did not cancel"),
        ("weights", lambda reply: changed(reply, terms=os.urandom(len(reply.terms))), "did not cancel"),
        ("weights", lambda reply: changed(reply, public_names=["x"]), "bank 'bank 1'.*malformed"),
    ],
)
def test_a_damaged_reply_ends_the_run_without_a_release(banks, round_name, damage, message):
    def hook(node, request):
        reply = node.answer(request)
        return damage(reply) if request.round == round_name else reply

    committed = []
    with pytest.raises(FederationError, match=message):
        run_with(nodes_for(banks), hook, commit=committed.append)
    assert not committed


def serve(nodes, plan):
    committed = []
    InProcessGrid({bank: client_app(node) for bank, node in nodes.items()}).serve(
        server_app(plan, PERIOD, committed.append)
    )
    return committed


def test_there_is_no_quorum(banks):
    nodes = nodes_for(banks)
    plan = plan_of(nodes.pop("bank 4"))
    with pytest.raises(FederationError, match="'bank 4' is not connected"):
        serve(nodes, plan)


def test_a_refusal_reaches_the_operator_with_the_bank_and_the_cause(banks):
    nodes = nodes_for(banks)
    with pytest.raises(FederationError, match="'bank 1' refused the keys round: the plan is not the one"):
        serve(nodes, changed(plan_of(nodes["bank 1"]), epsilon=20.0))


def test_a_node_with_other_keys_cannot_pose_as_a_bank(banks):
    nodes = nodes_for(banks)
    nodes["bank 2"].bank.keys = Identity("bank 2")
    with pytest.raises(FederationError, match=r"bank 'bank 2'.*not signed"):
        serve(nodes, plan_of(nodes["bank 1"]))
