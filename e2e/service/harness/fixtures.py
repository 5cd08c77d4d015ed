"""Shared pytest fixtures."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from .processes import ProcessGroup


@pytest.fixture
def processes(tmp_path: Path) -> Iterator[ProcessGroup]:
    with ProcessGroup(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def frame() -> bytes:
    """A photo with no hand in it."""
    return min(Path(os.environ["GAPTCHA_TEST_DATA"], "no-hand").glob("*.jpg")).read_bytes()


@pytest.fixture(scope="session")
def hand_frame() -> bytes:
    """A photo of an open hand."""
    return min(Path(os.environ["GAPTCHA_TEST_DATA"], "poses/val/palm").glob("*.jpg")).read_bytes()
