"""MediaPipe on a directory of JPEGs, printing a line per file as `gaptcha hand inspect --json` does.

usage: mediapipe_reader.py (photos|frames) DIRECTORY BUNDLE.task
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import mediapipe
import numpy

LandmarkFunction = Callable[[Any], Any]


def create_solution_landmarker(is_static_image: bool) -> LandmarkFunction:
    """The interface of 0.10, which carries its own copy of the lite models."""
    hands = mediapipe.solutions.hands.Hands(is_static_image, max_num_hands=1, model_complexity=0)

    def detect_landmarks(rgb: Any) -> Any:
        found = hands.process(rgb).multi_hand_landmarks
        return found[0].landmark if found else None

    return detect_landmarks


def create_task_landmarker(is_static_image: bool, bundle: Path) -> LandmarkFunction:
    """The interface of 1.x, given the same two models."""
    vision = mediapipe.tasks.vision
    options = vision.HandLandmarkerOptions(
        base_options=mediapipe.tasks.BaseOptions(model_asset_path=str(bundle)),
        running_mode=vision.RunningMode.IMAGE if is_static_image else vision.RunningMode.VIDEO,
    )
    hands = vision.HandLandmarker.create_from_options(options)
    timestamps_ms = count(step=83)

    def detect_landmarks(rgb: Any) -> Any:
        image = mediapipe.Image(image_format=mediapipe.ImageFormat.SRGB, data=rgb)
        result = hands.detect(image) if is_static_image else hands.detect_for_video(image, next(timestamps_ms))
        return result.hand_landmarks[0] if result.hand_landmarks else None

    return detect_landmarks


def main() -> None:
    is_static_image, directory, bundle = sys.argv[1] == "photos", Path(sys.argv[2]), Path(sys.argv[3])
    cv2.setNumThreads(1)
    version = mediapipe.__version__
    detect_landmarks = (
        create_solution_landmarker(is_static_image)
        if version.startswith("0.")
        else create_task_landmarker(is_static_image, bundle)
    )
    for path in sorted(directory.rglob("*.jpg")):
        jpeg = numpy.fromfile(path, numpy.uint8)
        start = time.perf_counter()
        rgb = cv2.cvtColor(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
        hand = detect_landmarks(rgb)
        ms = 1000 * (time.perf_counter() - start)
        height, width = rgb.shape[:2]
        points = [[point.x * width, point.y * height] for point in hand] if hand else None
        print(json.dumps({"file": str(path), "landmarks": points, "ms": ms, "version": version}))


if __name__ == "__main__":
    main()
