"""Prints LiteRT's outputs for a fixed pattern: the file crates/nn/src/infer/tests/litert.txt.

usage: litert_outputs.py MODEL_DIRECTORY     (needs the ai-edge-litert package)
"""

import sys
from pathlib import Path

import numpy
from ai_edge_litert.interpreter import Interpreter

MAX_VALUE_COUNT = 300


def main() -> None:
    for name in ("hand_landmark_lite.tflite", "palm_detection_lite.tflite"):
        model = Interpreter(str(Path(sys.argv[1], name)))
        model.allocate_tensors()
        source = model.get_input_details()[0]
        _, y, x, channel = numpy.indices(source["shape"])
        pattern = (x * x // 37 + y * (3 + channel) + x * y // 53) % 256 / 255
        model.set_tensor(source["index"], pattern.astype(numpy.float32))
        model.invoke()
        for index, output in enumerate(model.get_output_details()):
            values = model.get_tensor(output["index"]).ravel()
            # Odd, and prime to the 18 values of an anchor, so that every kind of value is sampled.
            step = 1 + len(values) // MAX_VALUE_COUNT // 6 * 6
            print(name, index, step, *(f"{value:.5f}" for value in values[::step]))


if __name__ == "__main__":
    main()
