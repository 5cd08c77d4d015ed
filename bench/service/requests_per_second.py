"""Puzzles made, answers checked and tokens verified each second, beside Cap and ALTCHA.

The servers take turns on one core, which Redis shares with us, and wrk has another. Every answer is
checked, and ours and Cap's each use a puzzle or a token once. Prints a line of JSON for each
workload, with the median of the rounds. The gate's peer is our own `siteverify`.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from harness import ProcessGroup, ProtocolClient, SiteCredentials, find_free_port

from table import RATE, ResultRow

SCRIPT_DIRECTORY = Path(__file__).parent
WORKLOADS = ["Challenges made", "Proofs checked", "Tokens verified"]
#: The peers verify proofs slowly, so their request count is divided by this.
PEER_PROOF_DIVISOR = 20

RequestRates = Iterator[float]


@dataclass
class LoadGenerator:
    directory: Path
    count: int
    connections: int

    def post_all(
        self, url: str, bodies: Sequence[object], success_field: str, headers: Sequence[str] = ()
    ) -> tuple[float, list[Any]]:
        """Returns requests per second and the responses, each of which must set `success_field`."""
        request_file, response_file = self.directory / "request_file", self.directory / "response_file"
        request_file.write_text("\n".join(json.dumps(body, separators=(",", ":")) for body in bodies))
        wrk = ["wrk", "-t1", f"-c{self.connections}", "-d100s", "-s", str(SCRIPT_DIRECTORY / "replay.lua")]
        result = subprocess.run(
            [*wrk, url, "--", request_file, response_file, *headers], capture_output=True, check=True
        )
        answers = [json.loads(line) for line in response_file.read_text().splitlines()]
        assert len(answers) == len(bodies) and all(answer.get(success_field) for answer in answers), url
        return len(bodies) / float(result.stderr), answers


def measure_gaptcha(load: LoadGenerator, url: str, site: SiteCredentials) -> RequestRates:
    requests = [{"sitekey": site.sitekey, "purpose": "token"}] * load.count
    rate, puzzles = load.post_all(f"{url}/v1/puzzle", requests, "ticket")
    yield rate
    # At difficulty 1 every nonce is valid. These have as many digits as real ones.
    nonces = list(range(1_000_000, 1_000_000 + puzzles[0]["count"]))
    answers = [{"ticket": puzzle["ticket"], "nonces": nonces} for puzzle in puzzles]
    rate, token_responses = load.post_all(f"{url}/v1/redeem", answers, "token")
    yield rate
    forms = [{"secret": site.secret, "response": token_response["token"]} for token_response in token_responses]
    yield load.post_all(f"{url}/siteverify", forms, "success")[0]


def measure_gate(load: LoadGenerator, url: str, site: SiteCredentials) -> float:
    """Requests per second with a valid cookie."""
    form = urlencode({"token": ProtocolClient(url, site).request_token()}).encode()
    session = Request(f"{url}/gate/session?sitekey={site.sitekey}", form, {"Origin": "https://shop.example"})
    with urlopen(session) as response:
        cookie = response.headers["Set-Cookie"].split(";")[0]
    headers = {
        "Cookie": cookie,
        "X-Forwarded-Host": "shop.example",
        "X-Forwarded-Method": "GET",
        "X-Forwarded-Uri": "/wiki/Main_Page?action=view",
    }
    arguments = [text for header in headers.items() for text in header]
    return load.post_all(f"{url}/gate/auth?sitekey={site.sitekey}", [{}] * load.count, "no_content", arguments)[0]


def measure_cap(load: LoadGenerator, url: str) -> RequestRates:
    rate, puzzles = load.post_all(f"{url}/cap/challenge", [{}] * load.count, "token")
    yield rate
    solutions = list(range(10_000, 10_000 + puzzles[0]["challenge"]["c"]))
    answers = [{"token": puzzle["token"], "solutions": solutions} for puzzle in puzzles]
    yield load.post_all(f"{url}/cap/redeem", answers[: load.count // PEER_PROOF_DIVISOR], "success")[0]
    _, token_responses = load.post_all(f"{url}/cap/token", [{}] * load.count, "token")
    yield load.post_all(f"{url}/cap/validate", [{"token": g["token"]} for g in token_responses], "success")[0]


def measure_altcha(load: LoadGenerator, url: str) -> RequestRates:
    yield load.post_all(f"{url}/altcha/challenge", [{}] * (load.count // 4), "signature")[0]
    _, solved = load.post_all(f"{url}/altcha/solved", [{}] * load.connections, "solution")
    yield load.post_all(f"{url}/altcha/verify", solved[:1] * (load.count // 8), "verified")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--baseline", metavar="BINARY", help="another gaptcha binary to measure on SQLite")
    parser.add_argument("--site-flags", default="", help="more flags of `site add` for our site on SQLite")
    options = parser.parse_args()
    gate_rates: list[float] = []
    rates: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        processes = stack.enter_context(ProcessGroup(Path(directory)))
        load = LoadGenerator(Path(directory), options.count, options.connections)
        # Child processes inherit the CPU affinity.
        server_core, wrk_core, *_ = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {server_core})
        flags = ["--gate-requests", "1000000000", *options.site_flags.split()]
        on_sqlite = processes.start_node().url, processes.add_site(allowance=10_000_000, flags=flags)
        on_baseline = None
        if options.baseline:
            baseline = stack.enter_context(ProcessGroup(Path(tempfile.mkdtemp(dir=directory)), options.baseline))
            on_baseline = baseline.start_node().url, baseline.add_site(allowance=10_000_000, flags=[])
        processes.start_redis(find_free_port(), "--appendonly", "yes")
        on_redis = processes.start_node().url, processes.add_site(allowance=10_000_000)
        processes.start_listener(port := find_free_port(), "node", SCRIPT_DIRECTORY / "peers.js", str(port))
        peers = f"http://127.0.0.1:{port}"
        os.sched_setaffinity(0, {wrk_core})
        for round_index in range(options.rounds):
            gate_rates.append(measure_gate(load, *on_sqlite))
            servers = {
                "SQLite": measure_gaptcha(load, *on_sqlite),
                "Baseline": measure_gaptcha(load, *on_baseline) if on_baseline else iter([]),
                "Redis": measure_gaptcha(load, *on_redis),
                "Cap": measure_cap(load, peers),
                "ALTCHA": measure_altcha(load, peers),
            }
            # The order alternates, so that no server always follows the same one.
            for server, measured in list(servers.items())[:: -1 if round_index % 2 else 1]:
                for workload, rate in zip(WORKLOADS, measured, strict=False):
                    rates[workload][server].append(rate)

    for workload, measured_by in rates.items():
        medians = {server: round(statistics.median(each)) for server, each in measured_by.items()}
        on_stores = {store: medians.pop(store) for store in ["SQLite", "Redis"]}
        if "Baseline" in medians:
            ResultRow(
                f"{workload}, on SQLite", RATE, on_stores["SQLite"], "Baseline", medians.pop("Baseline")
            ).write_json()
        best, *others = sorted(medians, key=medians.__getitem__, reverse=True)
        for store, rate in on_stores.items():
            note = ", ".join(f"{other}: {medians[other]:,}" for other in others)
            ResultRow(f"{workload}, on {store}", RATE, rate, best, medians[best], note).write_json()
    verify_rate = statistics.median(rates[WORKLOADS[-1]]["SQLite"])
    ResultRow("Gate requests", RATE, statistics.median(gate_rates), "siteverify", verify_rate).write_json()


if __name__ == "__main__":
    main()
