"""Converts benchmark results from JSON Lines on standard input to a Markdown table."""

import json
import sys
from dataclasses import asdict, dataclass

RATE = "per second"


@dataclass
class ResultRow:
    """One workload, measured on Gaptcha and on the fastest peer."""

    work: str
    #: A unit of time, or `RATE`.
    unit: str
    ours: float
    peer: str
    theirs: float
    note: str = ""

    def write_json(self) -> None:
        print(json.dumps(asdict(self)), flush=True)

    def format_markdown(self) -> str:
        speedup = self.ours / self.theirs if self.unit == RATE else self.theirs / self.ours
        ours, theirs = self.format_value(self.ours), self.format_value(self.theirs)
        return f"| {self.work} | {ours} | {self.peer} | {theirs} | {speedup:.1f}x | {self.note} |"

    def format_value(self, number: float) -> str:
        if self.unit == RATE:
            return f"{number:,.0f}/s"
        return f"{number:.{2 if number < 10 else 1}f} {self.unit}"


def main() -> None:
    print("| Workload | Gaptcha | Best peer | Peer result | Speedup | Notes |\n|---|--:|---|--:|--:|---|", flush=True)
    for line in sys.stdin:
        # Other lines, such as --help output, pass through unchanged.
        print(ResultRow(**json.loads(line)).format_markdown() if line.startswith('{"') else line.rstrip(), flush=True)


if __name__ == "__main__":
    main()
