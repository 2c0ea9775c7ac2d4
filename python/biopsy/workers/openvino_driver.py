"""The `openvino` runner."""

import sys
from collections.abc import Callable
from typing import Any

# The converter reports to its makers as it is imported. OpenVINO does without it if the import fails.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import numpy as np  # noqa: E402
import openvino as ov  # noqa: E402

# The types that NumPy lacks: OpenVINO's name to ours.
OPENVINO_TYPES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2", "f8e8m0": "float8_e8m0fnu"}


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def compile_settings(precision: str = "f32", threads: str = "0", **keys: str) -> dict[str, str]:
    # Left alone, OpenVINO takes bfloat16 or float16 wherever the hardware has it.
    settings = {} if precision == "default" else {"INFERENCE_PRECISION_HINT": precision}
    if int(threads):
        settings["INFERENCE_NUM_THREADS"] = threads
    return settings | {key.removeprefix("config."): value for key, value in keys.items() if key.startswith("config.")}


def port_name(port: Any, fallback: str) -> str:
    """A port has the names of all values that were merged into it. Its node is called after the file's own."""
    own = port.get_node().get_friendly_name().rsplit("/sink_port_", 1)[0]
    names: set[str] = port.get_names() - {""}
    return own if own in names else min(names, default=fallback)


def checked_type(port: Any) -> Any:
    element_type = port.get_element_type()
    if element_type.is_dynamic() or (element_type.bitwidth < 8 and element_type != ov.Type.boolean):
        raise CannotPassError(f"this driver passes no {element_type.get_type_name()} to or from OpenVINO")
    return element_type


def to_tensor(array: Any, port: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise CannotPassError("OpenVINO takes only tensors")
    if checked_type(port).get_type_name() not in OPENVINO_TYPES:
        return ov.Tensor(array.copy())
    tensor = ov.Tensor(port.get_element_type(), array.shape)
    tensor.data.view(array.dtype)[...] = array
    return tensor


def from_tensor(tensor: Any) -> np.ndarray:
    """A copy, since the next run overwrites the tensor."""
    element_type = checked_type(tensor)
    if element_type == ov.Type.string:
        return np.array(tensor.bytes_data)
    special = OPENVINO_TYPES.get(element_type.get_type_name())
    array = np.array(tensor.data)
    return array.view(np.dtype(f"u{array.itemsize}", metadata={"type": special})) if special else array


def keep_in_float32(model: Any, values: set[str]) -> None:
    """A node of the file may have become several, of which only the last has a named result."""
    pending = [op for op in model.get_ops() if any(values & port.get_names() for port in op.outputs())]
    for op in pending:
        op.get_rt_info()["precise_0"] = ""
        pending += [port.get_node() for port in op.input_values() if not port.get_names()]


def load(path: str, device: str = "CPU", **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    core = ov.Core()
    model = core.read_model(path)
    if keys.get("float32"):
        keep_in_float32(model, set(keys["float32"].split("+")))
    sources = [port_name(port, f"input_{i}") for i, port in enumerate(model.inputs)]
    results = [port_name(port, f"output_{i}") for i, port in enumerate(model.outputs)]
    with open(path, "rb") as file:
        can_resize = file.read(8)[4:] == b"TFL3"
    request = core.compile_model(model, device, compile_settings(**keys)).create_infer_request()

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        nonlocal request
        if missing := set(sources) - set(inputs):
            raise CannotPassError(f"OpenVINO's inputs {sorted(missing)} are not the file's")
        tensors = [to_tensor(inputs[name], port) for name, port in zip(sources, model.inputs, strict=True)]
        shapes = {i: ov.PartialShape(tensor.shape) for i, tensor in enumerate(tensors)}
        if can_resize and not all(model.input(i).partial_shape.compatible(shape) for i, shape in shapes.items()):
            model.reshape(shapes)
            request = core.compile_model(model, device, compile_settings(**keys)).create_infer_request()
        for i, tensor in enumerate(tensors):
            request.set_input_tensor(i, tensor)
        request.infer()
        return {name: from_tensor(request.get_output_tensor(i)) for i, name in enumerate(results)}

    return run


# The rest is not part of run.py.


def describe(device: str = "CPU", precision: str = "f32", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for keys that do not work here."""
    from openvino import opset13

    if not threads.isdigit():
        raise ValueError("threads is a number")
    if any(key != "float32" and not key.startswith("config.") for key in keys):
        raise ValueError("the keys are device, precision, float32, config.KEY, threads and python")
    core = ov.Core()
    source = opset13.parameter([1], np.float32)
    try:
        core.compile_model(
            ov.Model(opset13.relu(source), [source]), device, compile_settings(precision, threads, **keys)
        )
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1]
        raise ValueError(f"{reason} (the devices here are {', '.join(core.available_devices)})") from error
    return f"openvino {ov.__version__.partition('-')[0]}"


def runtime_info(device: str = "CPU", precision: str = "f32", **keys: str) -> dict[str, Any]:
    asked = compile_settings(precision, **keys).get("INFERENCE_PRECISION_HINT")
    return {"precision": asked if asked in ("f32", "f16", "bf16") else None, "uses_device": device != "CPU"}


def cache_keys(**keys: str) -> list[str]:
    return ["config.CACHE_DIR"] if keys.get("config.CACHE_DIR") else []


def tracker_fields(device: str = "CPU", **_: str) -> dict[str, str]:
    """What OpenVINO's bug template asks for, in its words."""
    return {
        "OpenVINO Version": ov.__version__.partition("-")[0],
        "Operating System": "{system}",
        "Device used for inference": device,
    }


def variations(device: str = "CPU", precision: str = "f32", threads: str = "0", **_: str) -> dict[str, Any]:
    """What `blame` may change."""

    def setting(keys: dict[str, str]) -> dict[str, Any]:
        config = compile_settings(**({"precision": "default"} | keys))
        return {"keys": keys, "workaround": f"core.compile_model(model, device, {config})"}

    settings = [] if precision == "f32" else [setting({"precision": "f32"}) | {"is_more_precise": True}]
    if device == "CPU":
        switches = {
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
            "KV_CACHE_PRECISION": "f32",
            "SNIPPETS_MODE": "DISABLE",
            "LP_TRANSFORMS_MODE": "NO",
            "CPU_RUNTIME_CACHE_CAPACITY": "0",
        }
        settings += [setting({f"config.{key}": value}) for key, value in switches.items() if works(key, value)]
        if threads != "1":
            settings.append(setting({"threads": "1"}))
    else:
        settings.append({"keys": {"device": "CPU"}, "workaround": 'core.compile_model(model, "CPU")'})
    keeping = (
        "for op in model.get_ops():\n"
        "    if op.output(0).get_names().intersection({}):\n"
        "        op.get_rt_info()['precise_0'] = ''"
    )
    return {"settings": settings, "keeping": keeping, "packages": ["openvino"]}


def works(key: str, value: str) -> bool:
    """The switches come and go between releases."""
    try:
        describe(**{f"config.{key}": value})
    except ValueError:
        return False
    return True
