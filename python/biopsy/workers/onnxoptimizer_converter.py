"""The `onnxoptimizer` converter."""

from typing import Any

import onnx
import onnxoptimizer

READS = "onnx"
WRITES = "onnx"
PACKAGES = "onnxoptimizer onnx"
KEEPS_LAYOUT = "yes"


def convert(path: str, out: str, disable: str = "") -> None:
    chosen = [name for name in onnxoptimizer.get_fuse_and_elimination_passes() if name not in disable.split("+")]
    model = onnxoptimizer.optimize(onnx.load(path), chosen)
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 2**30
    onnx.save(model, out, save_as_external_data=is_large)


# The rest is not part of run.py.


def passes() -> list[str]:
    """Fusions come first, and last the clean-ups that only prepare for them."""
    general = ("extract_", "eliminate_identity", "eliminate_deadend", "eliminate_unused", "eliminate_duplicate")
    names = [name for name in onnxoptimizer.get_fuse_and_elimination_passes() if name != "nop"]
    return sorted(names, key=lambda name: (name.startswith(general), not name.startswith("fuse_")))


def describe(disable: str = "", **keys: str) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys:
        raise ValueError("the keys are disable=A+B and python")
    if disable and (unknown := set(disable.split("+")) - set(passes())):
        raise ValueError(f"disable: there is no pass {min(unknown)}; there are {', '.join(passes())}")
    return f"onnxoptimizer {onnxoptimizer.__version__}"


def variations(**_: str) -> dict[str, Any]:
    """What `blame` may change."""
    disabling = (
        "passes = [name for name in onnxoptimizer.get_fuse_and_elimination_passes() if name not in {}]\n"
        "onnxoptimizer.optimize(model, passes)"
    )
    return {"optimizers": passes(), "disabling": disabling, "packages": PACKAGES.split()}
