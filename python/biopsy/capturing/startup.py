"""The `sitecustomize` of a program under `biopsy capture`."""

import contextlib
import importlib
import os
import sys

with contextlib.suppress(KeyError):
    settings = os.environ["BIOPSY_CAPTURE"], int(os.environ["BIOPSY_CAPTURE_SAMPLES"])
    sys.meta_path.insert(0, importlib.import_module("biopsy_capturing").Watcher(*settings, contextlib.ExitStack()))

# The program's own module of this name is next on the path.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this = sys.modules.pop("sitecustomize")
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module("sitecustomize")
sys.modules.setdefault("sitecustomize", this)
