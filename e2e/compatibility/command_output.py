"""The `--json` output of every command, on small inputs."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import ProcessGroup
from harness.processes import BINARY
from json_shape import describe_shape

IPN_CLIPS = {"swipe_left_ref_01": "G05", "swipe_left_ref_02": "G05", "zoom_out_ref_02": "G11", "zoom_out_ref_03": "G11"}

COMMANDS = {
    "site add": "site add shop --host shop.example --contact help@shop.example --extra-poses ok --movements zoom_in",
    "site set": "site set shop --mode adaptive",
    "site list": "site list",
    "site rotate": "site rotate shop",
    "site pass": "site pass shop",
    "keys rotate": "keys rotate",
    "site remove": "site remove shop",
    "models fetch": "models fetch",
    "audit": "audit text --steps 2 --learnability",
    "audit segmented": "audit text --steps 2 --reader segmented",
    "paper sparse-cnn": "paper sparse-cnn text --filters 2 --epochs 1 --seeds 1",
    "paper ga-mlp poses": "paper ga-mlp poses --runs 1",
    "paper ga-mlp movements": "paper ga-mlp ipn --runs 1",
    "hand inspect photo": "hand inspect poses/palm",
    "hand inspect skin": "hand inspect poses/palm --tracker skin",
    "hand inspect video": "hand inspect ipn/videos/swipe_left_ref_01.mp4",
    "hand verify script": "hand verify counting.mp4 --script one,two,three,four",
    "hand verify random": "hand verify clip.mp4 --random 1 --seed 1",
    "hand eval poses": "hand eval poses --spoil 1 --no-hand no-hand",
    "hand eval movements": "hand eval ipn --fps 6",
    "hand train poses": "hand train poses --seeds 1",
    "hand train movements": "hand train ipn --seeds 1",
}


def copy_inputs(directory: Path) -> None:
    data = Path(os.environ["GAPTCHA_TEST_DATA"])
    subsets = [("text", "text/kaggle-1070/*.png", 60), ("no-hand", "no-hand/*.jpg", 1)]
    subsets += [(f"poses/{pose}", f"poses/val/{pose}/*.jpg", 5) for pose in ["fist", "palm", "two"]]
    # One wrong label, so that the list of misread photos is never empty.
    subsets += [("poses/two", "poses/val/call/*.jpg", 1)]
    subsets += [("ipn/videos", f"clips/ipn/{name}.mp4", 1) for name in IPN_CLIPS]
    for destination, pattern, file_count in subsets:
        (directory / destination).mkdir(parents=True, exist_ok=True)
        for source in sorted(data.glob(pattern))[:file_count]:
            shutil.copy(source, directory / destination)
    shutil.copy(data / "clips/ipn/click_2f_ref_01.mp4", directory / "clip.mp4")
    shutil.copy(data / "clips/sequences/p01-count.mp4", directory / "counting.mp4")
    segments = "".join(f"{name},{label},0,1,200,200\n" for name, label in IPN_CLIPS.items())
    (directory / "ipn/Annot_TestList.txt").write_text(segments)


def describe_json_output(processes: ProcessGroup) -> Iterator[str]:
    copy_inputs(processes.directory)
    for name, arguments in COMMANDS.items():
        command = [BINARY, "--json", *arguments.split()]
        result = subprocess.run(command, cwd=processes.directory, capture_output=True, text=True, check=False)
        # Status 1 is a negative verdict.
        assert result.returncode in [0, 1], f"{arguments}: {result.stderr}"
        for line in result.stdout.splitlines():
            yield from describe_shape(f"{name} $", json.loads(line))
