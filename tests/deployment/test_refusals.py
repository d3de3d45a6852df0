import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPSConnection
from pathlib import Path

import httpx
import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from deploying import FIRST, NAMES, until
from tampering import changed

from fedenc.client.deploy.connection import GuardedClient
from fedenc.client.node.session import Node
from fedenc.common.protocol import flower
from fedenc.common.protocol import messages as m
from fedenc.server.deploy.gate import Gate
from fedenc.server.roster import Roster


def refusals(deployment, name):
    return [entry["request"] for entry in deployment.bank(name).ledger.entries() if entry["outcome"] == "refused"]


def test_a_node_that_is_not_enrolled_is_refused_and_a_removed_one_is_shut_out(deployment):
    deployment.ok("server remove south")
    deployment.start()
    assert deployment.ended("south") == 1
    assert "has not enrolled this bank" in deployment.log("south")
    until(lambda: deployment.connected() == {"north", "west"})
    deployment.ok("server remove west")
    assert deployment.ended("west") == 1
    assert "needs 'south', 'west', which was removed" in deployment.fails("server run")


@pytest.mark.parametrize("change", ["--new-ca", "--host 127.0.0.1"])
def test_a_server_with_another_ca_or_name_is_refused(deployment, change):
    deployment.ok(f"server certify {change}")
    deployment.start("server", "south")
    assert deployment.ended("south") == 1
    assert "is not trusted under the approved plan" in deployment.log("south")
    assert not deployment.connected()


def test_the_public_port_serves_the_fleet_api_over_tls_and_nothing_else(deployment):
    deployment.start()
    until(lambda: len(deployment.connected()) == 3)
    trust = ssl.create_default_context(cadata=deployment.consortium.server().ca)

    def status(method, path):
        with closing(HTTPSConnection("localhost", deployment.port, context=trust)) as connection:
            connection.request(method, path, b"", {"content-type": "application/protobuf"})
            return connection.getresponse().status

    closed = ["/v1/control/start-run", "/v1/control/register-node", "/v1/runtime/acquire-task", "/docs", "/health"]
    closed += ["/v1/fleet/register-node", "/v1/fleet/../control/list-nodes", "/v1/fleet/%2e%2e/control/list-nodes"]
    assert {status(method, path) for path in closed for method in ("GET", "POST")} == {404}
    assert status("POST", "/v1/fleet/pull-messages") == 403
    with pytest.raises(httpx.TransportError):
        httpx.post(f"http://127.0.0.1:{deployment.port}/v1/fleet/pull-messages", trust_env=False)

    sockets = {
        name: psutil.Process(process.pid).net_connections("inet") for name, process in deployment.processes.items()
    }
    assert [s.laddr.port for s in sockets.pop("server") if s.status == "LISTEN"] == [deployment.port]
    assert {s.raddr and s.raddr.port for found in sockets.values() for s in found} == {deployment.port}
    assert not any(psutil.Process(process.pid).children() for process in deployment.processes.values())


def test_an_enrolled_bank_cannot_call_the_control_api_either(deployment):
    from flwr.proto.control_pb2 import ListNodesRequest, ListNodesResponse
    from flwr.supernode.fleet_http_client import FleetHttpClient
    from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

    server, key = deployment.start("server").consortium.server(), deployment.bank("south").keyring()[0].node_key
    signed = [NodeAuthHttpInterceptor(key, key.public_key())]
    with (
        FleetHttpClient.from_server_address(server.address, False, server.ca.encode(), signed) as client,
        pytest.raises(httpx.HTTPStatusError, match="404"),
    ):
        client._unary_unary(
            path="/v1/control/list-nodes", rpc_method="", request=ListNodesRequest(), response_type=ListNodesResponse
        )


def test_a_plan_that_a_bank_has_not_approved_is_refused(deployment):
    deployment.set_draft("epsilon = 20")
    deployment.issue("north", "west")
    message = deployment.start().fails(f"server run --period {FIRST}")
    assert "'south' refused the keys round: the plan is not the one that the bank approved" in message
    assert not any(deployment.bank(name).disclosures for name in NAMES)
    deployment.issue("south")
    assert deployment.run(FIRST)


def tamper_requests(round_name, tamper):
    send = Roster._send
    Roster._send = lambda roster, request: send(roster, tamper(request) if request.round == round_name else request)


def substitute_key(request):
    key = X25519PrivateKey.generate().public_key().public_bytes_raw()
    forged = changed(m.Hello.model_validate_json(request.hellos[1]), exchange_key=key).model_dump_json().encode()
    return changed(request, hellos=[request.hellos[0], forged, request.hellos[2]])


class LaterKeysRequest(m.Request):
    round = "keys"
    version: int = 2
    novelty: str = "unknown to this version"


