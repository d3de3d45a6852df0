"""The Flower ClientApp: it hands each request to the bank's node, records the answer, and lets no error text out."""

import logging

from fedenc.client.node.bank import Exchange
from fedenc.client.node.session import Node
from fedenc.common.errors import InputError, StorageError
from fedenc.common.protocol import flower
from fedenc.common.protocol.messages import REQUESTS, Reason, Record, Refusal

_log = logging.getLogger("fedenc.node")


def client_app(node: Node) -> flower.ClientApp:
    app = flower.ClientApp()

    def answer(message: flower.Message, context: flower.Context) -> flower.Message:
        round_name = message.metadata.message_type.removeprefix("query.")
        request = None
        try:
            request = flower.record_in(message, REQUESTS[round_name])
            reply = node.answer(request)
            content = flower.content_of(reply)
            node.bank.record(Exchange(round_name, node.period, request, reply))
            return flower.Message(content, reply_to=message)
        except Refusal as refusal:
            reason, cause = refusal.reason, refusal.cause
        except InputError as error:
            reason, cause = Reason.DATA, str(error)
        except StorageError as error:
            reason, cause = Reason.STORAGE, str(error)
        except Exception as error:
            _log.exception("The node failed in the %s round.", round_name)
            reason, cause = Reason.FAILED, repr(error)
        return refuse(node, message, reason, cause, request)

    for round_name in REQUESTS:
        app.query(round_name)(answer)
    return app


def refuse(
    node: Node, message: flower.Message, reason: Reason, cause: str = "", request: Record | None = None
) -> flower.Message:
    """Reply with the code alone. The `cause` can quote a loan, and Flower would store it at the server."""
    round_name = message.metadata.message_type.removeprefix("query.")
    round_name = round_name if round_name in REQUESTS else "unknown"
    _log.warning("Refused the server's %s request: %s", round_name, cause or f"{reason.text}.")
    try:
        node.bank.record(Exchange(round_name, node.period if request else None, request, reason, cause))
    except StorageError as error:
        _log.error("The refusal is not in the ledger: %s", error)
    return flower.Message(flower.Error(reason.value), reply_to=message)
