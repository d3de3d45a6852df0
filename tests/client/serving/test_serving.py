import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import pandas as pd
import pytest
import redis
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from dated import assert_recomputes
from deploying import until
from folders import listening, redis_server
from grpc_health.v1 import health_pb2, health_pb2_grpc

from fedenc.client import RedisReader, ScoringClient, load_encoder
from fedenc.client.releases.in_service import NotInService
from fedenc.client.serving.listening import Tls, serving
from fedenc.common.errors import InputError
from fedenc.common.tables.categories import category_name
from fedenc.server.deploy import certificates
from fedenc.simulations.deployed import free_port

SOURCE = Path(__file__).parents[3] / "client" / "serving"
DIRECT = [("grpc.enable_http_proxy", 0)]
APPLICANT = {"trade": "a:b", "town": "town 1", "state": "n"}
PLANS = [{}, {"neutral_missing": ["trade"], "parents": {"town": [6, "state"], "trade": [7]}}]


@contextmanager
def service(bank):
    with (
        serving(bank.path, "127.0.0.1", 0, None) as port,
        grpc.insecure_channel(f"127.0.0.1:{port}", DIRECT) as channel,
    ):
        yield ScoringClient(channel, timeout=30), channel


def refusal(call, **fields):
    with pytest.raises(grpc.RpcError) as raised:
        call(**fields)
    return raised.value.code().name, raised.value.details()


def applicants(books):
    odd = {
        "trade": ["", " A:B ", "\uff1d1+1", "nobody's", "护士"],
        "town": ["", "TOWN 1", "7.0", "town 9999", "NA"],
        "state": "S",
    }
    return pd.concat([books["north"][list(odd)].drop_duplicates("town"), pd.DataFrame(odd)], ignore_index=True)


@pytest.mark.parametrize("plan", PLANS, ids=["flat", "with parents"])
def test_batch_grpc_and_redis_give_the_same_values(west, books, fedenc, redis_url):
    west.configure(f'redis_url = "{redis_url}"')
    fedenc(f"promote --release {west.old}")
    (new := applicants(books)).to_csv("new.csv", index=False)
    assert {"joint", "others"} < set(load_encoder("west").sources(new)["town"])
    reader, rows = RedisReader(f"{redis_url}?decode_responses=True", "fedenc:west"), new.to_dict("records")
    with service(west) as (client, _):
        answers = [[client.Encode(values=row) for row in rows], [reader.encode(row) for row in rows]]
        batch = client.EncodeBatch(columns={name: {"values": new[name].tolist()} for name in new})
        assert_recomputes(client.Explain(values=rows[-2]).json["town"], answers[0][-2].rates["town"])
    for scale in ("rates", "log_odds"):
        fedenc("transform new.csv --out out.parquet")
        for column in ("trade", "town"):
            expected = pd.read_parquet("out.parquet")[f"{column}_encoded"].tolist()
            assert [[getattr(one, scale)[column] for one in found] for found in answers] == [expected] * 2
            assert getattr(batch.columns[column], scale) == expected
        west.configure('scale = "log_odds"')
    assert {one.release for found in answers for one in found} == {batch.release} == {west.old}
    assert [list(found[-2].unseen) for found in answers] == [["trade", "town"]] * 2


def test_the_documented_layout_is_enough_to_read_redis_directly(west, books, fedenc, redis_url):
    west.configure(f'redis_url = "{redis_url}"')
    fedenc("promote")
    store, new = redis.Redis.from_url(redis_url), applicants(books)
    key = f"fedenc:west:release:{json.loads(store.get('fedenc:west:service'))['live']}"
    for i, column in enumerate(json.loads(store.get(key))["columns"]):
        for value, expected in zip(
            new[column["name"]], load_encoder("west").transform(new)[column["name"]], strict=True
        ):
            mac = CMAC(AES(bytes.fromhex(column["token_key"])))
            mac.update((name := category_name(value)).encode())
            found = store.hmget(f"{key}:{i}", f"n:{name}", f"t:{mac.finalize()[:8].hex()}", "other")
            assert float(next(filter(None, found))) == expected
    assert sorted(store.keys()) == [
        k.encode() for k in (key, f"{key}:0", f"{key}:1", "fedenc:west:releases", "fedenc:west:service")
    ]
    assert {store.ttl(name) for name in store.keys("*")} == {-1}