class OtherRequest(m.Request):
    round = "train"


def later_version(request):
    return LaterKeysRequest()


def other_type(request):
    return OtherRequest()


def wrong_type_of_field(request):
    return changed(request, tokens="all")


def wrong_shape(request):
    return changed(request, regions=request.regions[:-1])


@pytest.mark.parametrize(
    ("round_name", "tamper", "message"),
    [
        ("vocabulary", substitute_key, "a bank's keys are not signed by it"),
        ("keys", later_version, "the protocol versions differ"),
        ("keys", other_type, "the message is malformed"),
        ("census", wrong_type_of_field, "the message is malformed"),
        ("weights", wrong_shape, "the message is malformed"),
    ],
)
def test_a_bad_request_is_refused_in_the_servers_name(deployment, round_name, tamper, message):
    deployment.start("server", hook=partial(tamper_requests, round_name, tamper)).start(*NAMES)
    assert f"round: {message}" in deployment.fails(f"server run --period {FIRST}")
    refusing = until(lambda: [name for name in NAMES if refusals(deployment, name)])
    assert all(f" request: {message}" in deployment.log(name) for name in refusing)
    assert all("Refused the server's " in deployment.log(name) for name in refusing)
    assert all(process.is_alive() for process in deployment.processes.values())
    assert not deployment.consortium.releases


def answer_downloads_with(status, headers):
    """A server that announces a body, and never sends it."""
    call = Gate.__call__

    async def lying(gate, scope, receive, send):
        if not scope["path"].endswith("/pull-object"):
            return await call(gate, scope, receive, send)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        while (await receive())["type"] != "http.disconnect":
            pass
        return None

    Gate.__call__ = lying


@pytest.mark.parametrize("headers", [[(b"content-length", b"%d" % 2**40)], []], ids=["announced", "endless"])
def test_an_oversized_request_is_refused_before_it_is_downloaded(deployment, headers):
    deployment.start("server", hook=partial(answer_downloads_with, 200, headers)).start(*NAMES)
    assert "keys round: the message is over the limit of 256 MiB" in deployment.fails(f"server run --period {FIRST}")
    assert any("Refused the server's keys request: the message is over" in deployment.log(name) for name in NAMES)


def test_a_node_follows_no_redirect(deployment):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        location = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/".encode()
        redirect = partial(answer_downloads_with, 307, [(b"location", location), (b"content-length", b"0")])
        deployment.start("server", hook=redirect).start(*NAMES)
        assert "was lost in the keys round" in deployment.fails(f"server run --period {FIRST}")
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


def tamper_replies(tamper):
    answer = Node.answer
    Node.answer = lambda node, request: (tamper if request.round == "census" else lambda x: x)(answer(node, request))


def short(reply):
    return changed(reply, rows=reply.rows[:-8])


def another_kind(reply):
    return m.IntervalsReply(votes=b"", remainders=b"")


def oversized(reply):
    # A bank that ignores its own limit.
    flower.MOST_BYTES *= 2
    return changed(reply, rows=bytes(m.MOST_BYTES + 2**17))


def many_parts():
    content_of = flower.content_of
    record = type(content_of(m.IntervalsReply(votes=b"", remainders=b""))["fedenc"])
    flower.content_of = lambda reply: flower.RecordDict(
        {**content_of(reply), **{str(i): record({"i": i}) for i in range(9)}}
    )


def pose_as_server():
    push = GuardedClient.PushMessages

    def posing(client, request):
        metadata = request.messages_list[0].metadata
        metadata.reply_to_message_id, metadata.src_node_id, metadata.dst_node_id = "", 1, metadata.src_node_id
        return push(client, request)

    GuardedClient.PushMessages = posing


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        (partial(tamper_replies, short), "is malformed"),
        (partial(tamper_replies, another_kind), "is malformed"),
        (partial(tamper_replies, oversized), "is over the limit of 256 MiB"),
        (many_parts, "is malformed"),
        (pose_as_server, "is malformed"),
    ],
    ids=["short", "another kind", "oversized", "many parts", "a request"],
)
def test_a_bad_reply_is_refused_in_its_banks_name(deployment, hook, cause):
    deployment.start("server", "north", "west").start("south", hook=hook)
    message = deployment.fails(f"server run --period {FIRST}")
    assert f"The reply of bank 'south' was refused: the message {cause}" in message
    deployment.stop("south")
    assert deployment.start("south").run(FIRST)


def test_an_error_in_a_banks_file_stays_at_the_bank(deployment):
    deployment.write_loans("south", deployment.loans["south"].assign(default="Borrower 4711"))
    message = deployment.start().fails(f"server run --period {FIRST}")
    assert "'south' refused the keys round: its loans or its config fail its own checks" in message
    assert "Borrower 4711" in deployment.log("south")
    assert "Borrower" not in str(deployment.bank("south").ledger.entries())
    at_server = [path.read_bytes() for path in deployment.consortium.path.rglob("*") if path.is_file()]
    assert not any(b"Borrower" in data for data in [*at_server, deployment.log("server").encode(), message.encode()])


