"""TFLite's builtin operators that have weights, windows, a state or subgraphs."""

from dataclasses import replace
from itertools import product

import numpy as np

from sweep.settings import floats, grid, ints, real, whole
from sweep.tflite_settings import Tensor, add_node, add_tensor, i32, node, quantized, state, stored, wired

SAME, VALID = 0, 1
RELU, TANH = 1, 4


def weighted(x_shape, w_shape, axis=0):
    """Input, weights, bias and result: in floats, then in each quantised scheme."""
    channels = w_shape[axis]
    yield real(*x_shape), stored(real(*w_shape)), stored(real(channels)), np.float32
    for dtype, is_per_channel in [(np.uint8, False), (np.int8, False), (np.int8, True), (np.int16, True)]:
        x, scale = quantized(dtype, *x_shape), real(channels, low=0.004, high=0.01) if is_per_channel else 0.008
        w = Tensor(whole(*w_shape, low=-127, high=128, dtype=np.int8), scale, axis=axis * is_per_channel)
        w = quantized(dtype, *w_shape, span=2, zero=0.48) if dtype == np.uint8 else w
        bias = whole(channels, low=-9000, high=9000, dtype=np.int64 if dtype == np.int16 else np.int32)
        yield x, stored(w), stored(Tensor(bias, x.scale * w.scale)), quantized(dtype, span=25)


