"""HTTP responses, WebSocket messages, metrics and the generated wire types."""

import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import REPOSITORY, ProcessGroup, ProtocolClient, run_gaptcha
from harness.processes import BINARY
from json_shape import describe_shape

STATIC_PATHS = ["/", "/api.js", "/1/api.js", "/recaptcha/api.js", "/turnstile/v0/api.js", "/assets/gaptcha.d.ts"]
VERIFY_PATHS = ["/siteverify", "/recaptcha/api/siteverify", "/turnstile/v0/siteverify"]
#: Fields whose string values are part of the interface.
ENUM_FIELDS = ["code", "error-codes", "method", "type"]


class ResponseRecorder:
    def __init__(self) -> None:
        self.lines: set[str] = set()

    def record_value(self, name: str, value: Any) -> None:
        self.lines.update(describe_shape(f"{name} $", value))
        self.lines.update(f"{name} $.{field} = {json.dumps(value[field])}" for field in ENUM_FIELDS if field in value)

    def record_request(self, client: ProtocolClient, path: str, case: str = "", body: object = None) -> Any:
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        status, response = client.send_request(path, text)
        name = f"{path} ({case})" if case else path
        self.lines.add(f"{name} status {status}")
        if not response.startswith(b'{"'):
            return None
        self.record_value(name, value := json.loads(response))
        return value


def record_tokens(recorder: ResponseRecorder, client: ProtocolClient, pass_code: str) -> None:
    def post(path: str, case: str, **body: object) -> Any:
        return recorder.record_request(client, f"/v1/{path}", case, body)

    sitekey, secret = client.site.sitekey, client.site.secret
    post("site", "ok", sitekey=sitekey)
    post("site", "unknown site", sitekey="unknown")
    post("site", "no sitekey")
    post("puzzle", "ok", sitekey=sitekey, purpose="token")
    solution = client.solve_puzzle()
    token = post("redeem", "ok", **solution, action="signup", cdata="data")["token"]
    post("redeem", "reused", **solution)
    post("renew", "ok", token=token)
    post("renew", "forged", token="forged")
    post("pass", "wrong code", sitekey=sitekey, code="wrong")
    pass_token = post("pass", "ok", sitekey=sitekey, code=pass_code)["token"]
    for path in VERIFY_PATHS:
        form = urlencode({"secret": secret, "response": client.request_token()})
        recorder.record_request(client, path, "ok", form)
        recorder.record_request(client, path, "reused", form)
    for case, fields in {
        "pass code": {"secret": secret, "response": pass_token},
        "no secret": {"response": token},
        "wrong secret": {"secret": "wrong", "response": token},
        "no response": {"secret": secret},
        "forged": {"secret": secret, "response": "forged"},
        "oversized": {"secret": secret, "response": "x" * 20_000},
    }.items():
        recorder.record_request(client, "/siteverify", case, urlencode(fields))


def record_streams(recorder: ResponseRecorder, client: ProtocolClient) -> None:
    photo = min(Path(os.environ["GAPTCHA_TEST_DATA"], "poses/val/palm").glob("*.jpg")).read_bytes()
    with client.open_stream() as stream:
        stream.send(photo[:100])
        recorder.record_value("stream refused", json.loads(stream.recv()))
    with client.open_stream() as stream:
        # A burst exceeds --frame-rate, so some of its frames are dropped.
        for burst_size in [30, *[1] * 18]:
            for _ in range(burst_size):
                stream.send(photo)
            for _ in range(burst_size):
                message = json.loads(stream.recv())
                if "frame" not in message:
                    return
                if progress := message.get("progress"):
                    # These vary between runs. `describe_wire_types` covers them.
                    progress |= {"prompt": None, "hint": None}
                recorder.record_value(f"stream {message['type']}", message)
            time.sleep(1 / 12)


def describe_metrics(text: str) -> Iterator[str]:
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE):
        yield f"metric {name}: {kind}"
    for name, labels in re.findall(r"^(\w+)(?:\{(.*)\})? ", text, re.MULTILINE):
        pairs = sorted(re.findall(r'(\w+)="(.*?)"', labels))
        selector = ",".join(label if label == "sitekey" else f"{label}={value}" for label, value in pairs)
        # Whether a photo fails before its stream ends, and why, depends on the random steps.
        if not re.search("outcome=(failed|left)", selector):
            yield f"metric {name}{{{selector}}}"


def describe_service(processes: ProcessGroup) -> Iterator[str]:
    recorder = ResponseRecorder()
    listeners = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
    demo, _ = processes.start_process([BINARY, "serve", "--json", "--data", "demo", *listeners])
    assert demo.stdout
    recorder.record_value("serve --json", json.loads(demo.stdout.readline()))

    site = processes.add_site()
    run_gaptcha("site", "set", "shop", "--contact", "help@shop.example", *processes.storage)
    pass_code = run_gaptcha("site", "pass", "shop", *processes.storage)["code"]
    closed_site = processes.add_site("closed", allowance=0)
    node = processes.start_node("--demo", "--max-wait", "0")
    client, admin = ProtocolClient(node.url, site), ProtocolClient(node.admin_url, site)
    for path in [*STATIC_PATHS, "/healthz", "/readyz"]:
        recorder.record_request(client, path)
    record_tokens(recorder, client, pass_code)
    recorder.record_request(client, "/v1/puzzle", "no allowance", {"sitekey": closed_site.sitekey, "purpose": "token"})
    record_streams(recorder, client)
    for path in ["/", "/healthz", "/readyz"]:
        recorder.record_request(admin, path, "admin")
    yield f"/SITEKEY?week (admin) status {admin.send_request(f'/{site.sitekey}?week')[0]}"
    yield from recorder.lines
    yield from describe_metrics(admin.send_request("/metrics")[1].decode())


def describe_wire_types(_: ProcessGroup) -> Iterator[str]:
    """Fields and string literals of the generated TypeScript. Type names are not on the wire."""
    source = Path(os.environ.get("GAPTCHA_SOURCE", REPOSITORY), "widget/src/wire.ts").read_text()
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", source, flags=re.DOTALL)
    yield from (f"literal {literal}" for literal in re.findall(r'"\w+"', code))
    for body in re.findall(r"\{(.*?)\}", code, re.DOTALL):
        fields = re.findall(r'"?(\w+)"?\??: ([^:]*?)(?:,\s*(?=\w+\??:|$)|\s*$)', body)
        # An object is identified by its tag if it has one.
        tag = next((f"{name}={kind} " for name, kind in fields if kind.startswith('"')), "")
        for name, kind in fields:
            yield f"field {tag}{name}: {re.sub(r'(?!Array)[A-Z][A-Za-z]+', 'T', kind)}"
