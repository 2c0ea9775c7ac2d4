"""What a program gives to LiteRT."""

from __future__ import annotations

import inspect
import weakref
from typing import Any

from .store import Captured, Store

KERNELS = {"BUILTIN_WITHOUT_DEFAULT_DELEGATES": "builtin", "BUILTIN_REF": "reference"}


def watch(module: Any, store: Store) -> None:
    delegates: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
    interpreters: weakref.WeakKeyDictionary[Any, Captured] = weakref.WeakKeyDictionary()

    def watched(interpreter: Any, read: Any, work: Any, outputs_of: Any) -> Any:
        def read_inputs() -> dict[str, Any]:  # By position, since names may be missing or repeated.
            return {f"arr_{place}": read(port["index"]) for place, port in enumerate(interpreter.get_input_details())}

        return interpreters[interpreter].run(read_inputs, work, outputs_of) if interpreter in interpreters else work()

    @store.wrap(module.Delegate, "__init__")
    def load_delegate(method: Any, delegate: Any, library: str, options: Any = None) -> None:
        settings = {f"delegate.{key}": value for key, value in (options or {}).items()}
        delegates[delegate] = {"delegate": library} | settings
        method(delegate, library, options)

    @store.wrap(module.Interpreter, "__init__")
    def load(method: Any, interpreter: Any, *args: Any, **keys: Any) -> None:
        with store.harmless():
            given = inspect.signature(method).bind(interpreter, *args, **keys).arguments
            resolver = given.get("experimental_op_resolver_type")
            settings = {"kernels": resolver and KERNELS.get(resolver.name), "threads": given.get("num_threads")}
            for delegate in (given.get("experimental_delegates") or [])[:1]:
                settings |= delegates.get(delegate, {})
            source = given.get("model_path") or bytes(given["model_content"])
            interpreters[interpreter] = store.add(source, ".tflite", "litert", settings)
        method(interpreter, *args, **keys)

    @store.wrap(module.Interpreter, "invoke")
    def invoke(method: Any, interpreter: Any) -> Any:
        def outputs_of(_: None) -> list[Any]:
            ports = interpreter.get_output_details()
            return [interpreter.get_tensor(port["index"]) for port in ports if 0 not in port["shape"]]

        return watched(interpreter, interpreter.get_tensor, lambda: method(interpreter), outputs_of)

    @store.wrap(module.SignatureRunner, "__call__")
    def call(method: Any, runner: Any, /, **inputs: Any) -> Any:
        if runner._subgraph_index != 0:
            store.warn("only the inputs of a model's first signature are captured.")
            return method(runner, **inputs)
        by_index = {index: inputs.get(name) for name, index in runner._inputs.items()}
        return watched(runner._interpreter, by_index.get, lambda: method(runner, **inputs), dict.values)
