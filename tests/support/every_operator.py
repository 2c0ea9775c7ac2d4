"""Models with every operator of a schema, which do not have to run.

Whatever is not named here as architecture differs from one seed to the next. So an attribute that a new release adds
has to be replaced, or be entered here by someone who has thought about it. None of this comes from biopsy's tables.
"""

import re

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from support import tflite_models
from support.cli import ROOT

ONNX_SETTINGS = """
    K N accuracy_level activation activation_axis aggregate_function align_corners allowzero antialias axes axis
    batch_axis batch_dims bfp_type bits blk_quant_type block_dim block_size blocksize broadcast ceil_mode
    center_point_box channels channels_last char_embedding_size chunk_size consumed_inputs conv_window_size
    count_include_pad detect_negative detect_positive dilations directions dtype embedding_size end exclude_outside
    exclusive fmod group groups height_scale hidden_size input_forget inputdimensions interleaved inverse
    is_case_sensitive is_causal is_test k keepdims kernel_shape kv_num_heads largest layout linear_before_reset
    local_window_size max_distance max_gram_length max_map max_ngram_size max_skip_count maxsplit min_gram_length
    multi_class n_supports n_targets new_axis ngram_counts ngram_size noop_with_empty_axes num_groups num_heads
    num_outputs num_scan_inputs offset_group one_class onesided opset output_datatype output_dtype output_height
    output_padding output_sequence output_shape output_width p paddings pads periodic perm pooled_shape post_transform
    precision q_num_heads qk_matmul_output_mode qkv_hidden_sizes reverse rotary_embedding_dim sample_size
    sampling_ratio saturate scales scan_input_axes scan_input_directions scan_output_axes scan_output_directions
    select_last_index shape size softmax_precision sorted sparse_block_size spatial split start stash_type
    storage_order strides targets time_axis to training_mode transA transB upper vocab_size width_scale window zeros
"""
# Of the standard's operators. A window's bounds and a list of lengths have to fit, and are tried in models that run.
ONNX_SHAPE_OPERANDS = """
    K M axes axis block_shape cond delta depth dft_length ends frame_length frame_step image_shape k limit
    max_output_boxes_per_class nonpad_kv_seqlen num_mel_bins output_shape pads position repeats roi sample_rate scales
    sequence_lens shape size sizes split start starts steps tiles training_mode lower_edge_hertz upper_edge_hertz
    ConstantOfShape.input Compress.condition
"""
# Their total, or their largest number, is a size.
ONNX_PARTS = {
    "vectors_per_class": lambda data: data.lengths(5, 900),
    "ngram_indexes": lambda data: data.rng.permutation(9),
}


def onnx_attribute(data, name, kind):
    """None for a kind that holds no data."""
    if name in ONNX_SETTINGS.split() and kind.startswith("INT"):
        return 1 if kind == "INT" else [1, 1]
    if name in ("scales", "height_scale", "width_scale"):
        return 2.0 if kind == "FLOAT" else [2.0, 2.0]
    if name in ONNX_PARTS:
        return ONNX_PARTS[name](data).tolist()
    if name in ("starts", "ends"):
        return [1, 1]
    makers = {
        "INT": data.id,
        "INTS": lambda: data.ids(6).tolist(),
        "FLOAT": data.number,
        "FLOATS": lambda: data.floats(6).tolist(),
        "STRING": lambda: data.name() + "_7",
        "STRINGS": lambda: [data.name() for _ in range(6)],
        "TENSOR": lambda: numpy_helper.from_array(data.floats(6)),
    }
    return makers[kind]() if kind in makers else None


def onnx_operand(data, schema, operand):
    types = operand.types
    if {operand.name, f"{schema.name}.{operand.name}"} & set(ONNX_SHAPE_OPERANDS.split()):
        return np.array([1, 1])
    if "tensor(float)" in types:
        return data.floats(2, 5)
    if "tensor(int64)" in types or "tensor(int32)" in types:
        return data.ids(10).astype(np.int64 if "tensor(int64)" in types else np.int32)
    if "tensor(int8)" in types:
        return data.ids(10, 3, 100).astype(np.int8)
    if "tensor(bool)" in types:
        return data.choice(64, 32)
    return np.array([data.name() for _ in range(3)], object) if "tensor(string)" in types else data.floats(2, 5)


