"""Packs the two lite models for MediaPipe 1.x, which requires metadata on their input range.

usage: bundle.py MODEL_DIRECTORY OUT.task     (needs mediapipe 0.10.21, which can write that metadata)
"""

import sys
import zipfile
from pathlib import Path

from mediapipe.tasks.python.metadata.metadata_writers.metadata_writer import MetadataWriter

# Each file, its name in the bundle, and how many outputs it has.
MODELS = [
    ("palm_detection_lite.tflite", "hand_detector.tflite", 2),
    ("hand_landmark_lite.tflite", "hand_landmarks_detector.tflite", 4),
]

with zipfile.ZipFile(sys.argv[2], "w") as archive:
    for file, name, outputs in MODELS:
        writer = MetadataWriter.create(bytearray(Path(sys.argv[1], file).read_bytes()))
        writer.add_general_info(name).add_image_input([0.0], [255.0])
        for _ in range(outputs):
            writer.add_feature_output()
        archive.writestr(name, bytes(writer.populate()[0]))
