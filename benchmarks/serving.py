"""One applicant through gRPC and through Redis, beside an empty call; and how soon a new table is live."""

import os
import shutil
import sys
import tempfile
import time
from argparse import Namespace
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import grpc
import numpy as np
import redis
from folders import Folders, listening, redis_server
from grpc_health.v1 import health_pb2, health_pb2_grpc
from speed import best, loans

from fedenc.client import RedisReader, ScoringClient
from fedenc.client.monitoring.promotion import promote, roll_back
from fedenc.simulations.deployed import free_port

APPLICANTS = 5000


def latency(name, call, applicants):
    seconds = []
    for applicant in applicants:
        start = time.perf_counter()
        call(applicant)
        seconds.append(time.perf_counter() - start)
    p50, p99 = 1000 * np.percentile(seconds[100:], [50, 99])
    print(f"  {name:<34} p50 {p50:.3f} ms   p99 {p99:.3f} ms", flush=True)


def measure(root, stack, X, y, **settings):
    held = X.assign(default=y)[APPLICANTS:]
    books = {"a": held[:50_000], "b": held[50_000:500_000], "c": held[500_000:]}
    folders = Folders(root, books, {}, columns=list(X), **settings)
    folders.write(books)
    old, new, bank = folders.release(date(2024, 1, 1)), folders.release(date(2024, 2, 1)), folders.banks["a"]
    if shutil.which("redis-server"):
        os.environ["FEDENC_REDIS_URL"] = stack.enter_context(redis_server())[0]
    promote(bank, old)
    port = free_port()
    stack.enter_context(
        listening(
            [Path(sys.executable).with_name("fedenc"), "client", "serve", "--dir", bank.path, "--port", str(port)], port
        )
    )
    channel = stack.enter_context(grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]))
    client, check = ScoringClient(channel), health_pb2_grpc.HealthStub(channel).Check
    applicants = X[:APPLICANTS].to_dict("records")
    strangers = [{name: f"new {i} {value}" for name, value in row.items()} for i, row in enumerate(applicants[:1000])]
    calls = {"gRPC": (lambda row: client.Encode(values=row), lambda row: check(health_pb2.HealthCheckRequest()))}
    if url := os.environ.get("FEDENC_REDIS_URL"):
        plain = redis.Redis.from_url(url)
        calls["Redis"] = (RedisReader(url, "fedenc:a").encode, lambda row: plain.ping())
    for name, (encode, empty) in calls.items():
        latency(f"{name}, an empty call", empty, applicants)
        latency(f"{name}, one applicant", encode, applicants)
        latency(f"{name}, every category new", encode, strangers)
    batch = {name: {"values": X[name][:APPLICANTS].tolist()} for name in X}
    print(f"  gRPC, a batch of {APPLICANTS:,}: {best(3, lambda: client.EncodeBatch(columns=batch)):.3f} s")
    for change, release in [(lambda: promote(bank, new, force="benchmark"), new), (lambda: roll_back(bank), old)]:
        change()
        waiting, start = dict(calls), time.perf_counter()
        while waiting:
            for name in [name for name, (encode, _) in waiting.items() if encode(applicants[0]).release == release]:
                print(f"  {name} serves {release} after {time.perf_counter() - start:.3f} s")
                del waiting[name]


if __name__ == "__main__":
    X, y = loans(Namespace(rows=1_000_000, columns=23, kind="text", even=False))
    families = {name: [{"pattern": "..$"}, {"pattern": ".$"}] for name in X.columns[-2:]}
    for title, settings in {
        "23 columns": {},
        "the two largest with two levels of parents": {"parents": families},
    }.items():
        print(f"{title}; a bank of 50,000 loans among a million")
        with tempfile.TemporaryDirectory() as root, ExitStack() as stack:
            measure(Path(root), stack, X, y, **settings)
