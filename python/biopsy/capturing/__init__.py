"""Saves what a program gives to a runtime. It runs inside that program, so it imports nothing that the program has not.

`biopsy capture` puts this package on the program's path under another name, so its imports are relative.
"""

from __future__ import annotations

import contextlib
import importlib.abc
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

# The modules whose classes are watched, and the file here that does it.
WATCHED = {
    "onnxruntime.capi.onnxruntime_inference_collection": "of_onnxruntime",
    "ai_edge_litert.interpreter": "of_litert",
    "tflite_runtime.interpreter": "of_litert",
    "tensorflow.lite.python.interpreter": "of_litert",
    "openvino._ov_api": "of_openvino",
}


class Watcher(importlib.abc.MetaPathFinder):
    """Patches each of those modules as soon as it has been imported."""

    def __init__(self, folder: str, samples: int, undo: contextlib.ExitStack) -> None:
        self.settings = folder, samples, undo

    def watch(self, module: ModuleType) -> None:
        try:
            from .store import Store
        except ImportError:  # The process has outlived the capture.
            return
        store = Store(*self.settings)
        with store.harmless():
            importlib.import_module(f".{WATCHED[module.__name__]}", __name__).watch(module, store)

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in WATCHED:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, Watcher))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # Some loaders serve many modules.
                    self.watch(module)

            spec.loader.exec_module = execute_and_watch
        return spec


@contextlib.contextmanager
def capturing(folder: str, samples: int) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        watcher = Watcher(folder, samples, undo)
        for name in WATCHED.keys() & sys.modules.keys():
            watcher.watch(sys.modules[name])
        sys.meta_path.insert(0, watcher)
        undo.callback(sys.meta_path.remove, watcher)
        yield
