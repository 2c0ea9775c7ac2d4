"""The `onnxruntime` runner."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime as ort

LEVELS = {"all": "ENABLE_ALL", "extended": "ENABLE_EXTENDED", "basic": "ENABLE_BASIC", "none": "DISABLE_ALL"}
# The types that NumPy lacks: onnxruntime's name to ours, ONNX's number and the width in bits.
SPECIAL = {
    "tensor(bfloat16)": ("bfloat16", 16, 16),
    "tensor(float8e4m3fn)": ("float8_e4m3fn", 17, 8),
    "tensor(float8e4m3fnuz)": ("float8_e4m3fnuz", 18, 8),
    "tensor(float8e5m2)": ("float8_e5m2", 19, 8),
    "tensor(float8e5m2fnuz)": ("float8_e5m2fnuz", 20, 8),
    "tensor(uint4)": ("uint4", 21, 4),
    "tensor(int4)": ("int4", 22, 4),
    "tensor(float4e2m1)": ("float4_e2m1fn", 23, 4),
    "tensor(float8e8m0)": ("float8_e8m0fnu", 24, 8),
    "tensor(uint2)": ("uint2", 25, 2),
    "tensor(int2)": ("int2", 26, 2),
}


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def load(path: str, opt: str = "all", provider: str = "CPU", **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    def group(prefix: str) -> dict[str, str]:
        return {key.removeprefix(prefix): value for key, value in keys.items() if key.startswith(prefix)}

    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, "ORT_" + LEVELS[opt])
    options.intra_op_num_threads = int(keys.get("threads", 0))
    options.log_severity_level = 3
    for key, value in group("config.").items():
        options.add_session_config_entry(key, value)
    if "custom_ops" in keys:
        options.register_custom_ops_library(keys["custom_ops"])
    provider = provider.removesuffix("ExecutionProvider") + "ExecutionProvider"
    session = ort.InferenceSession(path, options, [(provider, group("provider."))], enable_fallback=False)
    names = [output.name for output in session.get_outputs()]
    types = {port.name: port.type for port in session.get_inputs() + session.get_outputs()}
    for type_name in types.values():
        if type_name not in SPECIAL and any(special in type_name for special in SPECIAL):
            raise CannotPassError(f"onnxruntime's Python interface takes and gives no {type_name}")
    if not SPECIAL.keys() & types.values():
        return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))

    def run_special(inputs: dict[str, Any]) -> dict[str, Any]:
        values = {name: to_value(x, types[name]) if types.get(name) in SPECIAL else x for name, x in inputs.items()}
        if not any(types[name] in SPECIAL for name in names):
            return dict(zip(names, session.run(names, values), strict=True))
        for name, type_name in types.items():
            if not type_name.startswith("tensor(") or (type_name == "tensor(string)" and name in inputs):
                raise CannotPassError(f"a {type_name} cannot be passed along with an output type that NumPy lacks")
        values = {name: to_value(array, types.get(name, "")) for name, array in inputs.items()}
        return dict(zip(names, map(from_value, session.run_with_ort_values(names, values)), strict=True))

    return run_special


def to_value(array: np.ndarray, type_name: str) -> Any:
    if type_name not in SPECIAL:
        return ort.OrtValue.ortvalue_from_numpy(array)
    _, number, bits = SPECIAL[type_name]
    data = array.tobytes()
    if bits < 8:
        data = np.packbits(np.unpackbits(array.reshape(-1, 1), 1, bits, "little"), bitorder="little").tobytes()
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, number)
    ctypes.memmove(value.data_ptr(), data, len(data))
    return value


def from_value(value: Any) -> Any:
    if value.data_type() not in SPECIAL:
        return value.numpy()
    name, _, bits = SPECIAL[value.data_type()]
    count = int(np.prod(value.shape()))
    data = np.frombuffer(ctypes.string_at(value.data_ptr(), (count * bits + 7) // 8), np.uint8)
    if bits < 8:
        data = np.packbits(np.unpackbits(data, None, count * bits, "little").reshape(-1, bits), 1, "little")
    return data.view(np.dtype(f"u{(bits + 7) // 8}", metadata={"type": name})).reshape(value.shape())


# The rest is not part of run.py.


def describe(opt: str = "all", provider: str = "CPU", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    if opt not in LEVELS:
        raise ValueError(f"opt is one of {', '.join(LEVELS)}")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    if provider.removesuffix("ExecutionProvider") + "ExecutionProvider" not in ort.get_available_providers():
        raise ValueError(f"the installed providers are {', '.join(ort.get_available_providers())}")
    if any(key != "custom_ops" and not key.startswith(("provider.", "config.")) for key in keys):
        raise ValueError("the keys are opt, provider, provider.KEY, config.KEY, custom_ops, threads and python")
    if "custom_ops" in keys:
        try:
            ort.SessionOptions().register_custom_ops_library(keys["custom_ops"])
        except Exception as error:
            raise ValueError(f"its custom_ops library does not load: {error}") from error
    return f"onnxruntime {ort.__version__}"
