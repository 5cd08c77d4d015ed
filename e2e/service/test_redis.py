"""Several nodes on one Redis, and a Redis that fails."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness import ProcessGroup, ProtocolClient, find_free_port, wait_until
from harness.proxies import start_nginx
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection

PREFIX = ["--path-prefix", "/captcha"]


def test_a_token_from_either_node_verifies_once_on_both(processes: ProcessGroup) -> None:
    processes.start_redis(find_free_port())
    nodes, site = [processes.start_node(*PREFIX) for _ in range(2)], processes.add_site()
    first, second = (ProtocolClient(node.url, site) for node in nodes)
    assert [first.verify_token(second.request_token()), second.verify_token(first.request_token())] == ["success"] * 2

    proxy = start_nginx(processes, *nodes)
    balanced = ProtocolClient(proxy.url, site, certificate=proxy.certificate)
    with ThreadPoolExecutor(100) as callers:
        results = list(callers.map(balanced.verify_token, [balanced.request_token()] * 100))
    assert (results.count("success"), results.count("timeout-or-duplicate")) == (1, 99)
    for node in nodes:
        assert b"timeout-or-duplicate" in ProtocolClient(node.admin_url, site).send_request("/metrics")[1]


def test_the_allowance_holds_across_nodes(processes: ProcessGroup) -> None:
    processes.start_redis(find_free_port())
    proxy = start_nginx(processes, processes.start_node(*PREFIX), processes.start_node(*PREFIX))
    site = processes.add_site(allowance=12)
    clients = [ProtocolClient(proxy.url, site, f"127.0.{n}.2", None, proxy.certificate) for n in range(40)]
    answers = [client.solve_puzzle() for client in clients]
    with ThreadPoolExecutor(40) as pool:
        token_responses = pool.map(lambda client, answer: client.post_json("redeem", **answer), clients, answers)
    assert sum("token" in token_response for token_response in token_responses) == 12


def test_killing_a_node_costs_only_its_own_streams(processes: ProcessGroup, frame: bytes) -> None:
    def is_alive(stream: ClientConnection) -> bool:
        try:
            stream.send(frame)
            return "frame" in json.loads(stream.recv())
        except ConnectionClosed:
            return False

    processes.start_redis(find_free_port())
    flags = [*PREFIX, "--streams", "4", "--client-seconds", "60"]
    killed_node, surviving_node, site = processes.start_node(*flags), processes.start_node(*flags), processes.add_site()
    proxy = start_nginx(processes, killed_node, surviving_node)
    client = ProtocolClient(proxy.url, site, certificate=proxy.certificate)
    token = ProtocolClient(killed_node.url, site).request_token()
    with ExitStack() as stack:
        streams = []
        for count in range(4):
            # nginx takes turns, so an odd number of requests puts the next stream on the other node.
            client.send_request("/healthz")
            streams.append(stack.enter_context(client.open_stream()))
            assert is_alive(streams[count])
        assert b"gaptcha_streams 2\n" in ProtocolClient(surviving_node.admin_url, site).send_request("/metrics")[1]
        killed_node.kill()
        assert sum(map(is_alive, streams)) == 2
    assert [client.verify_token(token), client.verify_token(client.request_token())] == ["success"] * 2


def test_a_redis_that_stalls_dies_or_forgets_lets_no_token_through_twice(
    processes: ProcessGroup,
) -> None:
    port = find_free_port()
    redis = processes.start_redis(port)
    client = ProtocolClient(processes.start_node().url, processes.add_site())
    spent, unspent = client.request_token(), client.request_token()
    subprocess.run(["redis-cli", "-h", "127.0.0.1", "-p", str(port), "save"], check=True)
    assert client.verify_token(spent) == "success"

    redis.send_signal(signal.SIGSTOP)
    assert client.verify_token(spent) == "internal-error"
    redis.kill()
    redis.wait()
    assert client.verify_token(unspent) == "internal-error"
    assert client.send_request("/readyz")[0] == 503

    # It comes back from the snapshot, which has the site and the keys but not the spent mark.
    processes.start_redis(port)
    wait_until(lambda: client.send_request("/readyz")[0] == 200)
    assert client.verify_token(spent) == "timeout-or-duplicate"
    assert client.verify_token(fresh := client.request_token()) == "success"

    subprocess.run(["redis-cli", "-h", "127.0.0.1", "-p", str(port), "flushall"], check=True)
    assert client.verify_token(fresh) in ["timeout-or-duplicate", "invalid-input-secret"]


def test_redis_over_tls_with_a_password(processes: ProcessGroup) -> None:
    port, (certificate, key) = find_free_port(), processes.create_certificate()
    tls = ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
    processes.start_redis(
        port,
        *tls,
        "--tls-cert-file",
        certificate,
        "--tls-key-file",
        key,
        "--requirepass",
        "hunter2",
    )
    processes.storage = ["--store", f"rediss://:hunter2@127.0.0.1:{port}"]
    node = processes.start_node()
    client = ProtocolClient(node.url, processes.add_site())
    assert client.verify_token(client.request_token()) == "success"
    assert "hunter2" not in node.log.read_text()
