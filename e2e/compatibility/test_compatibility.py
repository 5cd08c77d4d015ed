"""Every interface of release 0.1.0 is still offered. Additions and reworded help are allowed.

Each file in release-0.1.0/ lists one interface, a fact per line. Run this module as a script to
record them from the binary in GAPTCHA_BINARY and the source tree in GAPTCHA_SOURCE.
"""

import tempfile
from pathlib import Path

import pytest
from command_line import describe_config_keys, describe_help
from command_output import describe_json_output
from harness import ProcessGroup
from service_api import describe_service, describe_wire_types

FIXTURE_DIRECTORY = Path(__file__).parent / "release-0.1.0"
INTENDED_CHANGES = Path(__file__).parent / "intended-changes.txt"
INTERFACES = {
    "help": describe_help,
    "config-keys": describe_config_keys,
    "json-output": describe_json_output,
    "service": describe_service,
    "wire-types": describe_wire_types,
}


def read_lines(path: Path) -> set[str]:
    return {line for line in path.read_text().splitlines() if line and not line.startswith("#")}


@pytest.mark.parametrize("interface", INTERFACES)
def test_the_released_interface_is_still_offered(processes: ProcessGroup, interface: str) -> None:
    expected = read_lines(FIXTURE_DIRECTORY / f"{interface}.txt") - read_lines(INTENDED_CHANGES)
    missing = sorted(expected - set(INTERFACES[interface](processes)))
    assert expected and not missing, f"restore these, or list them in {INTENDED_CHANGES.name}:\n" + "\n".join(missing)


def record_fixtures() -> None:
    for interface, describe in INTERFACES.items():
        with tempfile.TemporaryDirectory() as directory, ProcessGroup(Path(directory)) as processes:
            lines = set(describe(processes))
        # A path's line is implied by the line that gives its type.
        lines -= {line.rpartition(": ")[0] for line in lines}
        (FIXTURE_DIRECTORY / f"{interface}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    record_fixtures()
