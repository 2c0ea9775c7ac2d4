"""A runner with faults planted in operators, in any region.

scale=OP   its result is multiplied by `by`; with after=OP only where it reads that operator's result
drift=OP   its result is off by 0.7 of the default tolerance
slow=OP    each run sleeps `by` seconds per node
crash=OP   loading aborts
"""

import os
import time

import numpy as np
import onnx
import onnxruntime as ort


def graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def load(path, scale="", after="", drift="", slow="", crash="", by="1.05"):
    model = onnx.load(path)
    ops = [node.op_type for graph in graphs(model.graph) for node in graph.node]
    if crash in ops:
        os.abort()
    for graph in list(graphs(model.graph)):
        producers = {node.output[0]: node.op_type for node in graph.node}
        for i, node in reversed(list(enumerate(graph.node))):
            if node.op_type == drift or (node.op_type == scale and after in ("", producers.get(node.input[0]))):
                factor = np.array(1.0007 if node.op_type == drift else by, np.float32)
                result = node.output[0]
                node.output[0] = f"{result}_right"
                graph.initializer.append(onnx.numpy_helper.from_array(factor, f"{result}_by"))
                graph.node.insert(i + 1, onnx.helper.make_node("Mul", [node.output[0], f"{result}_by"], [result]))
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]

    def run(inputs):
        if slow in ops:
            time.sleep(float(by) * ops.count(slow))
        return dict(zip(names, session.run(names, inputs), strict=True))

    return run
