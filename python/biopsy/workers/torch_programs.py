"""Loads a `.pt2` file, and passes arrays to and from it."""

import contextlib
import importlib
import json
import logging
import os
import re
import runpy
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind


def import_operators(keys: dict[str, str]) -> None:
    for name in filter(None, keys.get("import", "").split("+")):
        if not name.endswith(".py"):
            sys.path.append(os.getcwd())
            importlib.import_module(name)
        elif name not in sys.modules:  # An operator can be registered only once.
            sys.modules[name] = type(sys)(name)
            vars(sys.modules[name]).update(runpy.run_path(name))


@contextlib.contextmanager
def plain_errors(shorten: Callable[[str], str] = str) -> Iterator[None]:
    """Raises the root of an error, without the advice and the dumps of nodes that change with every cut."""
    try:
        yield
    except Exception as error:
        root: BaseException = error
        while inner := getattr(root, "inner_exception", None) or root.__cause__:
            root = inner
        text = re.sub(r"\x1b\[[0-9;]*m|`%[^`]*`", "", str(root)).strip()
        compiler_errors = re.findall(r"error: .*", text) if "C++ compile error" in text else []
        text = compiler_errors[0] if compiler_errors else re.split(r"\n\s*\n|\n\s+target: ", shorten(text))[0]
        raise type(type(root).__name__, (Exception,), {})(text[:2000]) from None


def tree_of_any_types(text: str) -> Any:
    """A program names the classes that its arguments and results come in, such as transformers' outputs. It is called
    with flat lists here, so one that has not been imported may as well be a tuple."""

    def with_tuples(tree: dict[str, Any]) -> dict[str, Any]:
        is_known = tree["type"] is None or tree["type"] in torch.utils._pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE
        own = tree if is_known else {"type": "builtins.tuple", "context": "null"}
        return own | {"children_spec": list(map(with_tuples, tree["children_spec"]))}

    protocol, tree = json.loads(text)
    return torch.utils._pytree.treespec_loads(json.dumps([protocol, with_tuples(tree)]))


def load_program(path: str) -> Any:
    """torch.export.load logs the cause of a failure, and raises an error that says nothing."""
    causes: list[Any] = []

    def take_cause(record: logging.LogRecord) -> bool:
        causes.extend(record.exc_info[1:2] if record.exc_info else [])
        return False

    logging.getLogger("torch.export").addFilter(take_cause)
    vars(importlib.import_module("torch._export.serde.serialize"))["treespec_loads"] = tree_of_any_types
    try:
        with open(path, "rb") as file:  # By its name, it would have to end in .pt2.
            return torch.export.load(file)
    except Exception as error:
        raise (causes[0] if causes else error) from getattr(causes and causes[0], "__cause__", None)


def to_torch(array: np.ndarray, declared: Any) -> Any:
    """An input lies in memory as the file says, since both bugs and `view` depend on that."""
    data = torch.from_numpy(np.array(array, order="C")).view(declared.dtype).to(declared.device)
    strides = list(declared.stride())
    if data.dim() != len(strides):
        return data
    if not all(isinstance(size, int) for size in (*declared.shape, *strides)) or declared.shape != data.shape:
        strides = strides_in_order(data.shape, strides)
    result = torch.empty_strided(data.shape, strides, dtype=data.dtype, device=data.device)
    once = tuple(slice(None if stride else 1) for stride in strides)
    result[once] = data[once]
    return result


def strides_in_order(shape: Any, declared: list[Any]) -> list[int]:
    """Dense strides for this shape, with the axes in the order of symbolic ones."""

    def sample(stride: Any) -> int:
        if isinstance(stride, int):
            return stride
        return int(stride.node.expr.subs(dict.fromkeys(stride.node.expr.free_symbols, 256)))

    strides, extent = [0] * len(shape), 1
    for axis in sorted(range(len(shape)), key=lambda axis: (sample(declared[axis]), -axis)):
        if sample(declared[axis]):
            strides[axis], extent = extent, extent * max(shape[axis], 1)
    return strides


def from_torch(result: Any) -> np.ndarray:
    if not torch.is_tensor(result):
        return np.array(result)
    data = result.detach().to_dense().cpu().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
    name = str(data.dtype).removeprefix("torch.")
    if not name.startswith(("bfloat", "float8")):
        return np.asarray(data.numpy())
    bits = data.view(torch.int16 if data.element_size() == 2 else torch.uint8).numpy()
    return np.asarray(bits.view(np.dtype(f"u{data.element_size()}", metadata={"type": name})))


