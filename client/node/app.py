"""The Flower ClientApp: it hands each request to the bank's node, and lets no error text out."""

import logging

from fedenc.client.node.session import Node
from fedenc.common.protocol import flower
from fedenc.common.protocol.messages import REQUESTS, Reason, Refusal

_log = logging.getLogger("fedenc.node")


def client_app(node: Node) -> flower.ClientApp:
    app = flower.ClientApp()

    def answer(message: flower.Message, context: flower.Context) -> flower.Message:
        round_name = message.metadata.message_type.removeprefix("query.")
        try:
            reply = node.answer(flower.record_in(message, REQUESTS[round_name]))
            return flower.Message(flower.content_of(reply), reply_to=message)
        except Refusal as refusal:
            _log.warning("Bank %r refused the %s round: %s.", node.identity.name, round_name, refusal)
            reason = refusal.reason
        except Exception:
            # An exception's text can quote a loan, and Flower would store it at the server.
            _log.exception("Bank %r failed in the %s round.", node.identity.name, round_name)
            reason = Reason.FAILED
        return flower.Message(flower.Error(reason.value), reply_to=message)

    for round_name in REQUESTS:
        app.query(round_name)(answer)
    return app
