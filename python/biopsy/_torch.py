"""PyTorch's objects as a model and its inputs. PyTorch is imported only by a caller who has such objects."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biopsy._executable import BiopsyError


def is_torch_model(model: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module | torch.export.ExportedProgram)


def save_with_inputs(model: Any, inputs: Any, path: Path) -> Any:
    """Saves a program or a module, and returns its inputs in a form that any other model takes."""
    import torch

    call = _as_call(inputs if isinstance(model, torch.export.ExportedProgram) else _with_tensors(model, inputs))
    if isinstance(model, torch.export.ExportedProgram):
        program = model
        call = program.example_inputs if inputs is None else call
    elif call is None:
        raise BiopsyError("a module needs example inputs to be exported with, as in inputs=(x, y) or inputs={'x': x}.")
    else:
        program = _exported(model, *call)
    torch.export.save(program, path)
    return inputs if call is None else _by_input_name(program, *call)


def _exported(module: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Where the module branches on its data, the program takes the side that these inputs take, and asserts that."""
    import torch
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

    try:
        return torch.export.export(module, arguments, keywords)
    except GuardOnDataDependentSymNode:
        return torch.export.draft_export(module, arguments, keywords)


def _with_tensors(module: Any, inputs: Any) -> Any:
    """A module's inputs may be arrays too, and have the names that a converter has given them."""
    import numpy as np
    import torch

    inputs = torch.utils._pytree.tree_map_only(np.ndarray, lambda array: torch.from_numpy(array.copy()), inputs)
    if isinstance(inputs, Mapping):
        try:
            inspect.signature(module.forward).bind(**inputs)
        except TypeError:
            return tuple(inputs.values())
    return inputs


def _as_call(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """The arguments and keywords of `forward`. None for inputs that hold no tensor, such as a path or arrays."""
    import torch

    if not any(map(torch.is_tensor, torch.utils._pytree.tree_leaves(inputs))):
        return None
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return (tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)), {}


def _by_input_name(program: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    import torch
    from torch.export.graph_signature import ConstantArgument, InputKind

    ports = [spec.arg for spec in program.graph_signature.input_specs if spec.kind == InputKind.USER_INPUT]
    names = [port.name for port in ports if not isinstance(port, ConstantArgument)]
    if not arguments and set(keywords) == set(names):
        return {name: _as_array(value) for name, value in keywords.items()}
    # Keywords are flattened in the order that the export saw.
    order = program.call_spec.in_spec.child(1).context
    ordered = {name: keywords[name] for name in order if name in keywords} | keywords
    leaves = torch.utils._pytree.tree_leaves((arguments, ordered))
    if len(leaves) != len(ports):
        raise BiopsyError(f"inputs has {len(leaves)} values, but the program takes {len(ports)}: {', '.join(names)}.")
    return {port.name: _as_array(leaf) for port, leaf in zip(ports, leaves, strict=True) if port.name in names}


def _as_array(value: Any) -> Any:
    import torch

    if not torch.is_tensor(value):
        return value
    tensor = value.detach().cpu().resolve_conj().resolve_neg()
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32, torch.float64):
        import numpy as np

        # NumPy lacks the type, so the bits carry its name.
        bits = tensor.view(torch.uint16 if tensor.element_size() == 2 else torch.uint8).numpy()
        return bits.view(np.dtype(bits.dtype, metadata={"type": str(tensor.dtype).removeprefix("torch.")}))
    return tensor.numpy()
