"""Runs settings through biopsy's drivers, each in a child process, and holds the results against the witness's."""

import contextlib
import faulthandler
import importlib
import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
from npz_files import load_values, save_values

# A driver and its keys, by the name of an implementation.
WITNESS = {".onnx": ("onnx_spec_driver", {}), ".tflite": ("tflite_spec_driver", {})}
OTHERS = {
    ".onnx": {
        "onnxruntime": ("onnxruntime_driver", {"opt": "none", "threads": "1"}),
        "newest": ("onnxruntime_driver", {"opt": "none", "threads": "1"}),  # For an interpreter that has it.
        "evaluator": ("onnx_reference_driver", {}),
        "body": ("onnx_spec_driver", {"source": "bodies"}),
        "openvino": ("openvino_driver", {}),
    },
    ".tflite": {
        "reference": ("litert_driver", {"kernels": "reference"}),
        "builtin": ("litert_driver", {"kernels": "builtin"}),
        "xnnpack": ("litert_driver", {"kernels": "xnnpack"}),
        "openvino": ("openvino_driver", {}),
    },
}
AGREES, DIFFERS, REFUSES = "agrees", "differs", "refuses"


def outputs_of(driver, keys, model, inputs):
    """Through files, as in a worker. For an error, its text."""
    try:
        save_values(model.with_name("outputs.npz"), driver.load(str(model), **keys)(load_values(inputs)))
        return load_values(model.with_name("outputs.npz"))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def run_all(implementation, settings):
    """The outputs for each setting, or why there are none. A child goes on until one crashes it."""
    name, keys = implementation
    driver = importlib.import_module(name)
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs, told = Path(scratch, "inputs.npz"), Path(scratch, "results")
        while len(results) < len(settings):
            if os.fork() == 0:
                try:
                    faulthandler.disable()
                    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                    with open(told, "wb", buffering=0) as file:
                        for setting in settings[len(results) :]:
                            model = Path(scratch, "model" + setting.extension)
                            content, values = setting.built()
                            model.write_bytes(content)
                            save_values(inputs, values)
                            file.write(pickle.dumps(outputs_of(driver, keys, model, inputs)))
                finally:
                    os._exit(0)
            os.wait()
            with open(told, "rb") as file, contextlib.suppress(EOFError):
                while True:
                    results.append(pickle.load(file))
            if len(results) < len(settings):
                results.append("it crashes")
    return results


def departure(got, wanted, setting):
    """How one value differs from the witness's; empty if it does not."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        got, wanted = ([np.array(list(part)) for part in (x, x.values())] for x in (got, wanted))
    if isinstance(wanted, list) and isinstance(got, list) and len(got) == len(wanted):
        return next(filter(None, (departure(*pair, setting) for pair in zip(got, wanted, strict=True))), "")
    if not isinstance(wanted, np.ndarray) or not isinstance(got, np.ndarray):
        return "" if got is None and wanted is None else f"{type(got).__name__} for {type(wanted).__name__}"
    if wanted.dtype.kind in "SU":
        got, wanted = (np.char.encode(x) if x.dtype.kind == "U" else x for x in (got, wanted))
    elif got.dtype != wanted.dtype:
        return f"{got.dtype} for {wanted.dtype}"
    if got.shape != wanted.shape:
        return f"{got.shape} for {wanted.shape}"
    if wanted.dtype.kind in "fc":
        has_halves = any(getattr(x, "dtype", None) == np.float16 for x in [wanted, *setting.operands])
        rtol = 4e-3 if has_halves else 1e-4
        peak = float(np.abs(wanted[np.abs(wanted) < 1e3]).max(initial=0))
        is_close = np.isclose(got, wanted, rtol, 1e-6 + max(rtol / 10, setting.peak) * peak, equal_nan=True)
    else:
        is_close = np.abs(got.astype(float) - wanted) <= setting.steps if setting.steps else got == wanted
    if np.all(is_close):
        return ""
    return f"{got[~is_close][:3]} for {wanted[~is_close][:3]}, {np.sum(~is_close)} of {wanted.size}"


def verdict(got, wanted, setting):
    """One of AGREES, DIFFERS and REFUSES, and how. Outputs on which the witness abstains do not count."""
    if isinstance(got, str) or not set(wanted) <= set(got):
        return REFUSES, " ".join(str(got).split())[:200]
    how = next(filter(None, (departure(got[name], value, setting) for name, value in wanted.items())), "")
    return DIFFERS if how else AGREES, how


def hear(settings, names):
    """For each setting: the witness's outputs or its reason, and the verdict on each named implementation."""
    extension = settings[0].extension
    own = run_all(WITNESS[extension], settings)
    verdicts = [{} for _ in settings]
    answered = [i for i, outputs in enumerate(own) if not isinstance(outputs, str)]
    for name in names:
        for i, got in zip(answered, run_all(OTHERS[extension][name], [settings[i] for i in answered]), strict=True):
            verdicts[i][name] = verdict(got, own[i], settings[i])
    return list(zip(settings, own, verdicts, strict=True))