def test_under_load_promotion_and_rollback_fail_no_request_and_mix_no_tables(west, fedenc, redis_url):
    west.configure(f'redis_url = "{redis_url}"')
    fedenc(f"promote --release {west.old}")
    right = {
        name: load_encoder("west", name).transform(pd.DataFrame([APPLICANT])).iloc[0].to_dict()
        for name in (west.old, west.new)
    }
    reader, done = RedisReader(redis_url, "fedenc:west", timeout=30), threading.Event()

    def hammer(encode):
        seen = set()
        while not done.is_set():
            found = encode()
            assert (dict(found.rates), getattr(found, "stale", False)) == (right[found.release], False)
            seen.add(found.release)
        return seen

    with service(west) as (client, _), ThreadPoolExecutor(4) as pool:
        ways = [lambda: client.Encode(values=APPLICANT), lambda: reader.encode(APPLICANT)]
        threads, notices = [pool.submit(hammer, way) for way in ways * 2], client.Watch()
        try:
            assert next(notices).release == west.old
            for line, release in [("promote --force test", west.new), ("rollback", west.old)] * 2:
                fedenc(line)
                assert next(notices).release == release
                until(lambda release=release: all(way().release == release for way in ways))
        finally:
            done.set()
        assert [thread.result() for thread in threads] == [set(right)] * 4
        assert client.Encode(values=APPLICANT, release=west.new).release == west.new
    assert reader.encode(APPLICANT, release=west.new).rates == right[west.new]
    assert redis.Redis.from_url(redis_url).ttl(f"fedenc:west:release:{west.new}:0") > 47 * 3600


def test_a_rollout_gives_a_share_of_routing_keys_the_candidate_the_same_way_everywhere(west, fedenc, redis_url):
    west.configure(f'redis_url = "{redis_url}"')
    fedenc(f"promote --release {west.old}")
    assert "takes 20% of routing keys" in fedenc("promote --share 0.2 --force trial").stdout
    reader = RedisReader(redis_url, "fedenc:west")
    with service(west) as (client, _):
        routed = [client.Encode(values=APPLICANT, routing_key=str(i)).release for i in range(400)]
        assert client.Encode(values=APPLICANT).release == west.old
    assert routed == [reader.encode(APPLICANT, routing_key=str(i)).release for i in range(400)]
    assert 55 < routed.count(west.new) < 105
    fedenc("rollback")
    assert {reader.encode(APPLICANT, routing_key=str(i)).release for i in range(50)} == {west.old}


@pytest.mark.parametrize("trouble", ["down", "hung", "flushed", "expired"])
def test_trouble_in_redis_gives_the_last_good_table_or_an_error(west, fedenc, redis_url, trouble, monkeypatch):
    with redis_server() as (url, process):
        monkeypatch.setenv("FEDENC_REDIS_URL", url)
        fedenc(f"promote --release {west.old}")
        reader, store = RedisReader(url, "fedenc:west", timeout=0.5, retry_seconds=0), redis.Redis.from_url(url)
        good = reader.encode(APPLICANT)
        if trouble == "expired":
            fedenc("promote --force test")
            store.expire(f"fedenc:west:release:{west.new}:1", 0)
        elif trouble == "flushed":
            store.flushall()
        else:
            process.send_signal(signal.SIGKILL if trouble == "down" else signal.SIGSTOP)
        found = reader.encode(APPLICANT)
        assert (found.release, found.rates, found.stale, good.stale) == (west.old, good.rates, True, False)
        with pytest.raises(NotInService, match="Redis"):
            RedisReader(url, "fedenc:west").encode(APPLICANT)
        if trouble == "down":
            assert "Redis cannot be written" in fedenc("promote --force test", 1).stderr
            assert west.in_service().live == west.old
        elif trouble != "hung":
            fedenc("publish")
            assert not reader.encode(APPLICANT).stale


