"""Bugs in onnxruntime's rewrites of the graph."""

import numpy as np
from models import Builder, Encoder
from onnx import helper, numpy_helper

from bugs import processor
from bugs.case import OLDER, Built, Case
from bugs.onnx_hosts import BOOL, FLOAT, INT32, INT64, WIDTH, Host, encoder, half_encoder, resnet


def rms_scale(g: Host, x: str) -> str:
    """A gain that widens the result is fused into an RMS norm, which then refuses it.

    https://github.com/microsoft/onnxruntime/issues/31980
    """
    gate = g.MatMul(x, g.learned(WIDTH, 1))
    power = g.ReduceMean(g.Pow(gate, g.stored(2)), axes=[-1])
    return g.Add(x, g.Mul(g.learned(WIDTH), g.Div(gate, g.Sqrt(g.Add(power, g.stored(1e-5))))))


def skip_norm_rank(g: Host, x: str) -> str:
    """Add and a layer norm whose gain has rank 3 are fused into a kernel that wants rank 1.

    https://github.com/microsoft/onnxruntime/issues/27455
    """
    x = g.Reshape(x, g.ints([1, WIDTH, WIDTH]))
    return g.LayerNormalization(g.Add(x, g.Tanh(x)), g.learned(1, 1, WIDTH, mean=1), g.learned(1, 1, WIDTH))


def reshape_allowzero(g: Host, x: str) -> str:
    """Two Reshapes of an empty tensor are merged without allowzero; here an empty prefix gains eight rows.

    https://github.com/microsoft/onnxruntime/issues/28348
    """
    empty = g.Slice(g.Reshape(x, g.ints([WIDTH, 8, 8])), g.ints([0]), g.ints([0]), g.ints([0]))
    prefix = g.Reshape(g.Reshape(empty, g.ints([4, 16, -1])), g.ints([0, 0, WIDTH]), allowzero=1)
    return g.Concat(g.ReduceSum(prefix, g.ints([0])), x, axis=1)


def string_table_in_if(g: Host, x: str) -> str:
    """Hashing a string tensor attribute throws while the model loads. Placed in a branch.

    https://github.com/microsoft/onnxruntime/issues/28413
    """
    g.model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 4))

    def looked_up() -> list[tuple[str, int]]:
        table = {
            "keys_tensor": numpy_helper.from_array(np.array([3, 17, 42])),
            "values_tensor": numpy_helper.from_array(np.array(["cat", "heron", "otter"], object)),
            "default_tensor": numpy_helper.from_array(np.array(["none"], object)),
        }
        label = g.LabelEncoder(g.ArgMax(x, axis=-1), domain="ai.onnx.ml", **table)
        boost = g.LabelEncoder(label, domain="ai.onnx.ml", keys_strings=["cat", "otter"], values_floats=[0.37, 1.41])
        return [(g.Add(x, boost), FLOAT)]

    active = g.Greater(g.ReduceMax(x, keepdims=0), g.stored(0))
    return g.If(active, then_branch=g.region(looked_up), else_branch=g.region(lambda: [(g.Neg(x), FLOAT)]))


def cast_chain_in_loop(g: Host, x: str) -> str:
    """float to int32 to bool loses its truncation, even with optimisation off. Placed in a loop.

    https://github.com/microsoft/onnxruntime/issues/28089
    """

    def body() -> list[tuple[str, int]]:
        large = g.Cast(g.Cast(g.Tanh(g.MatMul("state", g.learned(WIDTH, WIDTH))), to=INT32), to=BOOL)
        return [(g.Identity("go"), BOOL), (g.Where(large, g.Neg("state"), g.Sin("state")), FLOAT)]

    ports = [
        helper.make_tensor_value_info("turn", INT64, []),
        helper.make_tensor_value_info("go", BOOL, []),
        helper.make_tensor_value_info("state", FLOAT, None),
    ]
    graph = g.region(body, ports)
    return g.Loop(g.ints(3), g.stored(True, bool), x, body=graph)


