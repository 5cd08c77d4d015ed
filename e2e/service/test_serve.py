"""The `serve` command: logging, signals, TLS and model loading."""

import json
import os
import re
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from harness import REPOSITORY, ProcessGroup, ProtocolClient, wait_until
from harness.processes import BINARY


def test_idle_memory_is_below_60_megabytes(processes: ProcessGroup) -> None:
    assert processes.start_node("--threads", "2").read_memory_megabytes() < 60


def test_the_log_is_json_without_secrets_tokens_or_addresses(processes: ProcessGroup, frame: bytes) -> None:
    node, site = processes.start_node(), processes.add_site(allowance=1)
    client = ProtocolClient(node.url, site, "127.0.0.9", "198.51.100.7")
    token = client.request_token()
    assert token and client.request_token() is None
    client.send_request(f"/siteverify?secret={site.secret}&response={token}")
    with client.open_stream() as stream:
        stream.send(frame[:100])
        stream.recv()
    node.process.terminate()
    assert node.process.wait() == 0

    log = node.log.read_text()
    messages = " ".join(json.loads(line)["message"] for line in log.splitlines())
    assert all(word in messages for word in ["--trusted-proxies", "allowance", "challenge"])
    stored = b"".join(file.read_bytes() for file in (processes.directory / "data").iterdir())
    for private in [site.secret[2:], token[-20:], "127.0.0.9", "198.51.100.7"]:
        assert private not in log and private.encode() not in stored


def test_the_failure_reason_appears_only_in_the_log_and_metrics(processes: ProcessGroup) -> None:
    photo = min(Path(os.environ["GAPTCHA_TEST_DATA"], "poses/val/palm").glob("*.jpg")).read_bytes()
    node, site = processes.start_node(), processes.add_site()
    messages: list[str | bytes] = []
    with ProtocolClient(node.url, site).open_stream() as stream:
        while not messages or "frame" in json.loads(messages[-1]):
            stream.send(photo)
            messages.append(stream.recv())
            time.sleep(1 / 12)
    assert json.loads(messages[-1]) == {"type": "failed", "retry_after": 0, "steps_done": False}
    assert "timed_out" not in str(messages)
    assert "timed_out" in node.log.read_text()
    assert b'reason="timed_out"} 1' in ProtocolClient(node.admin_url, site).send_request("/metrics")[1]


def test_a_second_signal_exits_immediately(processes: ProcessGroup) -> None:
    node = processes.start_node("--client-seconds", "600", "--shutdown-seconds", "600")
    client = ProtocolClient(node.url, processes.add_site())
    with client.open_stream():
        node.process.terminate()
        wait_until(lambda: client.send_request("/readyz")[0] == 503)
        node.process.terminate()
        assert node.process.wait(10) is not None


def test_lan_serves_https_and_prints_a_qr_code(processes: ProcessGroup) -> None:
    process, _ = processes.start_process([BINARY, "serve", "--lan", "--listen", "127.0.0.1:0"])
    assert process.stdout
    printed = ""
    while "Scan" not in printed:
        line = process.stdout.readline().decode()
        assert line
        printed += line
    address = re.search(r"https://127\.0\.0\.1:(\d+)/", printed)
    assert address and "█" in printed

    server = ("127.0.0.1", int(address[1]))
    tls_context = ssl.create_default_context(cadata=ssl.get_server_certificate(server))
    with tls_context.wrap_socket(socket.create_connection(server), server_hostname=server[0]) as tls:
        tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert tls.recv(12) == b"HTTP/1.0 200"


def test_the_shipped_configuration_serves(processes: ProcessGroup) -> None:
    node = processes.start_node("--config", REPOSITORY / "deploy/gaptcha.toml")
    client = ProtocolClient(node.url, processes.add_site())
    assert node.url.endswith("/captcha") and client.verify_token(client.request_token()) == "success"


def test_a_failed_model_download_falls_back_to_proof_of_work_with_a_warning(processes: ProcessGroup) -> None:
    del processes.environment["GAPTCHA_MODELS"]
    # With nothing on the path there is no pip to fetch them.
    processes.environment |= {"PATH": "", "XDG_CACHE_HOME": str(processes.directory)}
    node = processes.start_node("--demo")
    client = ProtocolClient(node.url, processes.add_site())
    assert client.verify_token(client.request_token()) == "success"
    assert client.solve_puzzle("stream")["code"] == "no_camera"
    assert json.loads(client.send_request("/readyz")[1])["camera"] is False
    assert b"no hand models" in client.send_request("/")[1]
    assert "proof of work alone" in node.log.read_text()


def test_a_corrupt_model_is_fatal_and_named(processes: ProcessGroup) -> None:
    for name in ["palm_detection_lite.tflite", "hand_landmark_lite.tflite"]:
        (processes.directory / name).write_bytes(b"TFL3")
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--models", str(processes.directory)]
    result = subprocess.run([*command, *processes.storage], capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 2 and "palm_detection_lite.tflite" in result.stderr


@pytest.mark.parametrize("kind", ["missing", "empty", "regular file"])
def test_an_explicit_models_directory_without_readable_models_is_fatal(processes: ProcessGroup, kind: str) -> None:
    path = processes.directory / "models"
    if kind == "empty":
        path.mkdir()
    elif kind == "regular file":
        path.touch()
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--models", str(path)]
    result = subprocess.run([*command, *processes.storage], capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 2 and str(path) in result.stderr
