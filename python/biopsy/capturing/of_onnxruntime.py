"""What a program gives to onnxruntime."""

from __future__ import annotations

import os
import weakref
from typing import Any

import numpy as np

from .store import Captured, Store

LEVELS = {"ORT_DISABLE_ALL": "none", "ORT_ENABLE_BASIC": "basic", "ORT_ENABLE_EXTENDED": "extended"}
ELEMENT_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}


def provider_keys(providers: Any, options: Any, installed: list[str]) -> dict[str, Any]:
    """One that is not installed is passed over by onnxruntime too."""
    chain = [
        (entry, options[place] if options else {}) if isinstance(entry, str) else entry
        for place, entry in enumerate(providers or [])
    ]
    used = {name.removesuffix("ExecutionProvider"): own for name, own in chain if name in installed}
    used.pop("Azure", None)
    keys = {f"provider.{name}.{key}": value for name, own in used.items() for key, value in own.items()}
    return {"provider": "+".join(used)} | keys if set(used) - {"CPU"} else {}


def as_arrays(session: Any, feed: dict[str, Any]) -> dict[str, Any]:
    def converted(name: str, value: Any) -> Any:
        if isinstance(value, list):  # The numbers of a tensor, or a sequence.
            kind = next(port.type for port in session.get_inputs() if port.name == name)
            return np.array(value, ELEMENT_TYPES.get(kind, kind[7:-1])) if kind.startswith("tensor(") else value
        return value.numpy() if hasattr(value, "numpy") else value

    return {name: converted(name, value) for name, value in feed.items()}


def watch(module: Any, store: Store) -> None:
    # Neither can be asked afterwards what it was given.
    entries: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
    bound: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
    sessions: weakref.WeakKeyDictionary[Any, Captured | None] = weakref.WeakKeyDictionary()

    def add(source: Any, options: Any, providers: Any, of_providers: Any, disabled: Any = None) -> Captured | None:
        if not isinstance(source, bytes) and os.fspath(source).endswith(".ort"):
            store.warn(f"{source} is in onnxruntime's own format. Run the program on the ONNX file that it came from.")
            return None
        keys = provider_keys(providers, of_providers, module.C.get_available_providers())
        keys["disable"] = "+".join(sorted(disabled or [])) or None
        if options:
            keys["opt"] = LEVELS.get(options.graph_optimization_level.name)
            keys["threads"] = options.intra_op_num_threads or None
            keys["mem_reuse"] = None if options.enable_mem_reuse else 0
            keys |= entries.get(options, {})
        return store.add(source, ".onnx", "onnxruntime", keys)

    @store.wrap(module.C.SessionOptions, "add_session_config_entry")
    def add_entry(method: Any, options: Any, key: str, value: str) -> Any:
        entries.setdefault(options, {})[f"config.{key}"] = value
        return method(options, key, value)

    @store.wrap(module.C.SessionOptions, "register_custom_ops_library")
    def add_library(method: Any, options: Any, library: str) -> Any:
        entries.setdefault(options, {})["custom_ops"] = os.path.abspath(library)
        return method(options, library)

    @store.wrap(module.InferenceSession, "__init__")
    def load(method: Any, session: Any, *args: Any, **keys: Any) -> None:
        with store.harmless():
            names = ["path_or_bytes", "sess_options", "providers", "provider_options", "disabled_optimizers"]
            given = dict(zip(names, args, strict=False)) | keys
            sessions[session] = add(*map(given.get, names))
        method(session, *args, **keys)

    def watched(session: Any, feed: dict[str, Any], work: Any) -> Any:
        if session not in sessions:  # It was made before the capture began.
            sessions[session] = None
            with store.harmless():
                source = session._model_path or session._model_bytes
                sessions[session] = add(source, session.get_session_options(), session.get_providers(), None)
        model = sessions[session]
        return model.run(lambda: as_arrays(session, feed), work, lambda outputs: outputs or []) if model else work()

    @store.wrap(module.Session, "run")
    def run(method: Any, session: Any, output_names: Any, input_feed: Any, *args: Any, **keys: Any) -> Any:
        return watched(session, input_feed, lambda: method(session, output_names, input_feed, *args, **keys))

    @store.wrap(module.Session, "run_with_ort_values")
    def run_values(
        method: Any, session: Any, output_names: Any, input_dict_ort_values: Any, *args: Any, **keys: Any
    ) -> Any:
        feed = input_dict_ort_values
        return watched(session, feed, lambda: method(session, output_names, feed, *args, **keys))

    def bind(method: Any, binding: Any, name: str, *args: Any, **keys: Any) -> Any:
        bound.setdefault(binding, {})[name] = [*args, *keys.values()][0]
        return method(binding, name, *args, **keys)

    store.wrap(module.IOBinding, "bind_cpu_input")(bind)
    store.wrap(module.IOBinding, "bind_ortvalue_input")(bind)

    @store.wrap(module.Session, "run_with_iobinding")
    def run_bound(method: Any, session: Any, iobinding: Any, *args: Any, **keys: Any) -> Any:
        feed = bound.get(iobinding, {})
        if all(port.name in feed for port in session.get_inputs()):
            return watched(session, feed, lambda: method(session, iobinding, *args, **keys))
        store.warn("inputs that are bound by their address were not captured. Switch I/O binding off for this run.")
        return method(session, iobinding, *args, **keys)
