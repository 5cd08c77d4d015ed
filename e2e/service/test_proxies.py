"""The documented nginx and Caddy configurations."""

import json
from collections.abc import Callable

import pytest
from harness import ProcessGroup, ProtocolClient
from harness.proxies import ReverseProxy, start_caddy, start_nginx

StartProxy = Callable[..., ReverseProxy]
pytestmark = pytest.mark.parametrize("start_proxy", [start_nginx, start_caddy])


def test_the_demo_the_script_and_a_stream_pass_through(
    processes: ProcessGroup, start_proxy: StartProxy, frame: bytes
) -> None:
    proxy = start_proxy(processes, processes.start_node("--path-prefix", "/captcha", "--demo"))
    client = ProtocolClient(proxy.url, processes.add_site(), "127.0.0.2", certificate=proxy.certificate)
    for path in ["/", "/api.js", "/recaptcha/api.js", "/assets/demo.css"]:
        assert client.send_request(path)[0] == 200
    with client.open_stream() as stream:
        stream.send(frame)
        assert json.loads(stream.recv())["frame"] == 0
    assert client.verify_token(client.request_token()) == "success"


def test_limits_are_per_client_ip_and_ignore_a_forged_header(processes: ProcessGroup, start_proxy: StartProxy) -> None:
    proxy = start_proxy(processes, processes.start_node("--path-prefix", "/captcha"))
    site, ip_quota = processes.add_site(flags=["--mode", "work", "--ip-limit", "5"]), 5

    def count_tokens(source: str) -> int:
        claims = ["127.0.0.3", "127.0.0.1", *(f"198.51.{n}.1" for n in range(8))]
        clients = [ProtocolClient(proxy.url, site, source, claim, proxy.certificate) for claim in claims]
        return sum(client.request_token() is not None for client in clients)

    assert [count_tokens("127.0.0.2"), count_tokens("127.0.0.3")] == [ip_quota, ip_quota]


def test_siteverify_returns_200_on_proxy_errors(processes: ProcessGroup, start_proxy: StartProxy) -> None:
    node = processes.start_node("--path-prefix", "/captcha")
    proxy = start_proxy(processes, node)
    client = ProtocolClient(proxy.url, processes.add_site(), certificate=proxy.certificate)
    token = client.request_token()
    assert client.verify_token("x" * 2_000_000) != "success"
    for length in [20_000, 200_000]:
        status, body = client.send_request("/recaptcha/api/siteverify?response=" + "x" * length)
        assert (status, json.loads(body)["success"]) == (200, False)
    node.kill()
    assert client.verify_token(token) == "internal-error"
    assert client.send_request("/api.js")[0] == 502

    # As ruby-recaptcha sends it.
    assert client.send_request(f"/recaptcha/api/siteverify?secret={client.site.secret}")[0] == 200
    logs = "".join(log.read_text() for log in processes.directory.glob("*.log"))
    assert logs and client.site.secret not in logs
