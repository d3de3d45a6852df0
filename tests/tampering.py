"""The real rounds between real nodes, with a hook between the server and one bank."""

from datetime import date

from fedenc.client.node.session import Node
from fedenc.common.protocol.plan import Settings
from fedenc.server.rounds import run_rounds
from fedenc.simulations.bank import build_banks
from fedenc.simulations.federation import check_banks

PERIOD = date(2024, 5, 1)


def nodes_for(banks, seed=0, **settings):
    settings = Settings.of({"columns": ["trade", "town"], **settings})
    built = build_banks(check_banks(banks, "default", settings), settings, seed)
    return {name: Node(bank) for name, bank in built.items()}


def plan_of(node):
    return node.bank.approved[-1]


def honest(node, request):
    return node.answer(request)


def run_with(nodes, hook=honest, period=PERIOD, commit=lambda release: None):
    """`hook(node, request)` stands in for the first bank's answer."""
    first = next(iter(nodes.values()))

    def ask(request, reply):
        return {bank: (hook if node is first else honest)(node, request) for bank, node in nodes.items()}

    return run_rounds(ask, plan_of(first), period, commit)


def changed(record, **fields):
    return record.model_copy(update=fields)