def convolutions():
    for padding, (stride, dilation, activation) in product([SAME, VALID], [(1, 1, 0), (2, 1, 3), (1, 2, 1), (3, 2, 2)]):
        plain = {"padding": padding, "stride_h": stride, "stride_w": 1 + (stride == 2)}
        plain["fused_activation_function"] = activation
        options = plain | {"dilation_h_factor": dilation}
        for *operands, to in weighted((2, 8, 7, 4), (6, 3, 2, 2 if stride == 2 else 4)):
            yield node("CONV_2D", *operands, to=to, **options)
        for *operands, to in weighted((2, 8, 7, 4), (1, 3, 2, 4 * dilation), axis=3):
            yield node("DEPTHWISE_CONV_2D", *operands, to=to, depth_multiplier=dilation, **options)
        rows, columns = (
            -(-size // plain[f"stride_{axis}"]) for axis, size in [("h", 8 - 2 * padding), ("w", 7 - padding)]
        )
        for x, w, bias, to in weighted((2, rows, columns, 4), (5, 3, 2, 4)):
            yield node("TRANSPOSE_CONV", i32([2, 8, 7, 5]), w, x, *[bias] * (stride < 3), to=to, **plain)
        options |= {"stride_d": 2}
        yield node("CONV_3D", real(1, 5, 8, 7, 2), real(2, 3, 2, 2, 3), real(3), **options)
        x = real(1, 3 - padding, -(-(8 - 2 * dilation * padding) // stride), columns, 2)
        yield node("CONV_3D_TRANSPOSE", i32([1, 5, 8, 7, 3]), real(2, 3, 2, 3, 2), x, real(3), to=x, **options)
    unit = {"stride_h": 1, "stride_w": 1}
    yield node("TRANSPOSE_CONV", i32([1, 9, 9, 2]), real(2, 3, 3, 2), real(1, 4, 4, 2), to=np.float32, **unit).open()
    x, w, bias, to = list(weighted((1, 4, 4, 2), (3, 2, 2, 2)))[2]
    yield node("CONV_2D", real(1, 4, 4, 2), w, stored(real(3)), **unit).open()
    yield node("CONV_2D", x, replace(w, zero_point=3), bias, to=to, **unit).open()
    yield node("CONV_2D", x, w, replace(bias, scale=bias.scale * 2), to=to, **unit).open()


def products():
    for keep_num_dims, activation in [(False, 0), (True, 3)]:
        options = {"keep_num_dims": keep_num_dims, "fused_activation_function": activation}
        for x, w, bias, to in weighted((2, 3, 20), (7, 20 if keep_num_dims else 30)):
            yield node("FULLY_CONNECTED", x, w, bias, to=to, **options)
            yield node("FULLY_CONNECTED", x, w, None, to=to, **options)
    yield node("FULLY_CONNECTED", real(2, 16), real(4, 16), real(4), weights_format=1).open()
    for options in grid(adj_x=[False, True], adj_y=[False, True]):
        left = (2, 1, 9, 3) if options["adj_x"] else (2, 1, 3, 9)
        right = (4, 5, 9) if options["adj_y"] else (4, 9, 5)
        yield node("BATCH_MATMUL", real(*left), real(*right), **options)
        yield node("BATCH_MATMUL", real(*left), stored(real(*right[1:])), **options)
        for dtype in [np.int8, np.int16]:
            operands = quantized(dtype, *left), quantized(dtype, *right, span=3)
            yield node("BATCH_MATMUL", *operands, to=quantized(dtype, span=40), **options)
    for lengths in [[4, 8], [2, 4], [8, 16]]:
        yield node("RFFT2D", real(2, 4, 8), i32(lengths), to=np.complex64)


def pools():
    for padding, (height, stride, activation) in product([SAME, VALID], [(2, 1, 0), (3, 2, 3), (1, 3, 1), (7, 1, 0)]):
        options = {"padding": padding, "filter_height": height, "filter_width": 3, "stride_h": stride, "stride_w": 2}
        options["fused_activation_function"] = activation
        for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]:
            yield node(op, real(2, 7, 8, 3) * 4, **options)
        for dtype in [np.int8, np.uint8, np.int16]:
            yield node("AVERAGE_POOL_2D", quantized(dtype, 2, 7, 8, 3), **options).allowing(1)
            yield node("MAX_POOL_2D", quantized(dtype, 2, 7, 8, 3, span=15), **options)


def normalizations():
    for beta in [1, 0.4]:
        yield node("SOFTMAX", real(2, 3, 9) * 4, beta=beta)
    yield node("SOFTMAX", floats(1, -np.inf, 2), beta=1)
    yield node("SOFTMAX", floats(-np.inf, -np.inf), beta=1).open()
    yield node("LOG_SOFTMAX", real(3, 9) * 4)
    yield node("L2_NORMALIZATION", real(3, 9) * floats(1, 0, 1e-8)[:, None])
    for dtype, span, size in product([np.int8, np.uint8], [1, 8, 60], [5, 300]):
        x = quantized(dtype, 20, size, span=span)
        yield node("SOFTMAX", x, to=quantized(dtype, span=1, zero=0), beta=0.7)
        yield node("LOG_SOFTMAX", x, to=quantized(dtype, span=16, zero=1))
        yield node("L2_NORMALIZATION", x, to=quantized(dtype, span=2, zero=0.5))
    for size in [1000, 9000]:
        x = quantized(np.int8, 2, size, span=1)
        yield node("SOFTMAX", x, to=quantized(np.int8, span=1, zero=0), beta=1)
        long = node("LOG_SOFTMAX", x, to=quantized(np.int8, span=16, zero=1))
        yield long.wrong_in("reference", "its sum of exponentials overflows at 4096", size > 4096)
    yield node("SOFTMAX", quantized(np.int16, 2, 9), to=quantized(np.int16, span=2), beta=1).open()
    for radius, beta in [(0, 1), (2, 0.75), (9, 0.5)]:
        local = node("LOCAL_RESPONSE_NORMALIZATION", real(1, 2, 3, 7), radius=radius, bias=1.5, alpha=0.3, beta=beta)
        yield local.wrong_in("reference", "its window lacks the last channel", radius < 7)


def resizes():
    alignments = [{"align_corners": False}, {"align_corners": True}, {"half_pixel_centers": True}]
    for options, counts in product(alignments, [[10, 18], [9, 17], [1, 5], [7, 4]]):
        for x in [real(2, 5, 9, 3), *(quantized(dtype, 2, 5, 9, 3) for dtype in [np.uint8, np.int8, np.int16])]:
            yield node("RESIZE_NEAREST_NEIGHBOR", x, i32(counts), **options)
            is_signed = isinstance(x, Tensor) and x.array.dtype.kind == "i"
            is_exact = counts in ([[9, 17], [1, 5]] if options.get("align_corners") else [[10, 18]])
            bilinear = node("RESIZE_BILINEAR", x, i32(counts), **options)
            yield bilinear.allowing(isinstance(x, Tensor)).open(is_signed and not is_exact)
    yield node("RESIZE_NEAREST_NEIGHBOR", real(1, 2, 1, 1), i32([82, 1]), align_corners=False).open()


def lstm_operands(has_input_gate, has_peepholes, has_projection, has_norms):
    """For a batch of 2, 5 features and 4 cells."""
    width = 3 if has_projection else 4

    def gates(*shape, count=4, when=True):
        return [stored(real(*shape)) if when and (i or has_input_gate) else None for i in range(count)]

    projection = [stored(real(3, 4)), stored(real(3))] if has_projection else [None, None]
    weights = [*gates(4, 5), *gates(4, width), *gates(4, count=3, when=has_peepholes), *gates(4), *projection]
    return [*weights, state(real(2, width)), state(real(2, 4)), *gates(4, when=has_norms)]


def twice(setting):
    """The node runs again, from the state that it has left."""

    def wiring(builder, *inputs):
        return [add_node(builder, setting.op, list(inputs), setting.outputs, **setting.attributes)[0] for _ in range(2)]

    return replace(setting, wiring=wiring)


def recurrences():
    for number, parts in enumerate(product([True, False], repeat=4)):
        options = {"fused_activation_function": RELU if number == 5 else TANH}
        options |= {"cell_clip": number % 3 * 0.4, "proj_clip": number % 5 * 0.3}
        yield twice(node("LSTM", real(2, 5), *lstm_operands(*parts), **options))
        x = real(6, 2, 5) if number % 3 else real(2, 6, 5)
        yield twice(node("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *lstm_operands(*parts), time_major=len(x) == 6, **options))
    for activation in [0, RELU, TANH]:
        options = {"fused_activation_function": activation}
        operands = stored(real(4, 5)), stored(real(4, 4)), stored(real(4)), state(real(2, 4))
        yield twice(node("RNN", real(2, 5), *operands, **options))
        for x in [real(6, 2, 5), real(2, 6, 5)]:
            yield twice(node("UNIDIRECTIONAL_SEQUENCE_RNN", x, *operands, time_major=len(x) == 6, **options))
        for rank, bias in [(1, None), (2, stored(real(3)))]:
            operands = stored(real(6, 5)), stored(real(6, 4)), bias, state(real(2, 24))
            yield twice(node("SVDF", real(2, 5), *operands, rank=rank, **options))
    x, features, _, _ = list(weighted((2, 5), (6, 5)))[2]
    filters, history = stored(quantized(np.int16, 6, 4, span=2)), state(quantized(np.int16, 2, 24, span=40))
    for rank, zero in [(1, 0), (2, 0), (2, 0.5)]:
        bias = stored(Tensor(whole(6 // rank, dtype=np.int32) * 10**7, filters.scale * history.scale))
        options = {"to": quantized(np.int8, zero=zero), "rank": rank, "fused_activation_function": RELU}
        yield twice(node("SVDF", x, features, filters, bias, history, **options)).open(zero)


def control():
    vector, count, flag, handle = real(3), np.int32(0), np.False_, np.array(None)

    def subgraph(builder, inputs, *nodes):
        """Each node gives one result, from the inputs that it lists by position and from constants."""
        graph = builder.subgraph("")
        graph.inputs = [add_tensor(builder, x) for x in inputs]
        for op, operands, result in nodes:
            indices = [x if isinstance(x, int) else add_tensor(builder, x) for x in operands]
            graph.outputs += add_node(builder, op, indices, [result])

    def branch(builder, *inputs):
        results = add_node(builder, "IF", list(inputs), [vector], then_subgraph_index=1, else_subgraph_index=2)
        for op in ["SIN", "COS"]:
            subgraph(builder, [vector], (op, [0], vector))
        return results

    def loop(builder, *inputs):
        results = add_node(
            builder, "WHILE", list(inputs), [count, vector], cond_subgraph_index=1, body_subgraph_index=2
        )
        subgraph(builder, [count, vector], ("LESS", [0, i32(3)], flag))
        subgraph(builder, [count, vector], ("ADD", [0, i32(1)], count), ("COS", [1], vector))
        return results

    def composite(builder, x):
        options = {"name": "wave", "decomposition_subgraph_index": 1, "composite_attributes": [0, 1, 0, 0, 36, 1]}
        results = add_node(builder, "STABLEHLO_COMPOSITE", [x], [vector], **options)
        subgraph(builder, [vector], ("SIN", [0], vector))
        return results

    def variable(builder, x):
        add_node(builder, "CALL_ONCE", [], [], init_subgraph_index=1)
        place = add_node(builder, "VAR_HANDLE", [], [handle], shared_name="v")
        results = add_node(builder, "READ_VARIABLE", place, [vector])
        add_node(builder, "ASSIGN_VARIABLE", [*place, *add_node(builder, "SQRT", [x], [vector])], [])
        results += add_node(builder, "READ_VARIABLE", place, [vector])
        builder.subgraph("")
        place = add_node(builder, "VAR_HANDLE", [], [handle], shared_name="v")
        add_node(builder, "ASSIGN_VARIABLE", [*place, add_tensor(builder, stored(vector))], [])
        return results

    def table(builder, keys, values, wanted, default):
        place = add_node(builder, "HASHTABLE", [], [np.array([None])], table_id=1, key_dtype=5, value_dtype=4)
        add_node(builder, "HASHTABLE_IMPORT", [*place, keys, values], [])
        found = add_node(builder, "HASHTABLE_FIND", [*place, wanted, default], [ints(0)])
        return found + add_node(builder, "HASHTABLE_SIZE", place, [ints(0)])

    for condition in [np.True_, np.False_]:
        yield wired("IF", branch, condition, vector)
    for start in np.int32([0, 5]):
        yield wired("WHILE", loop, start, vector)
    yield wired("STABLEHLO_COMPOSITE", composite, vector)
    for op in ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE"]:
        yield wired(op, variable, real(3, low=1, high=9))
    # What is assigned here is open, so the old value must not be read again.
    yield wired("ASSIGN_VARIABLE", variable, floats(1, -1, 1))
    for op in ["HASHTABLE", "HASHTABLE_IMPORT", "HASHTABLE_FIND", "HASHTABLE_SIZE"]:
        yield wired(op, table, np.array([b"a", b"bc"]), whole(2), np.array([b"bc", b"b", b"a"]), ints(-1))
