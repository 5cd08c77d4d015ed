"""Server processes that run in a temporary directory and are terminated after the test."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = os.environ.get("GAPTCHA_BINARY", str(REPOSITORY / "target/debug/gaptcha"))
#: Lets one test client earn many tokens.
HIGH_LIMITS = ["--ip-limit", "100000", "--subnet-limit", "100000"]
TIMEOUT_SECONDS = 60


@dataclass
class SiteCredentials:
    sitekey: str
    secret: str


@dataclass
class ServerNode:
    process: subprocess.Popen[bytes]
    url: str
    admin_url: str
    log: Path

    @property
    def port(self) -> int:
        return int(self.url.split(":")[2].split("/")[0])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def read_memory_megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024


class ProcessGroup:
    def __init__(self, directory: Path, binary: str = BINARY) -> None:
        self.binary = binary
        self.directory = directory
        self.storage = ["--data", str(directory / "data")]
        self.environment = dict(os.environ)
        self._running: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._running):
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def start_process(self, command: Sequence[str | Path]) -> tuple[subprocess.Popen[bytes], Path]:
        """Returns the process and the path of its standard error log."""
        log = self.directory / f"{len(self._running)}.log"
        with log.open("wb") as errors:
            process = subprocess.Popen(
                command,
                cwd=self.directory,
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        self._running.append(process)
        return process, log

    def start_listener(self, port: int, *command: str | Path) -> subprocess.Popen[bytes]:
        process, log = self.start_process(command)

        def is_accepting() -> bool:
            assert process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(is_accepting)
        return process

    def start_node(self, *flags: str | Path, wrapper: Sequence[str] = ()) -> ServerNode:
        """Starts `gaptcha serve` on ephemeral ports, with a proof-of-work difficulty of 1."""
        ephemeral_ports = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
        serve = [self.binary, "serve", "--json", "--work-price", "1", *ephemeral_ports, *self.storage]
        process, log = self.start_process([*wrapper, *serve, *flags])
        line = process.stdout and process.stdout.readline()
        assert line, log.read_text()
        info = json.loads(line)
        return ServerNode(process, info["url"], info["admin_url"], log)

    def start_redis(self, port: int, *options: str | Path) -> subprocess.Popen[bytes]:
        """Starts Redis, and makes it the store of later nodes and sites."""
        self.storage = ["--store", f"redis://127.0.0.1:{port}"]
        loopback = [
            "--bind",
            "127.0.0.1",
            "--port",
            str(port),
            "--save",
            "",
            "--logfile",
            "redis.log",
        ]
        return self.start_listener(port, "redis-server", *loopback, *options)

    def add_site(
        self, name: str = "shop", allowance: int = 1_000_000, flags: Sequence[str] = HIGH_LIMITS
    ) -> SiteCredentials:
        settings = ["--host", "shop.example", "--allowance", str(allowance), *flags, *self.storage]
        created = run_gaptcha("site", "add", name, *settings, environment=self.environment, binary=self.binary)
        return SiteCredentials(created["sitekey"], created["secret"])

    def create_certificate(self) -> tuple[Path, Path]:
        """Creates a certificate and key for 127.0.0.1, which later processes trust."""
        certificate, key = self.directory / "certificate.pem", self.directory / "key.pem"
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
            "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        )
        command = [*request.split(), "-out", str(certificate), "-keyout", str(key)]
        subprocess.run(command, check=True, capture_output=True)
        self.environment["SSL_CERT_FILE"] = str(certificate)
        return certificate, key


def run_gaptcha(*arguments: str, environment: dict[str, str] | None = None, binary: str = BINARY) -> Any:
    result = subprocess.run([binary, "--json", *arguments], env=environment, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return json.loads(result.stdout)


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"condition not met within {TIMEOUT_SECONDS} s"
        time.sleep(0.02)
