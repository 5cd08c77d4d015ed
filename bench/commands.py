"""Subprocess and test data helpers for the benchmarks."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

JsonLine = dict[str, Any]


def get_data_path(name: str) -> Path:
    return Path(os.environ["GAPTCHA_TEST_DATA"], name)


def run_json_lines(*command: str | Path) -> list[JsonLine]:
    """Runs `command` and parses its standard output as JSON Lines."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    # Gaptcha exits with status 1 after printing a negative verdict, which is not an error.
    if result.returncode and not (result.returncode == 1 and result.stdout and not result.stderr):
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return [json.loads(line) for line in result.stdout.splitlines()]


def run_gaptcha(*arguments: str | Path) -> list[JsonLine]:
    return run_json_lines(os.environ["GAPTCHA_BINARY"], "--json", *arguments)