def pad_maxpool(g: Host, x: str) -> str:
    """Zero padding is folded into MaxPool, whose padding is minus infinity; it shows at negative borders.

    https://github.com/onnx/optimizer/pull/318 (onnxruntime's own pass, its pull 18136, errs in the same way)
    """
    return g.MaxPool(g.Pad(x, g.ints([0, 0, 1, 1, 0, 0, 1, 1])), kernel_shape=[3, 3])


def avgpool_ceil(g: Host, x: str) -> str:
    """The blocked-layout AveragePool divides a window that hangs over the padding by the whole kernel.

    https://github.com/microsoft/onnxruntime/pull/29629
    """
    pooled = g.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1, count_include_pad=1)
    return g.Mul(x, g.Sigmoid(g.GlobalAveragePool(pooled)))


def batchnorm_equal_weights(g: Host, x: str) -> str:
    """Equal initialisers are merged, and a norm in training mode then writes its statistics over its gain and bias.

    https://github.com/microsoft/onnxruntime/issues/29790
    """
    fresh = [g.stored(np.full(8, value)) for value in (1, 0, 0, 1)]
    result = g.BatchNormalization(g.Reshape(x, g.ints([WIDTH, 8, 8])), *fresh, training_mode=1)
    g.model.graph.node[-1].output.extend([f"{result}_mean", f"{result}_variance"])
    return g.Reshape(result, g.ints([1, WIDTH, WIDTH]))


class SpeltOutEncoder(Encoder):
    """Layer norms spelt out, as exporters write them before opset 17."""

    def _norm(self, b: Builder, s: str, x: str) -> str:
        centred = b.op(s, "Sub", x, b.op(s, "ReduceMean", x, axes=[-1]))
        variance = b.op(s, "ReduceMean", b.op(s, "Pow", centred, b.const(s, 2, np.float32)), axes=[-1])
        unit = b.op(s, "Div", centred, b.op(s, "Sqrt", b.op(s, "Add", variance, b.const(s, 1e-5, np.float32))))
        scaled = b.op(s, "Mul", unit, b.weight(s, "weight", [self.width], 0.05, mean=1.0))
        return b.op(s, "Add", scaled, b.weight(s, "bias", [self.width], 0.02))


def half_norms() -> Built:
    """In a float16 model, norms are fused again after casts were inserted, and loading throws.

    https://github.com/microsoft/onnxruntime/pull/26631
    """
    return half_encoder(SpeltOutEncoder, opset=14)()


CASES = {
    "rms_scale": Case(encoder(rms_scale, 2, "attn/v"), 6, "Pow Div Mul", optimizers="SimplifiedLayerNormFusion"),
    "skip_norm_rank": Case(
        encoder(skip_norm_rank, 8, "mlp/fc2"),
        2,
        "Add LayerNormalization",
        OLDER,
        fixed=True,
        optimizers="SkipLayerNormFusion",
    ),
    "reshape_allowzero": Case(
        encoder(reshape_allowzero, 4, "attn/out"), 2, "Reshape Reshape", fixed=True, optimizers="ReshapeFusion"
    ),
    "string_table_in_if": Case(
        encoder(string_table_in_if, 6, "attn/q"),
        1,
        "LabelEncoder",
        fixed=True,
        optimizers="CommonSubexpressionElimination",
    ),
    "cast_chain_in_loop": Case(encoder(cast_chain_in_loop, 3, "mlp/fc2"), 2, "Cast Cast", OLDER, fixed=True),
    "pad_maxpool": Case(
        resnet(pad_maxpool, "/layer3.4/b/BatchNormalization"), 2, "Pad MaxPool", fixed=True, optimizers="Pad_Fusion"
    ),
    "avgpool_ceil": Case(
        resnet(avgpool_ceil, "/layer3.7/Relu_1", opset=19),
        1,
        "AveragePool",
        fixed=True,
        shows=processor.optimizing_changes_outputs,
        optimizers="NchwcTransformer",
    ),
    "batchnorm_equal_weights": Case(
        encoder(batchnorm_equal_weights, 5, "mlp/fc2"), 1, "BatchNormalization", optimizers="ConstantSharing"
    ),
    "half_norms": Case(
        half_norms,
        7,
        "Pow Div",
        fixed=True,
        optimizers="SimplifiedLayerNormFusion FuseFp16InitializerToFp32NodeTransformer ConstantSharing",
    ),
}
