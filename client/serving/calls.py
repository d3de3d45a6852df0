"""What the gRPC service answers."""

import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

import grpc
import pyarrow as pa

from fedenc.client.releases.in_service import NotInService
from fedenc.client.serving.following import Follower, Served
from fedenc.client.serving.messages import MESSAGES, SERVICE
from fedenc.common.errors import FedencError, InputError
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.tables.categories import TEXT
from fedenc.common.tables.frames import Frame

MOST_ROWS, MOST_WATCHERS = 100_000, 64
_log = logging.getLogger("fedenc.serving")


def handler(follower: Follower) -> grpc.GenericRpcHandler:
    watchers = threading.Semaphore(MOST_WATCHERS)

    def unary(answer: Callable[[Served, Any], Any], kind: Any) -> Any:
        def call(request: Any, context: grpc.ServicerContext) -> bytes:
            try:
                served = follower.table(request.release, request.routing_key)
                reply = answer(served, request)
            except NotInService as error:
                context.abort(grpc.StatusCode.NOT_FOUND if request.release else grpc.StatusCode.UNAVAILABLE, str(error))
            except InputError as error:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:2000])
            except FedencError as error:
                _log.error("%s", error)
                context.abort(grpc.StatusCode.DATA_LOSS, "The release cannot be read. The service's log says why.")
            reply.release, reply.withdrawn = served.lookup.release, served.lookup.release in follower.withdrawn
            return bytes(reply.SerializeToString())

        return grpc.unary_unary_rpc_method_handler(call, kind.FromString)

    def watch(request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        # Each takes a thread, and some must stay free for applicants.
        if not watchers.acquire(blocking=False):
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"There are {MOST_WATCHERS} watchers already. Close one.")
        try:
            last = None
            while context.is_active():
                state, withdrawn = seen = (follower.state, follower.withdrawn)
                fields = {"release": state.live, "candidate": state.candidate, "share": state.share}
                notice = MESSAGES.Notice(**fields, withdrawn=state.live in withdrawn, frozen=state.frozen is not None)
                if notice != last:
                    yield (last := notice).SerializeToString()
                follower.wait_for_change(seen, 0.5)
        finally:
            watchers.release()

    calls = {
        "Encode": unary(_encode, MESSAGES.Applicant),
        "EncodeBatch": unary(_encode_batch, MESSAGES.Batch),
        "Explain": unary(_explain, MESSAGES.Applicant),
        "Watch": grpc.unary_stream_rpc_method_handler(watch),
    }
    return grpc.method_handlers_generic_handler(SERVICE.full_name, calls)


def _encode(served: Served, request: Any) -> Any:
    # A protobuf map would make up an empty value for a column that was not sent.
    found = served.lookup.encode(dict(request.values))
    return MESSAGES.Encodings(rates=found.rates, log_odds=found.log_odds, unseen=found.unseen)


def _encode_batch(served: Served, request: Any) -> Any:
    given: dict[str, Any] = served.lookup.given({name: texts.values for name, texts in request.columns.items()})
    if len(lengths := {len(values) for values in given.values()}) > 1:
        raise InputError(f"the columns have from {min(lengths):,} to {max(lengths):,} values. Give each one per row.")
    if max(lengths) > MOST_ROWS:
        raise InputError(f"the batch has {max(lengths):,} rows, and the limit is {MOST_ROWS:,}. Send it in parts.")
    rates = served.encoder.encode(Frame(pa.table({name: pa.array(texts[:], TEXT) for name, texts in given.items()})))
    reply = MESSAGES.BatchEncodings()
    for name, values in zip(served.lookup.columns, rates, strict=True):
        reply.columns[name].rates.extend(values.tolist())
        reply.columns[name].log_odds.extend(log_odds_ratio(values, served.lookup.base).tolist())
    return reply


def _explain(served: Served, request: Any) -> Any:
    row = pa.table({name: [value] for name, value in served.lookup.given(dict(request.values)).items()})
    (found,) = served.encoder.explain(row)
    json, text = ({name: form(one) for name, one in found.items()} for form in (lambda one: one.to_json(), str))
    return MESSAGES.Explanations(json=json, text=text)
