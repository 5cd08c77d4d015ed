"""Redis Sentinel failovers while two nodes verify tokens. `pytest -s` prints each outage."""

import os
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ProcessGroup, ProtocolClient, find_free_port, wait_until

SENTINEL_COUNT = 3
PASSWORD = "hunter2"
REDIS_OPTIONS = ["--requirepass", PASSWORD, "--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0"]


def query_sentinel(port: int, *command: str) -> str:
    return subprocess.check_output(["redis-cli", "-h", "127.0.0.1", "-p", str(port), "sentinel", *command], text=True)


def start_sentinels(processes: ProcessGroup, primary_port: int) -> list[int]:
    """Returns their ports once each knows the others and a synchronized replica."""
    ports = []
    for _ in range(SENTINEL_COUNT):
        ports.append(port := find_free_port())
        config = processes.directory / f"sentinel-{port}.conf"
        config.write_text(
            f"bind 127.0.0.1\nport {port}\nlogfile sentinel-{port}.log\n"
            f"sentinel monitor main 127.0.0.1 {primary_port} 2\nsentinel auth-pass main {PASSWORD}\n"
            "sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 2000\n"
        )
        processes.start_listener(port, "redis-sentinel", config)

    def is_informed(port: int) -> bool:
        knows_peers = f"num-other-sentinels\n{SENTINEL_COUNT - 1}\n" in query_sentinel(port, "master", "main")
        return knows_peers and "master-link-status\nok\n" in query_sentinel(port, "replicas", "main")

    wait_until(lambda: all(map(is_informed, ports)))
    return ports


@pytest.mark.parametrize("fault", os.environ.get("GAPTCHA_SENTINEL_FAULTS", "kill planned").split())
def test_a_failover_under_load_verifies_no_token_twice(processes: ProcessGroup, fault: str) -> None:
    primary = processes.start_redis(primary_port := find_free_port(), *REDIS_OPTIONS)
    replica_port = find_free_port()
    replication = ["--replicaof", "127.0.0.1", str(primary_port), "--dbfilename", "replica.rdb"]
    processes.start_redis(replica_port, *REDIS_OPTIONS, *replication)
    info = ["redis-cli", "-u", f"redis://default:{PASSWORD}@127.0.0.1:{replica_port}", "--no-auth-warning", "info"]
    wait_until(lambda: b"master_link_status:up" in subprocess.check_output(info))
    sentinel_ports = start_sentinels(processes, primary_port)
    addresses = ",".join(f"127.0.0.1:{port}" for port in sentinel_ports)
    processes.storage = ["--store", f"redis+sentinel://:{PASSWORD}@{addresses}/main/1"]

    site = processes.add_site()
    nodes = [processes.start_node("--requests-per-minute", "0", "--threads", "1") for _ in range(2)]
    clients = [ProtocolClient(node.url, site) for node in nodes]
    successes: list[str] = []
    is_done = threading.Event()

    def generate_load(issuer: ProtocolClient, verifier: ProtocolClient) -> None:
        while not is_done.wait(0.01):
            if token := issuer.request_token():
                for client in (verifier, issuer):
                    if client.verify_token(token) == "success":
                        successes.append(token)

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(generate_load, *pair) for pair in [clients, clients[::-1]] * 2]
        try:
            wait_until(lambda: len(successes) >= 50)
            failed_at = time.monotonic()
            if fault == "planned":
                assert query_sentinel(sentinel_ports[0], "failover", "main") == "OK\n"
            else:
                primary.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
            wait_until(
                lambda: str(replica_port) in query_sentinel(sentinel_ports[0], "get-master-addr-by-name", "main")
            )

            def is_serving() -> bool:
                # The old primary cannot show a site that is added through the new one.
                tokens = [ProtocolClient(node.url, new_site).request_token() for node in nodes]
                verifiers = [ProtocolClient(node.url, new_site) for node in reversed(nodes)]
                return all(t and v.verify_token(t) == "success" for t, v in zip(tokens, verifiers, strict=True))

            processes.storage = ["--store", f"redis://:{PASSWORD}@127.0.0.1:{replica_port}/1"]
            new_site = processes.add_site("added after the failover")
            wait_until(is_serving)
            outage_seconds = time.monotonic() - failed_at
            primary.send_signal(signal.SIGCONT)
            count_at_recovery = len(successes)
            wait_until(lambda: len(successes) >= count_at_recovery + 50)
        finally:
            is_done.set()
            primary.send_signal(signal.SIGCONT)
    for worker in workers:
        worker.result()

    print(f"{fault}: both nodes served again after {outage_seconds:.1f} s; {len(successes)} tokens")
    verification_counts = Counter(successes)
    assert set(verification_counts.values()) == {1}
    assert {client.verify_token(token) for token in verification_counts for client in clients} == {
        "timeout-or-duplicate"
    }
