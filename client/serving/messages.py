"""The messages and calls of `scoring.proto`, from its compiled description."""

from importlib.resources import files
from types import SimpleNamespace
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A description, unlike generated code, works with every version of protobuf. `make proto` compiles it.
_compiled = descriptor_pb2.FileDescriptorSet.FromString((files(__package__) / "scoring.binpb").read_bytes())
_file = descriptor_pool.DescriptorPool().AddSerializedFile(_compiled.file[0].SerializeToString())

SERVICE = _file.services_by_name["Scoring"]
MESSAGES: Any = SimpleNamespace(
    **{name: message_factory.GetMessageClass(message) for name, message in _file.message_types_by_name.items()}
)


class ScoringClient:
    """For Python, with no code to generate: `ScoringClient(channel).Encode(values={"naics": "722110"})`."""

    def __init__(self, channel: grpc.Channel, timeout: float | None = None) -> None:
        self._channel, self._timeout = channel, timeout

    def __getattr__(self, name: str) -> Any:
        if name not in SERVICE.methods_by_name:
            raise AttributeError(name)
        method = SERVICE.methods_by_name[name]
        request, reply = (getattr(MESSAGES, kind.name) for kind in (method.input_type, method.output_type))
        kind = self._channel.unary_stream if method.server_streaming else self._channel.unary_unary
        call: Any = kind(f"/{SERVICE.full_name}/{name}", request.SerializeToString, reply.FromString)
        timeout = None if method.server_streaming else self._timeout
        setattr(self, name, lambda **fields: call(request(**fields), timeout=timeout))
        return getattr(self, name)
