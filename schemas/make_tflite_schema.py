"""Print the TFLite FlatBuffers schema, recovered from the Python bindings in `ai-edge-litert`.

Usage: python schemas/make_tflite_schema.py > schemas/tflite.fbs

No package ships the schema itself. The bindings keep every name, slot, scalar type and default; they lose only
which enum a field holds, which ENUM_FIELDS restores.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from typing import Any

from ai_edge_litert import schema_py_generated as bindings

# Keyed by "field", or by "Table.field" where the field's name alone is ambiguous.
ENUM_FIELDS = {
    "builtin_code": "BuiltinOperator",
    "custom_options_format": "CustomOptionsFormat",
    "fused_activation_function": "ActivationFunctionType",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "combiner": "CombinerType",
    "comparison_direction": "StablehloComparisonDirection",
    "compare_type": "StablehloComparisonType",
    "algorithm": "RngAlgorithm",
    "reduce_function": "ReduceWindowFunction",
    "DimensionMetadata.format": "DimensionType",
    "LSHProjectionOptions.type": "LSHProjectionType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    **dict.fromkeys(
        [
            "Tensor.type",
            "VariantSubType.type",
            "quantized_bias_type",
            "in_data_type",
            "out_data_type",
            "output_type",
            "out_type",
            "idx_out_type",
            "key_dtype",
            "value_dtype",
        ],
        "TensorType",
    ),
}
UNION_FIELDS = {
    "details": "QuantizationDetails",
    "array_segments": "SparseIndexVector",
    "array_indices": "SparseIndexVector",
    "builtin_options": "BuiltinOptions",
    "builtin_options_2": "BuiltinOptions2",
}
# The bindings hide retired slots, but old files still fill them.
RETIRED_SLOTS = {"SignatureDef": "string", "ResizeBilinearOptions": "int32"}
# The bindings spell these without the underscore before the digit.
IRREGULAR_NAMES = {"BuiltinOptions2": "builtin_options_2", "BuiltinOptions2Type": "builtin_options_2_type"}
SOURCE = inspect.getsource(bindings)


def snake_case(name: str) -> str:
    return IRREGULAR_NAMES.get(name) or re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def members(enum: str) -> dict[str, int]:
    return {name: value for name, value in vars(getattr(bindings, enum)).items() if not name.startswith("_")}


def accessor_type(accessor: Any) -> str:
    """The type of a field that is stored as an offset, judged by how its accessor reads it."""
    code = inspect.getsource(accessor)
    if table := re.search(r"obj = (\w+)\(\)", code):
        element = table[1]
    elif scalar := re.search(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", code):
        element = scalar[1].lower()
    else:
        element = "string"
    return f"[{element}]" if "_tab.Vector(" in code else element


def slots(table: str) -> dict[int, tuple[str, str, str]]:
    """Slot number to the field's name, storage kind and default."""
    pattern = rf"def {table}Add(\w+)\(builder, \w+\):\s+builder\.Prepend(\w+)Slot\((\d+), .*, (\S+)\)\n"
    return {int(slot): (name, kind, default) for name, kind, slot, default in re.findall(pattern, SOURCE)}


def fields(table: str, enum_storage: dict[str, str]) -> Iterator[str]:
    known = slots(table)
    for slot in range(max(known, default=-1) + 1):
        if slot not in known:
            yield f"retired_{slot}:{RETIRED_SLOTS[table]};"
            continue
        accessor, kind, default = known[slot]
        name = snake_case(accessor)
        enum = ENUM_FIELDS.get(f"{table}.{name}") or ENUM_FIELDS.get(name)
        if name.removesuffix("_type") in UNION_FIELDS:
            if name in UNION_FIELDS:  # The union's tag takes the slot before it, without a declaration.
                yield f"{name}:{UNION_FIELDS[name]};"
        elif kind == "UOffsetTRelative":
            yield f"{name}:{accessor_type(getattr(getattr(bindings, table), accessor))};"
        elif enum:
            enum_storage[enum] = kind.lower()
            label = next(label for label, value in members(enum).items() if value == int(default))
            yield f"{name}:{enum} = {label};"
        else:
            yield f"{name}:{kind.lower()} = {default.lower()};"


def block(heading: str, lines: list[str]) -> str:
    return f"{heading} {{" + "".join(f"\n  {line}" for line in lines) + ("\n}" if lines else "}")


def schema() -> str:
    enum_storage: dict[str, str] = {}
    names = re.findall(r"^def (\w+)Start\(builder\):", SOURCE, re.MULTILINE)
    tables = [block(f"table {name}", list(fields(name, enum_storage))) for name in names]
    enums = [
        block(f"enum {enum}:{storage}", [f"{name} = {value}," for name, value in members(enum).items()])
        for enum, storage in enum_storage.items()
    ]
    unions = [
        block(f"union {union}", [f"{name} = {value}," for name, value in members(union).items() if value])
        for union in dict.fromkeys(UNION_FIELDS.values())
    ]
    heading = '// Generated by make_tflite_schema.py from the LiteRT Python bindings.\nfile_identifier "TFL3";'
    return "\n\n".join([heading, *enums, *unions, *tables, "root_type Model;"]) + "\n"


if __name__ == "__main__":
    print(schema(), end="")
