"""What a user would write to compare many samples: plain_loop.py MODEL.onnx FOLDER"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort


def main(model: str, folder: str) -> None:
    plain = ort.SessionOptions()
    plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    runner, reference = ort.InferenceSession(model), ort.InferenceSession(model, plain)
    agreeing = 0
    for file in sorted(Path(folder).iterdir()):
        inputs = dict(np.load(file))
        agreeing += all(map(np.allclose, runner.run(None, inputs), reference.run(None, inputs)))
    print(agreeing)


if __name__ == "__main__":
    main(*sys.argv[1:])
