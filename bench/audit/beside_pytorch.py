"""The training time that the audit needs to solve as many CAPTCHAs as a PyTorch reader does.

The peer trains first. The audit then gets a growing fraction of the peer's time, until its mean solve
rate is as high. Each run tests on another fifth of the images, and not on the same one for both.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import mean

from commands import JsonLine, get_data_path, run_gaptcha, run_json_lines
from table import ResultRow

PEER_SCRIPT = Path(__file__).with_name("pytorch_reader.py")
#: Each data set's run count and the peer's options. One test of the small set depends on a single
#: image, and on Gregwar's the peer needs far more steps to get above chance.
DATASETS = {
    "kaggle-1070": (5, ["--steps=300"]),
    "django-simple-captcha": (1, ["--steps=1500", "--wide"]),
    "crate-captcha": (1, ["--steps=1500", "--wide"]),
    "gregwar": (1, ["--steps=4000", "--wide"]),
}


def compute_means(runs: list[JsonLine]) -> tuple[float, float]:
    return mean(run["solve_rate"] for run in runs), mean(run["train_seconds"] for run in runs)


def run_audit(directory: Path, seconds: float, seed: int) -> JsonLine:
    with tempfile.TemporaryDirectory() as output_directory:
        return run_gaptcha(
            "audit", directory, f"--seconds={seconds:.2f}", f"--seed={seed}", f"--out={output_directory}/report.html"
        )[0]


def compare_training_times(name: str, factors: list[float], runs: int | None) -> ResultRow:
    directory, (default_run_count, peer_options) = get_data_path("text") / name, DATASETS[name]
    seeds = range(runs or default_run_count)
    peer_solve_rate, peer_seconds = compute_means(
        [
            run_json_lines(sys.executable, PEER_SCRIPT, directory, *peer_options, f"--fold={4 + seed}")[0]
            for seed in seeds
        ]
    )
    for factor in sorted(factors, reverse=True):
        solved, audit_seconds = compute_means([run_audit(directory, peer_seconds / factor, seed) for seed in seeds])
        note = f"Solves {solved:.1%} against {peer_solve_rate:.1%}"
        if round(solved, 6) >= round(peer_solve_rate, 6):
            break
        note += ": **not reached**"
        print(f"{name}, in {audit_seconds:.1f} s against {peer_seconds:.1f}. {note}", file=sys.stderr)
    return ResultRow(f"Audit of {name}", "s", audit_seconds, "PyTorch", peer_seconds, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--faster", type=float, nargs="+", default=[6, 4, 3, 2, 1], help="the speed-ups to try")
    parser.add_argument("--runs", type=int, help="the number of runs per mean")
    options = parser.parse_args()
    for name in options.sets:
        compare_training_times(name, options.faster, options.runs).write_json()


if __name__ == "__main__":
    main()