def arguments_for(program: Any, inputs: dict[str, Any]) -> list[Any]:
    """Fresh ones, since a run may write them. Parameters are too large to copy, and are seldom written."""
    weights = program.constants | program.state_dict
    placeholders = program.graph.find_nodes(op="placeholder")
    arguments = []
    for spec, placeholder in zip(program.graph_signature.input_specs, placeholders, strict=True):
        declared = placeholder.meta["val"]
        if spec.kind == InputKind.PARAMETER:
            arguments.append(weights[spec.target])
        elif spec.kind != InputKind.USER_INPUT:
            arguments.append(weights[spec.target].clone())
        elif isinstance(spec.arg, ConstantArgument):
            arguments.append(spec.arg.value)
        else:
            array = inputs[spec.arg.name]
            arguments.append(to_torch(array, declared) if torch.is_tensor(declared) else array.item())
    return arguments


def input_nodes(program: Any) -> dict[str, Any]:
    """Those of the ports, by name. Weights and constants are no ports."""
    pairs = zip(program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True)
    return {
        spec.arg.name: node
        for spec, node in pairs
        if spec.kind == InputKind.USER_INPUT and not isinstance(spec.arg, ConstantArgument)
    }


def output_names(program: Any) -> list[str | None]:
    """A constant has no name, and is no port. The new state of a buffer or an input is one, if the graph returns it."""
    outputs = [spec.arg for spec in program.graph_signature.output_specs]
    return [None if isinstance(output, ConstantArgument) else output.name for output in outputs]


def export_to_onnx(program: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
    """The ONNX program, and the declared values of its outputs, by name and in order. This changes `program`."""
    signature, end = program.graph_signature, program.graph.output_node()
    ports = zip(output_names(program), signature.output_specs, end.args[0], strict=True)
    named = {name: (spec, node) for name, spec, node in ports if name}
    signature.output_specs[:] = [spec for spec, _ in named.values()]
    end.args = (tuple(node for _, node in named.values()),)
    program.graph_module.recompile()
    # The exporter would drop the new states of buffers.
    for spec in signature.output_specs:
        spec.kind, spec.target = OutputKind.USER_OUTPUT, None
    program.module_call_graph[0].signature.out_spec = torch.utils._pytree.tree_structure((0,) * len(named))
    declared = {name: node.meta.get("val") for name, (_, node) in named.items()}
    return torch.onnx.export(program, verbose=False, **options), declared


# The rest is not part of run.py.


def check_import(keys: dict[str, str]) -> None:
    try:
        import_operators(keys)
    except Exception as error:
        raise ValueError(f"its import is of no use: {error}") from error


def rehearse(use: Callable[[str, dict[str, Any]], object]) -> None:
    """Gives `use` a toy's file and inputs, since the first use in a process costs many times what a later one does."""
    import gc
    import tempfile
    import typing

    class Toy(torch.nn.Module):  # type: ignore[misc]
        def forward(self, x: Any) -> Any:
            return (x @ x).softmax(-1) + 1

    # Loading asks for the same few hints again and again, which takes half its time.
    typing.get_type_hints = remembering_classes(typing.get_type_hints)
    with contextlib.suppress(ImportError):  # Even a hidden progress bar would start a thread.
        importlib.import_module("tqdm").tqdm.monitor_interval = 0
    # Neither a device that is open nor a pool of threads would survive a fork. Asking for a device would open it.
    if torch.accelerator.current_accelerator() is None:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        with tempfile.NamedTemporaryFile(suffix=".pt2") as file, contextlib.suppress(Exception):
            torch.export.save(torch.export.export(Toy(), (torch.ones(4, 4),)), file.name)
            use(file.name, {"x": np.ones((4, 4), "f4")})
        torch.compiler.reset()
        torch.set_num_threads(threads)
    gc.freeze()  # Or each job would walk, and so copy, all that has been imported.


def remembering_classes(get_type_hints: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[Any, Any] = {}

    def remembered(subject: Any, *arguments: Any, **options: Any) -> Any:
        if getattr(subject, "__module__", "") != "torch._export.serde.schema":
            return get_type_hints(subject, *arguments, **options)
        if subject not in known:
            known[subject] = get_type_hints(subject, *arguments, **options)
        return known[subject]

    return remembered
