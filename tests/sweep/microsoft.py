"""The operators of `com.microsoft`, and those that onnxruntime keeps in the default domain."""

from itertools import product

import numpy as np

from sweep import microsoft_attention, microsoft_quantized
from sweep.microsoft_settings import HALF, codes, contrib, ids, recent
from sweep.settings import Stored, families, floats, grid, ints, node, real, whole


def activations():
    for dtype in [np.float32, HALF]:
        x, bias = real(2, 3, 8, dtype=dtype) * 2, real(8, dtype=dtype)
        yield from (contrib(op, x) for op in ["Gelu", "FastGelu", "QuickGelu"])
        yield from (contrib(op, x, bias) for op in ["BiasGelu", "FastGelu"])
        yield contrib("QuickGelu", x, alpha=1.0)
        yield recent(contrib("GatedAdd", x, real(2, 3, 8, dtype=dtype), real(2, 3, 1, dtype=dtype)))
        yield recent(contrib("ScaledSiLU", x, alpha=0.5))
    x = real(2, 3, 4, 5)
    yield recent(contrib("ScaledSiLU", x, np.float32(1.5), alpha=0.5))
    yield from (node(op, x, alpha=0.7, beta=1.6, opset=9) for op in ["Affine", "ParametricSoftplus", "ScaledTanh"])
    yield node("Scale", x, scale=2.5, opset=9)
    yield node("ImageScaler", x, scale=0.5, bias=[1.0, -2.0, 3.0], opset=9)


def products():
    curves = {"Relu": None, "Tanh": None, "Sigmoid": None, "LeakyRelu": [0.2], "HardSigmoid": [0.3, 0.4]}
    for (name, parameters), addend in product(
        (curves | {"Clip": [-1.0, 2.0], None: None}).items(), [None, real(2, 4, 5, 5)]
    ):
        operands = real(2, 3, 5, 5), Stored(real(4, 3, 3, 3)), real(4), addend
        yield contrib("FusedConv", *operands, pads=[1] * 4, activation=name, activation_params=parameters)
    yield contrib("FusedConv", real(1, 4, 9), real(4, 1, 3), group=4, strides=[2], dilations=[2], activation="Relu")
    yield contrib(
        "FusedConv",
        real(1, 4, 5, 5),
        real(4, 1, 3, 3),
        None,
        real(1, 4, 5, 5),
        group=4,
        auto_pad="SAME_UPPER",
        activation="Relu",
    )
    own = {"LeakyRelu": {"alpha": 0.2}, "Elu": {"alpha": 0.7}, "ThresholdedRelu": {"alpha": 0.4}}
    own |= {"Selu": {"alpha": 1.2, "gamma": 0.8}} | {
        name: {"alpha": 0.3, "beta": 0.6} for name in ["HardSigmoid", "ScaledTanh"]
    }
    for name in ["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", *own]:
        parameters = {f"activation_{key}": value for key, value in own.get(name, {}).items()}
        yield contrib("FusedGemm", real(3, 4), real(4, 5), real(5), activation=name, **parameters)
    for settings in grid(transA=[0, 1], transB=[0, 1]):
        yield contrib(
            "FusedGemm", real(4, 4), Stored(real(4, 4)), real(4, 1), activation="Relu", alpha=0.5, beta=2.0, **settings
        )
        yield contrib("TransposeMatMul", real(2, 1, 4, 4), real(3, 4, 4), alpha=0.5, **settings)
        yield contrib("FusedMatMul", real(2, 4, 4), Stored(real(4, 4)), alpha=0.5, **settings)
        for batches in grid(transBatchA=[0, 1], transBatchB=[0, 1]):
            a, b = (real(*((4, 2, 3, 4) if is_late else (2, 3, 4, 4))) for is_late in batches.values())
            yield contrib("FusedMatMul", a, b, **settings, **batches)
    yield contrib("FusedMatMul", real(4), real(2, 4, 3))
    yield contrib("FusedMatMul", real(4), real(4, 3), transA=1).open()
    for bias in [None, real(3)]:
        yield contrib(
            "ConvTransposeWithDynamicPads", real(1, 2, 3, 4), real(2, 3, 3, 3), ints(1, 0, 0, 2), bias, strides=[2, 1]
        )


