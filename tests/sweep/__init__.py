"""Settings of every operator that biopsy has written from its specification, held against other implementations.

Each module has FAMILIES, lists of settings by name. `python -m sweep` prints where implementations disagree.
"""

import os
import sys

from support.cli import ROOT

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(ROOT / "python/biopsy/workers"))

MODULES = ["standard", "standard_layers", "text", "ml", "forests", "microsoft", "tflite"]
