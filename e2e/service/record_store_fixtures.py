"""Records the SQLite and Redis stores of a release, for crates/store/tests/store/released_stores.rs.

Usage: GAPTCHA_BINARY=PATH python e2e/service/record_store_fixtures.py OUTPUT_DIRECTORY
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import ProcessGroup, ProtocolClient, SiteCredentials, find_free_port, run_gaptcha

TOKEN_COUNT = 5
SITE_FLAGS = {
    "shop": "--host shop.example *.shop.example --contact help@shop.example --allowance 50",
    "Blög 2": "--host blog.example --mode adaptive --extra-poses ok,rock,thumbs_down --escapes-tokens yes",
    # The release stored this mistyped host as `https`.
    "forum": "--host https:/forum.example --movements click_one,zoom_out --allowance 0",
}


def populate_store(processes: ProcessGroup) -> dict[str, Any]:
    """Returns what the store is expected to hold."""

    def run(*arguments: str) -> Any:
        return run_gaptcha(*arguments, *processes.storage)

    credentials: dict[str, Any] = {}
    for name, flags in SITE_FLAGS.items():
        revoked = run("site", "add", name, *flags.split())["secret"]
        valid = [run("site", "rotate", name, "--overlap", minutes)["secret"] for minutes in ("0", "60")]
        codes = [run("site", "pass", name)["code"] for _ in range(2)]
        credentials[name] = {"revoked_secret": revoked, "secrets": valid, "pass_codes": codes}
    run("keys", "rotate")
    sites = run("site", "list")
    sitekey = next(site["sitekey"] for site in sites if site["name"] == "shop")

    node = processes.start_node()
    client = ProtocolClient(node.url, SiteCredentials(sitekey, credentials["shop"]["secrets"][1]))
    for _ in range(TOKEN_COUNT):
        assert client.verify_token(client.request_token()) == "success"
    recorded_at = time.time_ns() // 1000
    node.process.terminate()
    node.process.wait()
    return {"recorded_at": recorded_at, "token_count": TOKEN_COUNT, "sites": sites, "credentials": credentials}


def dump_redis(port: int) -> dict[str, Any]:
    """Each key's value: a string, or an object for a hash."""

    def query(*command: str) -> Any:
        return json.loads(
            subprocess.check_output(["redis-cli", "-h", "127.0.0.1", "-p", str(port), "--json", *command])
        )

    return {key: query("HGETALL" if query("TYPE", key) == "hash" else "GET", key) for key in sorted(query("KEYS", "*"))}


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def main(output_directory: Path) -> None:
    (output_directory / "sqlite").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as directory, ProcessGroup(Path(directory)) as processes:
        write_json(output_directory / "sqlite-expected.json", populate_store(processes))
        for name in ("gaptcha.db", "commits"):
            shutil.copyfile(processes.directory / "data" / name, output_directory / "sqlite" / name)
        processes.start_redis(port := find_free_port())
        write_json(output_directory / "redis-expected.json", populate_store(processes))
        write_json(output_directory / "redis.json", dump_redis(port))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