def test_tables_do_not_cross_a_network_in_the_clear_unasked(west, fedenc):
    west.configure('redis_url = "redis://:secret@cache.invalid:6379"')
    message = fedenc("promote", 1).stderr
    assert ("rediss://" in message, "secret" in message, west.in_service().live) == (True, False, None)


def test_bad_requests_are_refused_with_the_cause_and_damage_leaves_the_last_table(west, fedenc):
    def health():
        return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status

    with service(west) as (client, channel):
        assert refusal(client.Encode, values=APPLICANT)[0] == "UNAVAILABLE"
        assert health() == health_pb2.HealthCheckResponse.NOT_SERVING
        fedenc("promote")
        until(lambda: health() == health_pb2.HealthCheckResponse.SERVING)
        assert "no column 'town'" in refusal(client.Encode, values={"trade": "x"})[1]
        assert refusal(client.Encode, values=APPLICANT, release="../bank")[0] == "NOT_FOUND"
        assert "from 0 to 1 values" in refusal(client.EncodeBatch, columns={"trade": {"values": ["a"]}, "town": {}})[1]
        assert (
            "limit is 100,000"
            in refusal(client.EncodeBatch, columns={name: {"values": [""] * 100_001} for name in APPLICANT})[1]
        )
        (west.path / "service.json").write_text("{")
        west.releases.withdraw(west.new, "wrong labels")
        assert client.Encode(values={"Trade": "x", " TOWN": ""}).release == west.new


def test_another_address_needs_tls_and_a_client_certificate(west, fedenc):
    assert "needs TLS" in fedenc("serve --host 0.0.0.0", 1).stderr
    fedenc("promote")
    authority = certificates.new_authority()
    ca = certificates.certificates_in(authority).encode()
    Path("server.pem").write_bytes(certificates.server_certificate(authority, ["127.0.0.1"]))
    Path("ca.pem").write_bytes(ca)

    def client_of(authority):
        key, issuer = ec.generate_private_key(ec.SECP256R1()), x509.load_pem_x509_certificate(authority).subject
        unsigned = certificates._builder(
            certificates._name("app"), issuer, key, 1, x509.BasicConstraints(False, None), "digital_signature"
        )
        pem = certificates._pem(
            key, unsigned.sign(serialization.load_pem_private_key(authority, None), hashes.SHA256())
        )
        return grpc.ssl_channel_credentials(ca, pem, pem)

    with serving(west.path, "127.0.0.1", 0, Tls(Path("server.pem"), Path("server.pem"), Path("ca.pem"))) as port:
        strangers = [grpc.ssl_channel_credentials(ca), client_of(certificates.new_authority())]
        channels = [grpc.secure_channel(f"127.0.0.1:{port}", one, DIRECT) for one in (client_of(authority), *strangers)]
        known, *others = (
            ScoringClient(c, 30).Encode for c in (*channels, grpc.insecure_channel(f"127.0.0.1:{port}", DIRECT))
        )
        assert known(values=APPLICANT).release == west.new
        assert [refusal(call, values=APPLICANT)[0] for call in others] == ["UNAVAILABLE"] * 3
        with pytest.raises(InputError, match="port is free"), serving(west.path, "127.0.0.1", port, None):
            pass


def test_the_command_serves_clients_generated_from_the_proto_and_stops_cleanly(west, fedenc, tmp_path, monkeypatch):
    options = ["--python_out=.", "--grpc_python_out=.", "--descriptor_set_out=now.binpb", "scoring.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{SOURCE}", *options], check=True)
    assert Path("now.binpb").read_bytes() == (SOURCE / "scoring.binpb").read_bytes(), "run `make proto`"
    monkeypatch.syspath_prepend(tmp_path)
    import scoring_pb2
    import scoring_pb2_grpc

    fedenc("promote")
    port = free_port()
    with listening(
        [Path(sys.executable).with_name("fedenc"), "client", "serve", "--dir", "west", "--port", str(port)], port
    ) as process:
        stub = scoring_pb2_grpc.ScoringStub(grpc.insecure_channel(f"127.0.0.1:{port}", DIRECT))
        assert stub.Encode(scoring_pb2.Applicant(values=APPLICANT), timeout=30).release == west.new
        process.terminate()
        assert process.wait(30) == 0
