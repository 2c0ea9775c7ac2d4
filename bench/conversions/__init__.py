"""Models beside their quantised or float16 forms, on which `compare --locate` and `mend` are measured."""

import os

# onnxruntime 1.29 and later report each session. This runs before any import of it, and child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
