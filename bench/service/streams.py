"""Many camera streams at once against the real server, with this generator on the same machine.

Each client plays a clip back and forth at 12 frames a second, with at most two unanswered, as the
widget does. A clip fails its challenge within seconds, and then starts another. A rejected
client retries after `retry_after`.
"""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness import ProcessGroup, ProtocolClient, ServerNode
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

FRAME_RATE = 12
WARM_UP_SECONDS = 5


@dataclass
class StreamStatistics:
    events: Counter[str] = field(default_factory=Counter)
    replies: list[float] = field(default_factory=list)


def extract_frames(clip: Path, directory: Path) -> list[bytes]:
    fit = f"fps={FRAME_RATE},scale=480:480:force_original_aspect_ratio=decrease"
    ffmpeg = ["ffmpeg", "-v", "error", "-i", str(clip), "-vf", fit, "-q:v", "4"]
    subprocess.run([*ffmpeg, directory / "%04d.jpg"], check=True)
    frames = [file.read_bytes() for file in sorted(directory.glob("*.jpg"))]
    return frames + frames[-2:0:-1]


async def send_frames(
    stream: ClientConnection, frames: list[bytes], sent: deque[float], stats: StreamStatistics
) -> None:
    start = time.monotonic()
    with suppress(ConnectionClosed):
        for index, frame in enumerate(itertools.cycle(frames)):
            await asyncio.sleep(start + index / FRAME_RATE - time.monotonic())
            if len(sent) < 2:
                sent.append(time.monotonic())
                await stream.send(frame)
            else:
                stats.events["skipped"] += 1


async def run_attempt(client: ProtocolClient, frames: list[bytes], stats: StreamStatistics) -> float:
    """Runs one challenge and returns its `retry_after` in seconds."""
    last = await asyncio.to_thread(client.solve_puzzle, "stream")
    if "ticket" in last:
        url = f"{client.url.replace('http', 'ws', 1)}/v1/stream"
        async with connect(url, additional_headers=client.headers, proxy=None, open_timeout=None) as stream:
            await stream.send(json.dumps({"type": "start", "answer": last, "variant": "standard"}))
            if (last := json.loads(await stream.recv()))["type"] == "ready":
                sent: deque[float] = deque()
                camera = asyncio.create_task(send_frames(stream, frames, sent, stats))
                try:
                    while "frame" in (last := json.loads(await stream.recv())):
                        stats.replies.append(time.monotonic() - sent.popleft())
                        stats.events[last["type"]] += 1
                finally:
                    camera.cancel()
    stats.events[last.get("code") or last["type"]] += 1
    return float(last.get("retry_after") or 0)


async def repeat_attempts(client: ProtocolClient, frames: list[bytes], stats: StreamStatistics) -> None:
    await asyncio.sleep(random.uniform(0, WARM_UP_SECONDS / 2))
    while True:
        await asyncio.sleep(await run_attempt(client, frames, stats))


async def measure_streams(node: ServerNode, clients: list[ProtocolClient], frames: list[bytes], seconds: int) -> None:
    stats, memory = StreamStatistics(), []
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(repeat_attempts(client, frames, stats)) for client in clients]
        await asyncio.sleep(WARM_UP_SECONDS)
        stats.events, stats.replies = Counter(), []
        for _ in range(10):
            await asyncio.sleep(seconds / 10)
            memory.append(f"{node.read_memory_megabytes():.0f}")
        for task in tasks:
            task.cancel()
        percentiles = statistics.quantiles(stats.replies, n=100)
        print(f"streams' worth of frames judged: {stats.events['progress'] / seconds / FRAME_RATE:.1f}")
        print(f"reply: median {percentiles[49] * 1e3:.0f} ms, 99% within {percentiles[98] * 1e3:.0f} ms")
        print(f"events: {dict(stats.events)}")
        print(f"memory by tenths: {' '.join(memory)} MB, peak {node.read_memory_megabytes('VmHWM'):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--streams", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--admit", help="the server's --streams, instead of its capacity estimate")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, ProcessGroup(Path(directory)) as processes:
        frames, site = extract_frames(options.clip, Path(directory)), processes.add_site()
        admit = ["--streams", options.admit] if options.admit else []
        node = processes.start_node("--max-wait", "0", *admit)
        addresses = (f"10.{n // 256}.{n % 256}.1" for n in range(options.streams))
        clients = [ProtocolClient(node.url, site, forwarded_for=address) for address in addresses]
        asyncio.run(measure_streams(node, clients, frames, options.seconds))
        metrics = ProtocolClient(node.admin_url, site).send_request("/metrics")[1].decode().splitlines()
        print(*(m for m in metrics if m.startswith(("gaptcha_capacity", "gaptcha_frame_cost"))))


if __name__ == "__main__":
    main()
