"""The `onnxscript` converter: the optimiser that `torch.onnx.export` runs."""

from contextlib import ExitStack
from typing import Any
from unittest import mock

import onnx
import onnxscript
from onnxscript import optimizer, rewriter

READS = "onnx"
WRITES = "onnx"
PACKAGES = "onnxscript onnx-ir onnx"
KEEPS_LAYOUT = "yes"


def named_rules() -> list[tuple[str, Any]]:
    """A rule without a name goes by the one it is exported under. Its commuted copies share its replacement."""
    from onnxscript.rewriter.rules import common

    exported = {getattr(rule, "_replacement_pattern", None): name for name, rule in vars(common).items()}
    rules = enumerate(rewriter._DEFAULT_REWRITE_RULES)
    return [(rule.name or exported.get(rule._replacement_pattern, f"rule_{i}"), rule) for i, rule in rules]


def convert(path: str, out: str, disable: str = "", shape_inference: str = "on", inline: str = "on") -> None:
    options = {key: False for key, on in [("onnx_shape_inference", shape_inference), ("inline", inline)] if on == "off"}
    with ExitStack() as patches:
        for name, rule in named_rules() if disable else []:
            if name in disable.split("+"):  # The optimiser has no switch for its rules.
                patches.enter_context(mock.patch.object(rule, "try_rewrite", lambda *_, **__: None))
        model = optimizer.optimize(onnx.load(path), **options)
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 2**30
    onnx.save(model, out, save_as_external_data=is_large)


# The rest is not part of run.py.

DISABLING = """\
from onnxscript import rewriter
from onnxscript.rewriter.rules import common
skip = {}
nameless = [getattr(common, name)._replacement_pattern for name in skip if hasattr(common, name)]
rewriter._DEFAULT_REWRITE_RULES = tuple(
    rule for rule in rewriter._DEFAULT_REWRITE_RULES
    if rule.name not in skip and rule._replacement_pattern not in nameless)"""


def passes() -> list[str]:
    try:
        return list(dict.fromkeys(name for name, _ in named_rules()))
    except (ImportError, AttributeError):  # Early releases keep their rules elsewhere.
        return []


def describe(disable: str = "", shape_inference: str = "on", inline: str = "on", **keys: str) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys or not {shape_inference, inline} <= {"on", "off"}:
        raise ValueError("the keys are disable=A+B, shape_inference=on|off, inline=on|off and python")
    if disable and (unknown := set(disable.split("+")) - set(passes())):
        raise ValueError(f"disable: there is no rule {min(unknown)}; there are {', '.join(passes())}")
    return f"onnxscript {onnxscript.__version__}"


def variations(**keys: str) -> dict[str, Any]:
    """What `blame` may change."""
    settings = [
        {"keys": {key: "off"}, "workaround": f"onnxscript.optimizer.optimize(model, {argument}=False)"}
        for key, argument in [("shape_inference", "onnx_shape_inference"), ("inline", "inline")]
        if keys.get(key) != "off"
    ]
    return {"optimizers": passes(), "disabling": DISABLING, "settings": settings, "packages": PACKAGES.split()}
