"""What a program gives to OpenVINO."""

from __future__ import annotations

import io
import os
import weakref
from typing import Any

import numpy as np

from .store import Source, Store


def extension_of(source: Source) -> str:
    if isinstance(source, bytes):
        return ".tflite" if source[4:8] == b"TFL3" else ".onnx" if source[:1] == b"\x08" else ""
    return os.path.splitext(source)[1]


def settings_of(device: str | None, config: dict[Any, Any] | None) -> dict[str, Any]:
    def spelled(value: Any) -> str:
        if isinstance(value, bool):
            return "YES" if value else "NO"
        return str(value.get_type_name() if hasattr(value, "get_type_name") else getattr(value, "name", value))

    entries = {str(key): spelled(value) for key, value in (config or {}).items() if str(key) != "CACHE_DIR"}
    settings = {"device": device or "AUTO", "precision": entries.pop("INFERENCE_PRECISION_HINT", "default")}
    return settings | {f"config.{key}": value for key, value in entries.items()}


def by_name(request: Any, inputs: Any) -> dict[str, Any]:
    """A request takes one array, a list, or a dict by name, place or port. It keeps those that were set before."""
    given = (
        inputs
        if isinstance(inputs, dict)
        else dict(enumerate(inputs if isinstance(inputs, list | tuple) else [inputs]))
    )
    arrays = {}
    for place, port in enumerate(request.model_inputs):
        keys = [place, *port.get_names()]
        named = (value for key, value in given.items() if (key in keys if isinstance(key, int | str) else key == port))
        value = next(named, None)
        value = request.get_input_tensor(place) if value is None else value
        array = value.data if type(value).__name__ == "Tensor" and hasattr(value, "element_type") else value
        arrays[min(port.get_names(), default=f"arr_{place}")] = np.asarray(array, port.get_element_type().to_dtype())
    return arrays


def watch(module: Any, store: Store) -> None:
    # Where each model, compiled model and request has come from.
    origins: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    @store.wrap(module.Core, "read_model")
    def read(method: Any, core: Any, model: Any, *args: Any, **keys: Any) -> Any:
        result = method(core, model, *args, **keys)
        with store.harmless():
            source = model.getvalue() if isinstance(model, io.BytesIO) else model
            origins[result] = source if isinstance(source, bytes) else os.path.abspath(source)
        return result

    @store.wrap(module.Core, "compile_model")
    def compile_model(
        method: Any, core: Any, model: Any, device_name: Any = None, config: Any = None, **keys: Any
    ) -> Any:
        captured = None
        with store.harmless():
            source = model if isinstance(model, str | os.PathLike) else origins.get(model, "")
            if extension_of(source) in (".onnx", ".tflite"):
                captured = store.add(source, extension_of(source), "openvino", settings_of(device_name, config))
            else:
                store.warn("a model of OpenVINO's was not captured, since it was not read from ONNX or TFLite.")
        result = method(core, model, device_name, config, **keys)
        origins[result] = captured
        return result

    @store.wrap(module.CompiledModel, "create_infer_request")
    def create(method: Any, compiled: Any) -> Any:
        request = method(compiled)
        origins[request] = origins.get(compiled)
        return request

    def infer(method: Any, request: Any, inputs: Any = None, *args: Any, **keys: Any) -> Any:
        def work() -> Any:
            return method(request, inputs, *args, **keys)

        if not origins.get(request):
            return work()
        return origins[request].run(lambda: by_name(request, inputs), work, lambda got: got.values() if got else [])

    store.wrap(module.InferRequest, "infer")(infer)
    store.wrap(module.InferRequest, "start_async")(infer)
