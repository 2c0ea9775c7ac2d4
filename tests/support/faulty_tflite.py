"""A runner on XNNPACK with faults planted in operators, in any subgraph.

swap=OP     RELU runs in its place
shift=NAME  the quantised convolution that gives this tensor is `steps` too high
"""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema


def load(path, swap="", shift="", steps="3"):
    with open(path, "rb") as file:
        model = schema.ModelT.InitFromPackedBuf(file.read(), 0)
    for code in model.operatorCodes or []:
        if max(code.builtinCode, code.deprecatedBuiltinCode) == getattr(schema.BuiltinOperator, swap, None):
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.RELU
    for graph in model.subgraphs:
        for op in graph.operators or []:
            result = graph.tensors[op.outputs[0]]
            if shift and result.name == shift.encode():
                bias = graph.tensors[op.inputs[2]]
                offset = np.round(int(steps) * result.quantization.scale / bias.quantization.scale).astype(np.int32)
                buffer = model.buffers[bias.buffer]
                buffer.data = (buffer.data.view(np.int32) + offset).view(np.uint8)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    runtime = interpreter.Interpreter(model_content=bytes(builder.Output()))
    runtime.allocate_tensors()

    def run(inputs):
        for port in runtime.get_input_details():
            runtime.set_tensor(port["index"], inputs[port["name"]])
        runtime.invoke()
        return {port["name"]: runtime.get_tensor(port["index"]) for port in runtime.get_output_details()}

    return run
