"""Real bugs of five runtimes, each buried in a host: a working network of over a hundred nodes.

A bug is a function from one activation of the host to the value that replaces it.
"""

import os

# onnxruntime 1.29 and later report each session. This runs before any import of it, and child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
