"""Converts with onnx2tf, in whose environment it runs.

Usage: from_onnx.py FOLDER [FAULTY.tflite]

Without a further file it writes converted.tflite from original.onnx. With one it runs the check of `onnx2tf -cotof` on
that, and prints a line of JSON with the value at which the cosine first leaves 1, or for integers falls most.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx2tf
from onnx2tf.utils.flatbuffer_direct_op_error_report import generate_op_error_report

NAMES = "correspondence.json"
# Far above what the unharmed float models show.
LEAST_FALL = 1e-6


def convert(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(onnx.load(folder / "original.onnx"), f"{scratch}/model.onnx")
        onnx2tf.convert(
            f"{scratch}/model.onnx",
            output_folder_path=scratch,
            not_use_onnxsim=True,
            report_op_coverage=True,
            verbosity="error",
        )
        shutil.move(f"{scratch}/model_float32.tflite", folder / "converted.tflite")
        shutil.move(f"{scratch}/model_tensor_correspondence_report.json", folder / NAMES)


def whole_command(folder: Path) -> float:
    """The seconds of `onnx2tf -cotof`, which cannot check a file without converting again."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(folder / "original.onnx", scratch)
        start = time.perf_counter()
        command = [sys.executable, "-m", "onnx2tf", "-i", "original.onnx", "-nuo", "-cotof"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        return time.perf_counter() - start


def check(folder: Path, faulty: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = []
        for name, array in np.load(folder / "inputs.npz").items():
            np.save(f"{scratch}/{name}.npy", array)
            inputs.append([name, f"{scratch}/{name}.npy"])
        start = time.perf_counter()
        generate_op_error_report(
            onnx_path=str(folder / "original.onnx"),
            tflite_path=faulty,
            output_dir=scratch,
            output_json=f"{scratch}/report.json",
            tensor_correspondence_report=str(folder / NAMES),
            custom_input_op_name_np_data_path=inputs,
        )
        seconds = time.perf_counter() - start
        records = json.loads(Path(scratch, "report.json").read_text())["records"]
    compared = sorted((row for row in records if row["status"] == "compared"), key=lambda row: row["identifier"])
    falls = -np.diff([1.0] + [row["cosine_similarity"] for row in compared])
    is_quantized = any(row["tflite_dtype_raw"] == "int8" for row in compared) or "int8" in folder.name
    first = np.argmax(falls if is_quantized else falls > LEAST_FALL)
    return {"value": compared[first]["tflite_tensor_name"], "seconds": seconds, "whole_seconds": whole_command(folder)}


if __name__ == "__main__":
    if sys.argv[2:]:
        print(json.dumps(check(Path(sys.argv[1]), sys.argv[2])))
    else:
        convert(Path(sys.argv[1]))