def onnx_model(data):
    """Each version of each standard operator with constant operands, and onnxruntime's own with fed ones."""
    fed, nodes, constants, outputs = data.name(), [], [], []
    vendors = [s for s in ort.capi.onnxruntime_pybind11_state.get_all_operator_schema() if s.domain == "com.microsoft"]
    standard = onnx.defs.get_all_schemas_with_history()
    for schema in sorted([*standard, *vendors], key=lambda s: (s.domain, s.name, s.since_version)):
        kinds = {name: str(attribute.type).rpartition(".")[2] for name, attribute in sorted(schema.attributes.items())}
        attributes = {name: onnx_attribute(data, name, kind) for name, kind in kinds.items()}
        operands = [fed] * len(schema.inputs)
        if schema.domain != "com.microsoft":
            arrays = [numpy_helper.from_array(onnx_operand(data, schema, one), data.name()) for one in schema.inputs]
            operands = [array.name for array in arrays]
            constants += arrays
        outputs.append(onnx.ValueInfoProto(name=data.name()))
        nodes.append(
            helper.make_node(schema.name, operands, [outputs[-1].name], data.name(), data.name(), schema.domain)
        )
        nodes[-1].attribute.extend(helper.make_attribute(k, v) for k, v in attributes.items() if v is not None)
    graph = helper.make_graph(nodes, data.name(), [helper.make_tensor_value_info(fed, 1, [2, 5])], outputs, constants)
    opsets = [helper.make_opsetid(*pair) for pair in (("", 21), ("ai.onnx.ml", 3), ("com.microsoft", 1))]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets, producer_name=data.name())


TFLITE_SETTINGS = re.compile(
    r".*(axis|dims?|dimensions?|_mask|sizes?|shape|stride\w*|dilation\w*|padding\w*|count|_height|_width|subgraph_ind\w+)"
    r"|api_version|called_computations|composite_attributes_format|depth_multiplier|embedding_dim_per_channel|num\w*"
    r"|(limit|start)_indices|permutation|precision_config|radius|rank|retired_\d|start_index_map|subgraph|table_id|version"
)


def tflite_tables():
    """The fields of each table of options, with their types."""
    text = (ROOT / "schemas" / "tflite.fbs").read_text()
    tables = re.findall(r"^table (\w+Options) \{(.*?)\}", text, re.MULTILINE | re.DOTALL)
    return {table: re.findall(r"(\w+): *([\w\[\]]+)", body) for table, body in tables}


def tflite_field(data, name, kind):
    """None for a field that keeps its default."""
    if kind == "string" or (kind == "[uint8]" and name != "precision_config"):
        return data.name() if kind == "string" else list(data.name().encode())
    if "float" in kind:
        return data.floats(6).tolist() if "[" in kind else data.number()
    if "int" not in kind or kind[0].isupper() or TFLITE_SETTINGS.fullmatch(name):
        return None
    return data.ids(6).tolist() if "[" in kind else data.id()


def tflite_model(data):
    """Each table of options on its operator, and each operator with quantised results and constant operands."""
    schema, b = tflite_models.schema, tflite_models.Builder()
    x = b.input(data.name(), [4, 5])
    b.model.description = data.name()
    by_table = {op.replace("_", "") + "OPTIONS": op for op in tflite_models.OPS.values()}
    for table, fields in tflite_tables().items():
        options = getattr(schema, f"{table}T")()
        for name, kind in fields:
            attribute = re.sub(r"_(\w)", lambda match: match[1].upper(), name)
            if (value := tflite_field(data, name, kind)) is not None:
                assert hasattr(options, attribute)
                setattr(options, attribute, value)
        result = b.op(by_table.get(table.upper(), "RELU"), [x], [b.tensor(data.name(), [4, 5])])
        for union in "Options", "Options2":
            if hasattr(getattr(schema, f"Builtin{union}"), table):
                setattr(b.graph.operators[-1], f"builtin{union}", options)
                setattr(
                    b.graph.operators[-1], f"builtin{union}Type", getattr(getattr(schema, f"Builtin{union}"), table)
                )
        b.graph.outputs.append(result)
    for op in sorted(set(tflite_models.OPS.values()) - {"CUSTOM", "PLACEHOLDER_FOR_GREATER_OP_CODES"}):
        operands = [b.constant(data.name(), data.floats(4, 5)) for _ in range(3)]
        b.graph.outputs.append(b.op(op, operands, [b.tensor(data.name(), [4, 5], "int8", data.number(0.01, 0.2))]))
    return b
