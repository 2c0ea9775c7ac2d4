"""The `litert-torch` converter."""

import copy
import functools
import os
import re
from typing import Any

# JAX only lowers operators here. On a TPU it would open the device, whose runtime reports to its makers.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["ENABLE_RUNTIME_UPTIME_TELEMETRY"] = "0"
os.environ["LITERT_TORCH_SHOW_PROGRESS"] = "n"

import litert_torch
import torch
from ai_edge_litert.tools import flatbuffer_utils as flat
from litert_torch._convert import fx_passes
from torch_modules import ProgramModule
from torch_programs import arguments_for, check_import, import_operators, load_program, plain_errors, rehearse

READS = "pt2"
WRITES = "tflite"
PACKAGES = "litert-torch torch"
KEEPS_LAYOUT = "yes"


def without_dumps(text: str) -> str:
    """The place and the text of an operation change with every cut."""
    return re.sub(r"<eval_with_key>\S* |: %\d+.*", "", text.partition("\n")[0])


def name_tensors(path: str, output_order: list[str | None]) -> None:
    """Only the signature has the ports' names, and it may give one tensor several. The interpreter goes by tensors."""
    with open(path, "rb") as file:
        model = flat.read_model_from_bytearray(file.read())
    signature = model.signatureDefs[0]
    graph = model.subgraphs[signature.subgraphIndex]
    named: dict[int, bytes] = {}
    outputs = sorted(signature.outputs or [], key=lambda port: output_order.index(port.name.decode()))
    for port in [*(signature.inputs or []), *outputs]:
        name = port.name
        if name in named.values() and named.get(port.tensorIndex) != name:  # An input that has been written.
            name += b"_output"
        if named.setdefault(port.tensorIndex, name) != name:
            port.tensorIndex = add_copy(model, graph, port.tensorIndex)
        graph.tensors[port.tensorIndex].name = name
    graph.outputs = [port.tensorIndex for port in outputs]
    flat.write_model(model, path)


def add_copy(model: Any, graph: Any, source: int) -> int:
    """A RESHAPE to the same shape."""
    result, operator, code = copy.copy(graph.tensors[source]), flat.OperatorT(), flat.OperatorCodeT()
    result.buffer = 0
    code.builtinCode = code.deprecatedBuiltinCode = flat.BuiltinOperator.RESHAPE
    model.operatorCodes = [*(model.operatorCodes or []), code]
    operator.opcodeIndex, operator.inputs, operator.outputs = (
        len(model.operatorCodes) - 1,
        [source],
        [len(graph.tensors)],
    )
    operator.builtinOptionsType = flat.BuiltinOptions.ReshapeOptions
    operator.builtinOptions = flat.schema_fb.ReshapeOptionsT()
    operator.builtinOptions.newShape = list(result.shape or [])
    graph.tensors.append(result)
    graph.operators = [*(graph.operators or []), operator]
    return len(graph.tensors) - 1


def convert(path: str, out: str, inputs: dict[str, Any], x64: str = "true", disable: str = "", **keys: str) -> None:
    import_operators(keys)
    for name in filter(None, disable.split("+")):
        setattr(fx_passes, name, list)  # There is no switch, but an empty list may stand for a pass.
    with plain_errors(without_dumps), torch.no_grad():
        program = load_program(path)
        module = ProgramModule(program, arguments_for(program, inputs), torch.Tensor.contiguous)
        litert_torch.convert(module, sample_kwargs=module.samples, enable_x64=x64 == "true").export(out)
    if os.path.getsize(out) < 2_000_000_000:  # A larger one cannot be written again.
        name_tensors(out, module.names)


# The rest is not part of run.py.

# Those that a conversion can do without.
PASSES = ["OptimizeLayoutTransposesPass", "BuildAtenCompositePass", "ReduceViewRankPass"]


def describe(x64: str = "true", disable: str = "", **keys: str) -> str:
    if set(keys) - {"import"}:
        raise ValueError("the keys are x64, disable, import and python")
    if x64 not in ("true", "false"):
        raise ValueError("x64 is true or false")
    if not set(disable.split("+")) <= {"", *known_passes()}:
        raise ValueError(f"disable takes {', '.join(known_passes())}")
    check_import(keys)
    return f"litert-torch {litert_torch.__version__}"


def known_passes() -> list[str]:
    return [name for name in PASSES if hasattr(fx_passes, name)]


def prepare(**_: str) -> None:
    warm_up()


@functools.cache
def warm_up() -> None:
    """Only PyTorch's part, since JAX and MLIR start threads."""
    rehearse(lambda path, _: load_program(path).run_decompositions())


def runtime_info(**_: str) -> dict[str, Any]:
    return {"packages": [f"litert-torch=={litert_torch.__version__}", f"torch=={torch.__version__}"]}


def variations(x64: str = "true", **_: str) -> dict[str, Any]:
    other = x64 != "true"
    workaround = f"litert_torch.convert(module, sample_args, enable_x64={other})"
    return {
        "optimizers": known_passes(),
        "disabling": "for name in {}: setattr(litert_torch._convert.fx_passes, name, list)",
        "settings": [{"keys": {"x64": str(other).lower()}, "workaround": workaround, "is_more_precise": other}],
        "packages": PACKAGES.split(),
    }
