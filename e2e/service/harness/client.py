"""The wire protocol's client side."""

import hashlib
import itertools
import json
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from websockets.sync.client import ClientConnection, connect

from .processes import TIMEOUT_SECONDS, SiteCredentials

ORIGIN = "https://shop.example"


@dataclass
class ProtocolClient:
    url: str
    site: SiteCredentials
    #: The loopback address to connect from.
    source: str = "127.0.0.1"
    forwarded_for: str | None = None
    certificate: Path | None = None

    @property
    def headers(self) -> dict[str, str]:
        claimed = {"X-Forwarded-For": self.forwarded_for} if self.forwarded_for else {}
        return {"Origin": ORIGIN, **claimed}

    def send_request(self, path: str, body: str | None = None) -> tuple[int, bytes]:
        url = urlsplit(self.url)
        options: dict[str, Any] = {"timeout": TIMEOUT_SECONDS, "source_address": (self.source, 0)}
        if url.scheme == "https":
            connection: HTTPConnection = HTTPSConnection(url.netloc, context=self._create_tls_context(), **options)
        else:
            connection = HTTPConnection(url.netloc, **options)
        with closing(connection):
            connection.request("GET" if body is None else "POST", url.path + path, body, self.headers)
            response = connection.getresponse()
            return response.status, response.read()

    def post_json(self, name: str, **body: object) -> Any:
        return json.loads(self.send_request(f"/v1/{name}", json.dumps(body))[1])

    def solve_puzzle(self, purpose: str = "token") -> Any:
        """Returns the solution of a new puzzle, or the API error if none was issued."""
        puzzle = self.post_json("puzzle", sitekey=self.site.sitekey, purpose=purpose)
        if "ticket" not in puzzle:
            return puzzle
        seed, bound = bytes.fromhex(puzzle["seed"]), puzzle["threshold"].to_bytes(4)
        hits = (n for n in itertools.count() if hashlib.sha256(seed + n.to_bytes(4)).digest() < bound)
        return {"ticket": puzzle["ticket"], "nonces": list(itertools.islice(hits, puzzle["count"]))}

    def request_token(self, action: str | None = None) -> str | None:
        answer = self.solve_puzzle()
        token_response = self.post_json("redeem", **answer, action=action) if "ticket" in answer else {}
        return token_response.get("token")

    def verify_token(self, token: str | None) -> str:
        """Calls `siteverify` and returns its error code, or `success`."""
        assert token
        form = urlencode({"secret": self.site.secret, "response": token})
        status, body = self.send_request("/siteverify", form)
        assert status == 200
        answer = json.loads(body)
        return "success" if answer["success"] else str(answer["error-codes"][0])

    @contextmanager
    def open_stream(self) -> Iterator[ClientConnection]:
        """Opens a camera stream and waits for its `ready` message."""
        start = {"type": "start", "answer": self.solve_puzzle("stream"), "variant": "standard"}
        url = urlsplit(self.url)
        with connect(
            f"{self.url.replace('http', 'ws', 1)}/v1/stream",
            sock=socket.create_connection((url.hostname, url.port or 0), None, (self.source, 0)),
            ssl=self._create_tls_context() if url.scheme == "https" else None,
            additional_headers=self.headers,
            open_timeout=TIMEOUT_SECONDS,
        ) as stream:
            stream.send(json.dumps(start))
            assert json.loads(stream.recv(TIMEOUT_SECONDS)) == {"type": "ready"}
            yield stream

    def _create_tls_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.certificate)
