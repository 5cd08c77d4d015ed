"""Startup time and the latency of the dashboard and metrics, as sites and their counters grow.

The counters are synthetic: each active site has 40 events in every hour of 30 days, and refusals
by its allowance in every hour, so that the overview ranks it first and reads its counters.
"""

import json
import sqlite3
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import ProcessGroup, ProtocolClient, SiteCredentials

HOUR_COUNT = 30 * 24
EVENTS = [f"{kind}:{n}" for kind in ["passed", "failed", "left", "turned_away", "seconds"] for n in range(8)]
#: The number of sites, and of active ones among them.
SIZES = [(1, 1), (500, 10), (5000, 100)]


def fill_database(database: Path, site: SiteCredentials, site_count: int, active_count: int) -> None:
    keys = [site.sitekey, *(str(uuid.uuid4()) for _ in range(site_count - 1))]
    now = int(time.time() // 3600)
    with closing(sqlite3.connect(database)) as db, db:
        (text,) = db.execute("SELECT text FROM records WHERE name = ?", [site.sitekey]).fetchone()
        record = json.loads(text)
        copies = (record | {"key": key, "name": f"site-{key[:8]}", "secrets": []} for key in keys[1:])
        db.executemany("INSERT INTO records VALUES (?, ?)", ((copy["key"], json.dumps(copy)) for copy in copies))
        active_keys = sorted(keys[:active_count])
        events = [("#limits", f"allowance_empty:{record['allowance']}:{key}") for key in active_keys]
        events += [(key, event) for key in active_keys for event in EVENTS]
        counters = ((hour, *event) for hour in range(now - HOUR_COUNT + 1, now + 1) for event in events)
        db.executemany("INSERT INTO counts VALUES (?, ?, ?, 7)", counters)


def measure_median(operation: Callable[[], object]) -> str:
    times = []
    for _ in range(9):
        start = time.monotonic()
        operation()
        times.append(time.monotonic() - start)
    return f"{statistics.median(times) * 1e3:.0f} ms"


def measure_node(processes: ProcessGroup, site: SiteCredentials) -> list[str]:
    startup = measure_median(lambda: processes.start_node().kill())
    node = processes.start_node()
    idle_memory = f"{node.read_memory_megabytes():.0f} MB"

    def fetch_page(path: str) -> None:
        assert ProtocolClient(node.admin_url, site).send_request(path)[0] == 200

    paths = ["/", f"/{site.sitekey}?day", f"/{site.sitekey}?month", "/metrics"]
    return [startup, idle_memory, *(measure_median(partial(fetch_page, path)) for path in paths)]


def main() -> None:
    print("| Sites | Active | Start to ready | Idle memory | Overview | A site, 24 hours | 30 days | Metrics |")
    print("|--:" * 8 + "|")
    for site_count, active_count in SIZES:
        with tempfile.TemporaryDirectory() as directory, ProcessGroup(Path(directory)) as processes:
            site = processes.add_site()
            fill_database(Path(directory, "data/gaptcha.db"), site, site_count, active_count)
            print("|", " | ".join([f"{site_count:,}", str(active_count), *measure_node(processes, site)]), "|")


if __name__ == "__main__":
    main()
