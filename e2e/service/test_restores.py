"""Restores, locks and moves between stores, with real processes."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

from harness import ProcessGroup, ProtocolClient, find_free_port, run_gaptcha
from harness.processes import BINARY

FLAGS = ["--requests-per-minute", "0", "--threads", "1"]


def test_a_stale_wal_does_not_hide_a_restore(processes: ProcessGroup) -> None:
    database, copy = processes.directory / "data/gaptcha.db", processes.directory / "copy.db"
    site, node = processes.add_site(), processes.start_node(*FLAGS)
    client = ProtocolClient(node.url, site)
    tokens = [client.request_token() for _ in range(150)]
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as destination:
        source.backup(destination)
    assert {client.verify_token(token) for token in tokens} == {"success"}
    node.process.terminate()
    node.process.wait()
    node = processes.start_node(*FLAGS)
    assert ProtocolClient(node.url, site).request_token()
    node.kill()

    shutil.copyfile(copy, database)
    opening = subprocess.run([BINARY, "site", "list", *processes.storage], capture_output=True, text=True, check=False)
    assert str(database) in opening.stderr
    if opening.returncode != 0:
        assert "delete gaptcha.db-wal and gaptcha.db-shm" in opening.stderr
        for suffix in ("db-wal", "db-shm"):
            database.with_suffix(f".{suffix}").unlink()
    client.url = processes.start_node(*FLAGS).url
    assert {client.verify_token(token) for token in tokens} == {"timeout-or-duplicate"}
    assert client.verify_token(client.request_token()) == "success"


def test_a_verification_behind_a_lock_keeps_its_token(processes: ProcessGroup) -> None:
    client = ProtocolClient(processes.start_node(*FLAGS).url, processes.add_site())
    token = client.request_token()
    with closing(sqlite3.connect(processes.directory / "data/gaptcha.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        assert client.verify_token(token) == "internal-error"
    assert client.verify_token(token) == "success"


def test_a_running_deployment_moves_to_redis_and_back(processes: ProcessGroup) -> None:
    site, sqlite_flags = processes.add_site(), processes.storage
    codes = [run_gaptcha("site", "pass", "shop", *sqlite_flags)["code"] for _ in range(2)]
    client = ProtocolClient(processes.start_node(*FLAGS).url, site)
    backup = str(processes.directory / "backup.json")

    processes.start_redis(find_free_port())
    redis_flags, redis_node = processes.storage, processes.start_node(*FLAGS, *sqlite_flags)
    warning = next(line for line in redis_node.log.read_text().splitlines() if "has no sites" in line)
    assert redis_flags[1] in warning
    assert sqlite_flags[1] in warning
    processes.storage = ["--data", str(processes.directory / "new")]
    sqlite_node = processes.start_node(*FLAGS)

    moves = [(sqlite_flags, redis_flags, redis_node), (redis_flags, processes.storage, sqlite_node)]
    for (source, destination, node), code in zip(moves, codes, strict=True):
        token = client.request_token()
        run_gaptcha("backup", backup, *source)
        assert client.verify_token(token) == "success"
        assert run_gaptcha("restore", backup, *destination)["restored"] == ["shop"]
        client.url = node.url
        # With another signing key, the error would be `invalid-input-response`.
        assert client.verify_token(token) == "timeout-or-duplicate"
        assert client.verify_token(client.post_json("pass", sitekey=site.sitekey, code=code)["token"]) == "success"