def normalizations():
    for dtype, skip, has_bias in product([np.float32, HALF], [(2, 3, 8), (1, 3, 8), (3, 8)], [False, True]):
        operands = real(2, 3, 8, dtype=dtype), real(*skip, dtype=dtype), Stored(real(8, dtype=dtype))
        beta, bias = (real(8, dtype=dtype) if has_bias else None for _ in range(2))
        epsilon = 0.1 if has_bias else None
        yield contrib("SkipLayerNormalization", *operands, beta, bias, epsilon=epsilon, results=4)
        yield contrib("SkipSimplifiedLayerNormalization", *operands, bias, epsilon=epsilon, results=4)
    for op in ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"]:
        yield contrib(op, real(3, 8), real(3, 8), real(8))
        setting = contrib(op, real(1, 3, 64) + 300, real(1, 3, 64), real(64)).allowing(peak=1e-4)
        yield setting.wrong_in("onnxruntime", "a large mean cancels the variance's digits", "Simplified" not in op)
    yield node("SimplifiedLayerNormalization", real(2, 3, 8), real(3, 8), axis=1, epsilon=0.1)
    for name in [None, "sigmoid"]:
        yield recent(contrib("GatedRMSNorm", real(2, 3, 8), real(4), real(2, 3, 8), activation=name, epsilon=0.1))
    masks = [None, ids([1, 1, 0, 0], [1, 1, 1, 1]), ids([0, 1, 1, 1], [1, 0, 1, 0])]
    for has_segments, mask, rows in product([False, True], masks, [0, 1, 2]):
        segment_ids, segments = (
            (whole(2, 4, low=0, high=2, dtype=np.int32), real(2, 8)) if has_segments else (None, None)
        )
        places = whole(rows, 4, low=0, high=6, dtype=np.int32) if rows else None
        tables = real(10, 8), real(6, 8), segments, real(8), real(8)
        yield contrib(
            "EmbedLayerNormalization",
            whole(2, 4, low=0, dtype=np.int32),
            segment_ids,
            *tables,
            mask,
            places,
            epsilon=0.1,
            results=3,
        )