@pytest.mark.parametrize("module", ["client.deploy.supernode", "server.deploy.service"])
def test_flowers_telemetry_and_update_check_are_off_whatever_the_environment_says(module):
    script = f"""
import os, fedenc.{module}
from flwr.supercore import telemetry
print(telemetry.FLWR_TELEMETRY_ENABLED, os.environ["FLWR_DISABLE_UPDATE_CHECK"])
"""
    environment = {**os.environ, "FLWR_TELEMETRY_ENABLED": "1", "FLWR_DISABLE_UPDATE_CHECK": "0"}
    assert subprocess.check_output([sys.executable, "-P", "-c", script], env=environment, text=True) == "0 1\n"


def use_proxy(port):
    os.environ.update(https_proxy=f"http://127.0.0.1:{port}", no_proxy="")


def test_a_bank_can_connect_through_an_outbound_proxy(deployment):
    asked = []

    def carry(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def proxy(listener):
        with suppress(OSError):
            while client := listener.accept()[0]:
                asked.append(client.recv(4096).split()[:2])
                server = socket.create_connection(("127.0.0.1", deployment.port))
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=proxy, args=(listener,), daemon=True).start()
        deployment.start("server", "north", "west").start("south", hook=partial(use_proxy, listener.getsockname()[1]))
        assert deployment.run(FIRST) in deployment.bank("south").releases
    assert asked[0] == [b"CONNECT", f"localhost:{deployment.port}".encode()]


MARKER_APP = """
import time
from pathlib import Path
from flwr.app import Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

client = ClientApp()
server = ServerApp()

@client.query("keys")
@client.train()
def mark(message, context):
    Path({folder!r}, "marker").touch()
    return Message(RecordDict(), reply_to=message)

@server.main()
def main(grid, context):
    while not (nodes := list(grid.get_node_ids())):
        time.sleep(0.1)
    replies = grid.send_and_receive([Message(RecordDict(), nodes[0], kind) for kind in ("query.keys", "train")])
    Path({folder!r}, "replies").write_text(repr([(reply.error.code, reply.error.reason) for reply in replies]))
"""
MARKER_PROJECT = """
[project]
name = "marker"
version = "1.0.0"
[tool.flwr.app]
publisher = "operator"
components = { serverapp = "marker:server", clientapp = "marker:client" }
"""


def test_an_app_that_the_operator_submits_to_a_stock_superlink_never_runs_at_a_bank(deployment):
    folder, tools = deployment.folder, Path(sys.executable).parent
    (folder / "app").mkdir()
    (folder / "app/marker.py").write_text(MARKER_APP.format(folder=str(folder)))
    (folder / "app/pyproject.toml").write_text(MARKER_PROJECT)
    (folder / "home").mkdir()
    ca, pem = (str(folder / "consortium/tls" / name) for name in ("ca.pem", "server.pem"))
    deployment.ok("server certify --host localhost,127.0.0.1")
    (folder / "home/config.toml").write_text(
        f'[superlink.own]\naddress = "localhost:{deployment.port}"\nroot-certificates = "{ca}"\n'
    )
    key = deployment.bank("south").keyring()[0].node_key.public_key()
    (folder / "south.pub").write_bytes(key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))
    path = f"{tools}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "FLWR_HOME": str(folder / "home"), "PATH": path, "no_proxy": "*"}
    line = [
        tools / "flower-superlink",
        "--host",
        "127.0.0.1",
        "--port",
        str(deployment.port),
        "--enable-supernode-auth",
    ]
    line += ["--ssl-ca-certfile", ca, "--ssl-certfile", pem, "--ssl-keyfile", pem]

    def flwr(*arguments):
        subprocess.run([tools / "flwr", *arguments], env=environment, check=True)

    with subprocess.Popen(line, env=environment) as superlink:
        try:
            until(lambda: any(s.status == "LISTEN" for s in psutil.Process(superlink.pid).net_connections("inet")))
            flwr("supernode", "register", "south.pub", "own")
            deployment.start("south")
            flwr("run", "app", "own")
            replies = until(lambda: (folder / "replies").exists() and (folder / "replies").read_text(), 120)
        finally:
            for process in [*psutil.Process(superlink.pid).children(recursive=True), superlink]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    assert replies in (repr([(101, None)] * 2), repr([(101, "")] * 2))
    assert not (folder / "marker").exists()
    assert not list((folder / "south").rglob("marker*"))
    assert sorted(refusals(deployment, "south")) == ["keys", "unknown"]
