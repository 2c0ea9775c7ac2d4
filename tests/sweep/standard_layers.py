"""The operators of `ai.onnx` that have many settings."""

from itertools import product

import numpy as np

from sweep.settings import Stored, always_wrong, families, floats, grid, ints, node, real, truth, whole

HALF = np.float16


def convolutions():
    for mode, strides in product(["SAME_UPPER", "SAME_LOWER", "VALID"], [[1, 1], [2, 3]]):
        yield node("Conv", real(1, 2, 7, 8), Stored(real(3, 2, 2, 3)), auto_pad=mode, strides=strides)
        for opset in [10, 11]:
            kernel = real(2, 3, 4, 3 + (strides[1] == 3) * 2)
            is_odd = mode != "VALID" and strides == [1, 1]
            yield node("ConvTranspose", real(1, 2, 3, 4), kernel, auto_pad=mode, strides=strides, opset=opset).open(
                is_odd and opset == 10
            )
    yield node("Conv", real(2, 4, 6, 6), real(8, 1, 3, 3), real(8), group=4, pads=[1] * 4)
    yield node("Conv", real(1, 2, 5, 5, dtype=HALF), real(3, 2, 3, 3, dtype=HALF))
    yield node("ConvTranspose", real(2, 4, 3, 3), real(4, 3, 2, 2), real(6), group=2, strides=[2, 1])
    yield node("ConvTranspose", real(1, 2, 5), real(2, 3, 3), dilations=[2], pads=[1, 0])
    yield node("ConvTranspose", real(1, 1, 2, 3, 2), real(1, 2, 2, 2, 2), strides=[2, 1, 2])
    for shape in [[6, 7], [7, 7], [8, 8]]:
        yield node("ConvTranspose", real(1, 2, 3, 3), real(2, 1, 3, 3), strides=[2, 2], output_shape=shape).open(
            shape == [8, 8]
        )
    for settings in grid(strides=[[1, 1], [2, 1]], dilations=[[1, 1], [1, 2]], pads=[[0] * 4, [1, 0, 0, 1]]):
        rows = (5 + settings["pads"][0] - 2) // settings["strides"][0] + 1
        columns = 6 + settings["pads"][3] - settings["dilations"][1]
        yield node("Col2Im", real(2, 8, rows * columns), ints(5, 6), ints(2, 2), **settings)
        for groups, mask in [(1, None), (2, real(2, 8, rows, columns))]:
            operands = real(2, 4, 5, 6), real(6, 4 // groups, 2, 2), real(2, 8 * groups, rows, columns), real(6), mask
            yield node("DeformConv", *operands, group=groups, offset_group=groups, opset=22, **settings)
    small = {"low": -60, "high": 60, "dtype": np.int8}
    for scale, zero in [(np.float32(0.02), np.int8(0)), (real(4, low=0.01, high=0.03), np.zeros(4, np.int8))]:
        x = whole(1, 4, 6, 6, low=0, high=256, dtype=np.uint8), np.float32(0.05), np.uint8(120)
        result = np.float32(0.3), np.uint8(130)
        for group in [1, 4]:
            kernel = Stored(whole(4, 4 // group, 3, 3, **small)), scale, zero
            yield node(
                "QLinearConv",
                *x,
                *kernel,
                *result,
                whole(4, low=-900, high=900, dtype=np.int32),
                group=group,
                pads=[1] * 4,
            ).allowing(1)
        yield node("QLinearMatMul", *x, whole(6, 4, **small), scale, zero, *result).allowing(1)
    yield node("MatMulInteger", whole(2, 3, 8, **small), whole(8, 4, **small), np.int8(3), whole(4, **small))
    yield node(
        "ConvInteger",
        whole(1, 2, 5, low=0, dtype=np.uint8),
        whole(2, 1, 2, low=0, dtype=np.uint8),
        np.uint8(3),
        np.uint8(4),
        group=2,
    )


def pooling():
    geometry = grid(
        strides=[[1, 1], [2, 3]], dilations=[[1, 1], [2, 1]], pads=[[0] * 4, [1, 0, 2, 1]], ceil_mode=[0, 1]
    )
    for settings in geometry:
        x = real(2, 2, 8, 7)
        yield node("MaxPool", x, kernel_shape=[3, 2], results=2, **settings)
        yield node("LpPool", x, kernel_shape=[3, 2], p=3, **settings)
        for count in [0, 1]:
            yield node("AveragePool", x, kernel_shape=[3, 2], count_include_pad=count, **settings)
    for op, mode, stride in product(
        ["MaxPool", "AveragePool", "LpPool"], ["SAME_UPPER", "SAME_LOWER", "VALID"], [1, 2]
    ):
        yield node(op, real(1, 2, 6, 5), kernel_shape=[3, 2], strides=[stride] * 2, auto_pad=mode)
    for opset, count in product([7, 10, 11, 19], [0, 1]):
        ceil = {"ceil_mode": 1} if opset > 7 else {}
        setting = node(
            "AveragePool",
            real(1, 2, 6),
            kernel_shape=[3],
            strides=[2],
            pads=[1, 1],
            count_include_pad=count,
            opset=opset,
            **ceil,
        )
        yield setting.wrong_in("onnxruntime", "it counts what lies past the padding", count and opset in (10, 11))
    yield node("MaxPool", real(1, 2, 4, 5), kernel_shape=[2, 2], storage_order=1, results=2)
    yield node("MaxPool", real(1, 2, 3, 4, 5), kernel_shape=[2, 2, 2], results=2)
    yield node("MaxPool", whole(1, 2, 5, 5, dtype=np.int8), kernel_shape=[2, 2], pads=[1] * 4)
    yield node("MaxPool", np.full((1, 1, 3), np.nan, np.float32), kernel_shape=[2]).open()
    yield node(
        "MaxUnpool", real(1, 1, 2, 2), ints(1, 7, 8, 14).reshape(1, 1, 2, 2), kernel_shape=[2, 2], strides=[2, 2]
    )
    yield node("GlobalMaxPool", real(2, 3, 5))
    yield from (node("GlobalLpPool", real(2, 3, 4, 5), p=p) for p in [1, 2, 3])
    for scale in [1.0, 0.5]:
        rois = floats([0, 1, 2, 8, 9], [1, 0, 0, 3, 11])
        yield node("MaxRoiPool", real(2, 2, 12, 12), rois, pooled_shape=[2, 4], spatial_scale=scale)


def normalizations():
    statistics = real(3), real(3), real(3), real(3, low=0.1, high=2)
    yield from (node("BatchNormalization", real(2, 3, 4), *statistics, opset=opset) for opset in [7, 9, 15])
    yield node("BatchNormalization", real(2, 3, 4), *statistics, training_mode=1, momentum=0.7, results=3)
    yield node("BatchNormalization", real(2, 3, 2), *(np.stack([x, x + 1], 1) for x in statistics), spatial=0, opset=7)
    yield node("GroupNormalization", real(2, 6, 3), real(6), real(6), num_groups=2)
    yield node("GroupNormalization", real(2, 6, 3), real(2), real(2), num_groups=2, opset=18)
    for axis, dtype in product([0, 1, -1], [np.float32, HALF]):
        x, scale = real(2, 3, 8, dtype=dtype), real(*(2, 3, 8)[axis:], dtype=dtype)
        yield node("LayerNormalization", x, scale, axis=axis, results=3)
        yield node("RMSNormalization", x, scale, axis=axis, epsilon=0.01, opset=23)
        yield node("SimplifiedLayerNormalization", x, scale, axis=axis, epsilon=0.01)
        yield from (node("LpNormalization", x, axis=axis, p=p) for p in [1, 2] if dtype != HALF)
    yield node("LpNormalization", np.zeros((2, 3), np.float32))
    yield from (node("MeanVarianceNormalization", real(2, 3, 4, 4), axes=axes) for axes in [None, [1], [2, 3]])
    yield from (node("LRN", real(2, 6, 3, 3), size=size, alpha=0.4, beta=0.6, bias=1.5) for size in [1, 3, 5])
    for op, reduction, weight in product(
        ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"],
        ["none", "sum", "mean"],
        [None, real(4, low=1, high=2)],
    ):
        yield node(
            op,
            real(3, 4, 2),
            whole(3, 2, low=0, high=4),
            *[weight] * (weight is not None),
            reduction=reduction,
            ignore_index=1,
        )


def resizing():
    transformations = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"]
    kernels = [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}]
    nearest = grid(mode=["nearest"], nearest_mode=["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
    filtered = [{"mode": "linear", "antialias": 1}, {"mode": "cubic", "antialias": 1, "exclude_outside": 1}]
    for how, settings in product(transformations, kernels + nearest + filtered):
        x, settings = real(1, 2, 5, 8), settings | {"coordinate_transformation_mode": how}
        yield node("Resize", x, None, floats(1, 1, 2, 0.5), **settings)
        yield node("Resize", x, None, floats(1, 1, 0.75, 1.25), **settings).open(how == "align_corners")
        yield node("Resize", x, None, None, ints(1, 2, 7, 3), **settings)
        yield node("Resize", x, None, None, ints(1, 2, 1, 8), **settings)
    for policy, mode in product(["not_larger", "not_smaller"], ["nearest", "linear"]):
        yield node(
            "Resize", real(1, 1, 4, 6), None, None, ints(9, 8), axes=[3, 2], keep_aspect_ratio_policy=policy, mode=mode
        )
    for mode in ["nearest", "linear", "cubic"]:
        box = floats(0, 0, 0.125, -0.25, 1, 1, 0.75, 1.125)
        settings = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
        yield node("Resize", real(1, 2, 6, 6), box, None, ints(1, 2, 4, 5), mode=mode, **settings)
    yield node("Resize", real(1, 1, 3, 4, 5), None, floats(1, 1, 2, 1.5, 2), mode="linear")
    yield node("Resize", real(1, 4, 5, 3), None, floats(1, 2, 2, 1), mode="linear")
    yield node("Resize", whole(1, 1, 3, 4, low=0, dtype=np.uint8), None, floats(1, 1, 2, 2))
    yield node("Resize", whole(1, 1, 3, 4, low=0, dtype=np.uint8), None, floats(1, 1, 2, 2), mode="linear").open()
    yield node(
        "Resize",
        real(1, 1, 10),
        None,
        floats(1, 1, 0.6),
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    ).open()
    yield node(
        "Resize",
        real(1, 1, 4, 4),
        floats(),
        floats(1, 1, 1.5, 2),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        opset=11,
    )
    for mode, scales in product(["nearest", "linear"], [[1, 1, 2, 3], [1, 1, 1.5, 1]]):
        yield node("Resize", real(1, 2, 4, 4), floats(*scales), mode=mode, opset=10)
        yield node("Upsample", real(1, 2, 4, 4), floats(*scales), mode=mode, opset=9)
        yield node("Upsample", real(1, 2, 4, 4), scales=floats(*scales).tolist(), mode=mode, opset=7)
    yield node("Resize", real(1, 1, 8, 8), floats(1, 1, 0.5, 0.75), mode="linear", opset=10)
    yield node("Resize", real(1, 1, 8, 8), floats(1, 1, 0.5, 0.75), opset=10).open()


def sampling():
    paddings = ["zeros", "border", "reflection"]
    for settings in grid(mode=["linear", "nearest", "cubic"], padding_mode=paddings, align_corners=[0, 1]):
        yield node("GridSample", real(2, 2, 4, 5), real(2, 4, 3, 2, low=-1.7, high=1.7), **settings)
        if settings["mode"] != "cubic":
            yield node("GridSample", real(1, 2, 3, 4, 2), real(1, 2, 3, 2, 3, low=-1.4, high=1.4), **settings)
    yield node("GridSample", real(1, 1, 3, 3), real(1, 2, 2, 2), mode="bilinear", opset=16)
    for corners in [0, 1]:
        yield node("AffineGrid", real(2, 2, 3), ints(2, 1, 3, 4), align_corners=corners)
        yield node("AffineGrid", real(1, 3, 4), ints(1, 1, 2, 3, 4), align_corners=corners)
    rois = floats([0.3, 1.2, 6.1, 5.4], [-2.6, 3.1, 4.2, 11.3], [2.2, 2.1, 2.6, 2.4])
    for settings in grid(mode=["avg", "max"], sampling_ratio=[0, 2], spatial_scale=[1.0, 0.5]):
        for opset, how in [(10, None), (16, "half_pixel"), (16, "output_half_pixel")]:
            sizes = {"output_height": 2, "output_width": 3, "coordinate_transformation_mode": how}
            setting = node("RoiAlign", real(2, 2, 8, 8), rois, ints(1, 0, 1), opset=opset, **sizes | settings)
            yield always_wrong(setting, "the maximum is over weighted corners", settings["mode"] == "max")
    for centered, least in product([0, 1], [None, floats(0.3)]):
        boxes, scores = real(2, 12, 4, low=0.1, high=3), real(2, 2, 12, low=0, high=1)
        yield node("NonMaxSuppression", boxes, scores, ints(5), floats(0.2), least, center_point_box=centered)


def cells():
    for (op, gates), direction in product(
        [("RNN", 1), ("GRU", 3), ("LSTM", 4)], ["forward", "reverse", "bidirectional"]
    ):
        ways, states = 1 + (direction == "bidirectional"), 1 + (op == "LSTM")
        weights = real(ways, 4 * gates, 3), real(ways, 4 * gates, 4)
        common = {"hidden_size": 4, "direction": direction, "results": 1 + states}
        x, bias, initial = real(5, 2, 3), real(ways, 8 * gates), [real(ways, 2, 4) for _ in range(states)]
        yield node(op, x, *weights, opset=7, **common)
        yield node(op, x, *map(Stored, weights), bias, np.array([3, 5], np.int32), *initial, **common)
        yield node(
            op, x.swapaxes(0, 1), *weights, bias, None, *(one.swapaxes(0, 1) for one in initial), layout=1, **common
        )
        yield always_wrong(node(op, x, *weights, bias, clip=0.6, **common), "the cell is not clipped", op == "LSTM")
        names = ["HardSigmoid", "LeakyRelu", "Softsign"][: max(gates - 1, 1)] * ways
        parameters = {"activation_alpha": [0.3, 0.1][: min(gates, 2)] * ways, "activation_beta": [0.4] * ways}
        yield node(op, x, *weights, bias, activations=names, **parameters | common)
        if op == "GRU":
            yield node(op, x, *weights, bias, None, *initial, linear_before_reset=1, **common)
        if op == "LSTM":
            yield node(op, x, *weights, bias, None, *initial, real(ways, 12), **common)
            yield node(op, x, *weights, bias, input_forget=1, **common)
    for name in ["Relu", "Tanh", "Sigmoid", "Affine", "ThresholdedRelu", "ScaledTanh", "Elu", "Softplus"]:
        parameters = {"activation_alpha": [0.4], "activation_beta": [0.7]}
        yield node("RNN", real(3, 2, 3), real(1, 4, 3), real(1, 4, 4), hidden_size=4, activations=[name], **parameters)
    yield node(
        "RNN", real(3, 2, 3), real(1, 4, 3), real(1, 4, 4), None, np.array([0, 3], np.int32), hidden_size=4
    ).open()


def attention():
    for heads, causal, dtype in product([4, 2, 1], [0, 1], [np.float32, HALF]):
        q, k, v = real(2, 4, 3, 8, dtype=dtype), real(2, heads, 5, 8, dtype=dtype), real(2, heads, 5, 6, dtype=dtype)
        yield node("Attention", q, k, v, is_causal=causal, opset=23)
        past = real(2, heads, 2, 8, dtype=dtype), real(2, heads, 2, 6, dtype=dtype)
        yield node(
            "Attention", q, k[:, :, :3], v[:, :, :3], None, *past, is_causal=causal, scale=0.2, results=3, opset=23
        )
        flat = (x.swapaxes(1, 2).reshape(2, x.shape[2], -1) for x in (q, k, v))
        yield node(
            "Attention", *flat, q_num_heads=4, kv_num_heads=heads, is_causal=causal, softcap=1.5, opset=23
        ).wrong_in("onnxruntime", "it caps the mask too", causal)
    q, k, v = real(2, 2, 3, 4), real(2, 2, 5, 4), real(2, 2, 5, 4)
    for shape in [(3, 5), (2, 1, 3, 5), (1, 2, 3, 5), (2, 2, 1, 5)]:
        yield node("Attention", q, k, v, real(*shape), opset=23)
        yield node("Attention", q, k, v, truth(*shape) | (np.arange(5) == 0), is_causal=1, opset=23)
    yield node("Attention", q, k, v, real(3, 5), softcap=0.8, opset=23).wrong_in("onnxruntime", "it caps the mask too")
    yield node("Attention", q, k, v, np.tri(3, 5, -1, bool), opset=23).wrong_in(
        "onnxruntime", "a query that sees no key gets the mean"
    )
    yield node("Attention", q[:, :, :1], k, v, is_causal=1, opset=23).wrong_in(
        "onnxruntime", "a lone query sees every key"
    )
    yield node("Attention", q, k, v, real(3, 4), None, None, ints(4, 2), opset=24)
    yield node("Attention", q, k, v, None, None, None, ints(5, 2), opset=24)
    yield node("Attention", q, k, v, None, None, None, ints(5, 2), is_causal=1, opset=24).open()
    for mode in range(4):
        yield node(
            "Attention", q, k, v, real(3, 7), k[:, :, :2], v[:, :, :2], qk_matmul_output_mode=mode, results=4, opset=23
        )
    for settings in grid(interleaved=[0, 1], rotary_embedding_dim=[0, 4]):
        half = (settings["rotary_embedding_dim"] or 8) // 2
        yield node(
            "RotaryEmbedding",
            real(2, 3, 4, 8),
            real(9, half),
            real(9, half),
            whole(2, 4, low=0, high=9),
            opset=23,
            **settings,
        )
        yield node(
            "RotaryEmbedding", real(2, 4, 24), real(2, 4, half), real(2, 4, half), num_heads=3, opset=23, **settings
        )
    for rule in ["linear", "gated", "delta", "gated_delta"]:
        gates = -real(2, 3, 2, low=0, high=1) if "gated" in rule else None, real(2, 3, 2) if "delta" in rule else None
        operands = real(2, 3, 16), real(2, 3, 8), real(2, 3, 6), real(2, 2, 4, 3), *gates
        yield node("LinearAttention", *operands, q_num_heads=4, kv_num_heads=2, update_rule=rule, results=2, opset=27)
    for activation, past in [("none", None), ("silu", real(2, 3, 3))]:
        operands = real(2, 3, 5), real(3, 1, 4), real(3), past
        yield node("CausalConvWithState", *operands, activation=activation, results=2, opset=27)
    for mode, starts in [("linear", None), ("linear", ints(1, 3)), ("circular", ints(4, 7))]:
        yield node("TensorScatter", real(2, 2, 5, 3), real(2, 2, 2, 3), starts, mode=mode, opset=24)


def signals():
    for parts, inverse, length in product([1, 2], [0, 1], [None, np.int64(4), np.int64(9)]):
        yield node("DFT", real(2, 6, 3, parts), length, np.int64(1), inverse=inverse, opset=20)
        yield node("DFT", real(2, 3, 8, parts), length, axis=2, inverse=inverse, opset=17)
    yield node("DFT", real(2, 7, 1), onesided=1, opset=17)
    yield node("DFT", real(2, 3, 8, 1), onesided=1, opset=20)
    for length in [None, np.int64(9)]:
        yield node("DFT", real(2, 5, 2), length, onesided=1, inverse=1, opset=20).wrong_in(
            "onnxruntime", "it has no real inverse yet"
        )
    for onesided, window in product([0, 1], [None, real(8)]):
        yield node("STFT", real(2, 30, 1), np.int64(5), window, np.int64(8), onesided=onesided)
    yield node("STFT", real(2, 30, 2), np.int64(5), real(8), onesided=0).wrong_in(
        "onnxruntime", "it misreads a complex signal"
    )
    for op, periodic in product(["HannWindow", "HammingWindow", "BlackmanWindow"], [0, 1]):
        yield node(op, np.int64(9), periodic=periodic)
    for bands, length in [(8, 16), (20, 400)]:
        yield node(
            "MelWeightMatrix", np.int64(bands), np.int64(length), np.int64(16000), np.float32(30), np.float32(7000)
        )


FAMILIES = families(convolutions, pooling, normalizations, resizing, sampling, cells, attention, signals)
