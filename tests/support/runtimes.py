"""The real runtimes, in the test's own process."""

import runpy

import numpy as np
import onnx
import onnxruntime as ort
from ai_edge_litert import interpreter as lite

from support.cli import ROOT, biopsy
from support.onnx_models import all_nodes

WORKERS = ROOT / "python" / "biopsy" / "workers"
load_values = runpy.run_path(str(WORKERS / "npz_files.py"))["load_values"]
_DRIVERS = {
    ".onnx": (runpy.run_path(str(WORKERS / "onnxruntime_driver.py"))["load"], {"opt": "none"}),
    ".tflite": (runpy.run_path(str(WORKERS / "litert_driver.py"))["load"], {"kernels": "builtin"}),
}
ort.set_default_logger_severity(4)


def load(path, **keys):
    """With the reference configuration, unless keys say otherwise."""
    load_with, defaults = _DRIVERS[path.suffix]
    return load_with(str(path), **defaults | keys)


def run(path, inputs, **keys):
    return load(path, **keys)(inputs)


def inputs_if_it_runs(model, folder, *more_flags):
    """Inputs for a corpus model, or None if the reference cannot run it. Trying that here could crash the tests."""
    whole = folder / f"recorded{model.path.suffix}"
    biopsy("extract", model.path, "-o", whole, "--record", "--force", *model.input_flags(), *more_flags)
    path = whole.with_suffix(".inputs.npz")
    return path if path.exists() else None


def all_values(path, inputs, forget_shapes=False):
    """Every value of the main graph by name, as the whole model computes it. No code of ours is involved."""
    if path.suffix == ".onnx":
        model = onnx.load(path)
        for graph in (model.graph, *(a.g for n in all_nodes(model.graph) for a in n.attribute if a.HasField("g"))):
            for port in (*graph.value_info, *graph.output):
                if port.type.HasField("tensor_type") and forget_shapes:
                    port.type.tensor_type.ClearField("shape")
        known = {output.name for output in model.graph.output}
        for node in model.graph.node:
            if node.op_type != "Constant":
                model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in node.output if n and n not in known)
        return _DRIVERS[".onnx"][0](model.SerializeToString(), opt="none")(inputs)
    resolver = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    model = lite.Interpreter(str(path), experimental_op_resolver_type=resolver, experimental_preserve_all_tensors=True)
    ports = list(zip(model.get_input_details(), inputs.values(), strict=True))
    for port, array in ports:
        model.resize_tensor_input(port["index"], np.array(array.shape, np.int32))
    model.allocate_tensors()
    for port, array in ports:
        model.set_tensor(port["index"], array)
    model.invoke()
    results = {index for op in model._get_ops_details() for index in op["outputs"]}
    tensors = [tensor for tensor in model.get_tensor_details() if tensor["index"] in results]
    names = [tensor["name"] for tensor in tensors]
    values = {}
    for tensor in tensors:
        if names.count(tensor["name"]) == 1 and tensor["dtype"] is not np.object_ and np.prod(tensor["shape"]) > 0:
            values[tensor["name"]] = model.get_tensor(tensor["index"])
    return values


def leaves(value):
    """The arrays in a value, with text as text."""
    if value is None:
        return []
    if isinstance(value, dict):
        return leaves(np.array(list(value))) + leaves(np.array(list(value.values()), np.float32))
    if isinstance(value, list):
        return [array for item in value for array in leaves(item)]
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        texts = [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
        return [np.array(texts, object).reshape(array.shape)]
    return [array]


def assert_identical(actual, expected, what=""):
    for got, wanted in zip(leaves(actual), leaves(expected), strict=True):
        np.testing.assert_array_equal(got, wanted, err_msg=str(what), strict=True)
