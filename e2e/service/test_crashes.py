"""SQLite through `kill -9` and a full disk."""

import random
import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException

from harness import ProcessGroup, ProtocolClient, run_gaptcha, wait_until

ROUND_COUNT = 50
FLAGS = ["--requests-per-minute", "0", "--threads", "1"]


def assert_intact(processes: ProcessGroup) -> None:
    with closing(sqlite3.connect(processes.directory / "data/gaptcha.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def spend_until_the_crash(client: ProtocolClient, spent: list[str | None]) -> None:
    with suppress(OSError, HTTPException):
        while True:
            token = client.request_token()
            assert client.verify_token(token) == "success"
            spent.append(token)


def test_kill_9_under_load_loses_no_site_and_no_mark(processes: ProcessGroup) -> None:
    delays = random.Random(1)
    sites, node = [processes.add_site()], processes.start_node(*FLAGS)
    for round_number in range(ROUND_COUNT):
        client = ProtocolClient(node.url, sites[-1])
        unspent = client.request_token()
        spent: list[str | None] = []
        with ThreadPoolExecutor(5) as pool:
            load = [pool.submit(spend_until_the_crash, client, spent) for _ in range(4)]
            adding = pool.submit(processes.add_site, f"site {round_number}")
            try:
                wait_until(spent.__len__)
                time.sleep(delays.uniform(0, 0.05))
            finally:
                node.kill()
        for worker in load:
            worker.result()
        sites.append(adding.result())

        node = processes.start_node(*FLAGS)
        client.url = node.url
        assert {client.verify_token(token) for token in spent} == {"timeout-or-duplicate"}
        assert client.verify_token(unspent) == "success"

    listed = run_gaptcha("site", "list", *processes.storage)
    assert {site["sitekey"] for site in listed} == {site.sitekey for site in sites}
    assert_intact(processes)


def test_a_full_disk_gives_errors_and_no_corruption(processes: ProcessGroup) -> None:
    """A limit on file size stands in for the disk, since a small file system needs root."""
    node = processes.start_node(*FLAGS, "--log", "off", wrapper=["env", "--ignore-signal=XFSZ"])
    client = ProtocolClient(node.url, processes.add_site())
    tokens = [client.request_token() for _ in range(20)]
    written = (processes.directory / "data/gaptcha.db-wal").stat().st_size
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (written + 30_000, -1))

    while_full = [client.verify_token(token) for token in tokens]
    assert set(while_full) == {"success", "internal-error"}
    assert client.post_json("redeem", **client.solve_puzzle())["code"] == "unavailable"

    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    for token, before in zip(tokens, while_full, strict=True):
        assert client.verify_token(token) == ("timeout-or-duplicate" if before == "success" else "success")
    assert_intact(processes)