def tensors():
    x = real(2, 3, 4, 5)
    yield from (contrib("ExpandDims", x, np.int32(axis)) for axis in [0, 4, -1, -5])
    yield from (contrib("GatherND", x, whole(2, 3, depth, low=-2, high=2)) for depth in [1, 3])
    yield from (contrib("Pad", x, ints(0, 1, 2, 0, 0, 0, 1, 3), mode=mode) for mode in [None, "reflect", "edge"])
    yield contrib("Pad", x, ints(0, 0, -1, 2, 1, 0, 0, 0)[None], floats(1.5))
    yield from (
        contrib("Trilu", x, k, upper=upper) for k, upper in product([None, np.int64(1), np.int64(-2)], [None, 0])
    )
    for settings in grid(
        mode=[None, "nearest", "bicubic"], padding_mode=[None, "border", "reflection"], align_corners=[0, 1]
    ):
        yield contrib("GridSample", x, real(2, 3, 4, 2, low=-1.4, high=1.4), **settings)
    yield node("DynamicSlice", x, ints(1, -3), ints(100, -1), opset=9)
    yield node("DynamicSlice", x, ints(1, 0), ints(3, 2), ints(3, 1), opset=9)
    yield from (node("Crop", x, border=[2, 1, 1, 0], scale=scale, opset=9) for scale in [None, [2, 3]])
    yield contrib("Range", np.int32(2), np.int32(7))
    yield contrib("Range", ints(9), ints(-2), ints(-3))
    yield contrib("Range", np.float32(0.5), np.float32(3), np.float32(0.75))
    yield contrib("Unique", whole(12, low=0, high=5, dtype=np.float32), results=3)
    yield from (contrib("UnfoldTensor", x, size=2, **settings) for settings in grid(dim=[None, 1, -2], step=[None, 2]))
    yield from (
        contrib("Inverse", real(2, 3, 3, dtype=dtype) + 4 * np.eye(3, dtype=dtype))
        for dtype in [np.float32, HALF, float]
    )
    yield contrib("Inverse", floats([1, 2], [2, 4])).open()
    for metric, dtype in product(["sqeuclidean", "euclidean"], [np.float32, float]):
        yield contrib("CDist", real(3, 4, dtype=dtype), real(5, 4, dtype=dtype), metric=metric)
    for settings in grid(mode=[None, "nearest"], extrapolation_value=[None, 2.5]):
        yield contrib("CropAndResize", x, real(3, 4, low=-0.2, high=1.2), ids(1, 0, 1), ids(3, 4), **settings)
    yield from (
        contrib("NGramRepeatBlock", whole(3, 9, low=0, high=3), real(3, 4), ngram_size=size) for size in [1, 2, 3, 10]
    )
    for keys in [whole(2, 3, dtype=np.int32), whole(3), real(3), np.array(["", "a", "four", "größer"], object)]:
        yield from (contrib("MurmurHash3", keys, **settings) for settings in [{}, {"positive": 0, "seed": 42}])


def experts():
    kinds = [{"activation_type": name} for name in [None, "silu", "identity", "gelu"]]
    swiglu = {"activation_type": "swiglu", "swiglu_fusion": 1}
    kinds += [swiglu, swiglu | {"activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 1.5}]
    for kind, k, is_normalized in product(kinds, [1, 2], [0, 1]):
        rows = 12 if "swiglu_fusion" in kind else 6
        up_bias, down_bias = (real(4, rows), real(4, 8)) if k == 2 else (None, None)
        operands = real(2, 3, 8), real(6, 4), real(4, rows, 8), up_bias, real(4, 8, 6), down_bias
        yield contrib("MoE", *operands, k=k, normalize_routing_weights=is_normalized, **kind).open(
            kind["activation_type"] == "gelu"
        )
    yield contrib("MoE", real(1, 8), floats([1, 1]), real(2, 6, 8), None, real(2, 8, 6)).open()
    for bits, block, has_zeros, is_normalized in product([2, 4, 8], [None, 16, 32], [False, True], [0, 1]):
        layers, zeros = [], []
        for rows, columns in [(128, 32), (32, 64)]:
            shape = (3, rows, columns // block) if block else (3, rows)
            weights = codes(3, rows, columns * bits // 8)
            layers += [Stored(weights), Stored(real(*shape, low=0.5, high=1) / 2**bits), real(3, rows)]
            zeros.append(Stored(codes(*shape[:-1], -(-shape[-1] * bits // 8))))
        operands = real(5, 32), real(5, 3), *layers, *([None] * 3 + zeros if has_zeros else [])
        settings = {"expert_weight_bits": bits, "block_size": block, "normalize_routing_weights": is_normalized}
        setting = contrib("QMoE", *operands, k=2, weights_prepacked=0, **settings, **kinds[-1])
        setting = setting.wrong_in("newest", "it always normalises the routing weights", not is_normalized)
        yield recent(setting).open(bits != 4 and block)
        if bits == 4 and has_zeros and is_normalized:
            yield contrib("QMoE", *operands, **settings, **swiglu).open()
            yield contrib("QMoE", *operands, weights_prepacked=0, accuracy_level=4, **settings, **swiglu).open()


FAMILIES = families(activations, products, normalizations, tensors, experts)
FAMILIES |= microsoft_attention.FAMILIES | microsoft_quantized.FAMILIES
