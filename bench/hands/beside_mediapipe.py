"""Gaptcha and MediaPipe alternately on one core, from JPEG bytes to a hand. A figure is a median."""

import argparse
import math
import os
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median

from commands import JsonLine, get_data_path, run_gaptcha, run_json_lines
from table import ResultRow

SCRIPT_DIRECTORY = Path(__file__).parent
#: The clips that make the stream, and the stride of the photos that are also enlarged.
CLIPS = "clips/ipn/[cp]*.mp4"
ENLARGED_PHOTO_STRIDE = 16


def convert_to_jpegs(sources: list[Path], filters: str, directory: Path) -> Path:
    """Writes the sources' frames, one after another, as JPEGs of the widget's quality."""
    directory.mkdir()
    for index, source in enumerate(sources):
        output = ["-vf", filters, "-q:v", "5", str(directory / f"{index:03}-%05d.jpg")]
        subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-i", str(source), *output], check=True)
    return directory


def compute_landmark_distance(ours: list[JsonLine], theirs: list[JsonLine]) -> float:
    """The median, over hands that both find, of the landmarks' mean distance in hand sizes."""
    found = {line["file"]: line["landmarks"] for line in ours}
    distances = []
    for line in theirs:
        if (peer := line["landmarks"]) and (own := found.get(line["file"])):
            size = max(max(axis) - min(axis) for axis in zip(*peer, strict=True))
            distances.append(mean(map(math.dist, own, peer)) / size)
    return float(median(distances))


def get_durations_ms(results: list[JsonLine]) -> list[float]:
    return [line["ms"] for line in results]


@dataclass
class Comparison:
    pythons: list[Path]
    bundle: Path
    rounds: int

    def compare(self, work: str, directory: Path, is_stream: bool) -> ResultRow:
        ours: list[JsonLine] = []
        peers: dict[str, list[JsonLine]] = defaultdict(list)
        for _ in range(self.rounds):
            ours += [
                line for line in run_gaptcha("hand", "inspect", *["--sequence"] * is_stream, directory) if "ms" in line
            ]
            for python in self.pythons:
                mode = "frames" if is_stream else "photos"
                results = run_json_lines(python, SCRIPT_DIRECTORY / "mediapipe_reader.py", mode, directory, self.bundle)
                peers[f"MediaPipe {results[0]['version']}"] += results
        peer, theirs = min(peers.items(), key=lambda item: median(get_durations_ms(item[1])))
        found = [sum(bool(line["landmarks"]) for line in side) // self.rounds for side in (ours, theirs)]
        note = (
            f"Mean {mean(get_durations_ms(ours)):.1f} ms against {mean(get_durations_ms(theirs)):.1f}. "
            f"Hands in {found[0]} of {len(ours) // self.rounds} against {found[1]}, "
            f"{compute_landmark_distance(ours, theirs):.1%} apart"
        )
        return ResultRow(work, "ms", median(get_durations_ms(ours)), peer, median(get_durations_ms(theirs)), note)

    def compare_verdict(self, clips: list[Path], tracked: ResultRow) -> ResultRow:
        """No clip lasts for two chases, so every frame is judged."""
        runs = [run_gaptcha("hand", "verify", clip, "--script=chase,chase")[0] for clip in clips * self.rounds]
        note = "With the steps and liveness checks, which the peer lacks"
        return replace(tracked, work="The same, to a verdict", ours=median(get_durations_ms(runs)), note=note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pythons", type=Path, nargs=2, required=True, help="with MediaPipe 0.10.21, and with 1.x")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    photos, clips = get_data_path("poses/val"), sorted(get_data_path("").glob(CLIPS))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        comparison = Comparison(options.pythons, scratch / "hands.task", options.rounds)
        run_json_lines(
            options.pythons[0],
            SCRIPT_DIRECTORY / "bundle.py",
            run_gaptcha("models", "fetch")[0]["folder"],
            comparison.bundle,
        )
        frames = convert_to_jpegs(clips, "fps=12,scale=480:360", scratch / "frames")
        large_frames = convert_to_jpegs(clips, "fps=12,scale=1280:960", scratch / "large-frames")
        sampled_photos = sorted(photos.rglob("*.jpg"))[::ENLARGED_PHOTO_STRIDE]
        large_photos = convert_to_jpegs(sampled_photos, "scale=sqrt(12e6*a):-1,noise=alls=8", scratch / "large-photos")

        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        tracked = comparison.compare("A tracked frame, 480x360", frames, is_stream=True)
        tracked.write_json()
        comparison.compare_verdict(clips, tracked).write_json()
        comparison.compare("A tracked frame, 1280x960", large_frames, is_stream=True).write_json()
        comparison.compare("A new photo, about 512x683", photos, is_stream=False).write_json()
        comparison.compare("A new photo, 12 megapixels", large_photos, is_stream=False).write_json()


if __name__ == "__main__":
    main()
