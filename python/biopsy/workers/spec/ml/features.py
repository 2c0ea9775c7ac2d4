"""What comes before and after a model: scaling, encoding, and the way between maps and tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common import Array, Ints, require
from ..onnx_operators import ML, operator
from .scores import Floats, as_tensor, rows_of

Strings = Sequence[str]


def per_feature(values: Sequence[Any], x: Array) -> Array:
    require(len(values) == 1 or (x.ndim in (1, 2) and len(values) == x.shape[-1]), "one value, or one per column")
    return np.squeeze(values)


@operator("Scaler", ML)
def scaler(x: Array, *, offset: Floats, scale: Floats) -> Any:
    require(len(offset) == len(scale), "as many offsets as scales")
    return ((x - per_feature(offset, x)) * per_feature(scale, x)).astype(np.float32)


@operator("Normalizer", ML)
def normalizer(x: Array, *, norm: str) -> Any:
    """The formulas of the specification lose the signs, but converters and runtimes all mean the usual norms."""
    rows = rows_of(x).astype(float)
    require(np.isfinite(rows).all(), "finite numbers")
    sizes = np.linalg.norm(rows, {"L1": 1, "L2": 2, "MAX": np.inf}[norm], 1, keepdims=True)
    # Here they part: scikit-learn takes the largest magnitude, and onnxruntime the largest number.
    require(norm != "MAX" or np.all(sizes[:, 0] == rows.max(1)), "rows whose largest magnitude is positive")
    return (rows / np.where(sizes == 0, 1, sizes)).reshape(x.shape).astype(np.float32)


@operator("Binarizer", ML)
def binarizer(x: Array, *, threshold: float) -> Any:
    return (x > threshold).astype(x.dtype)


@operator("Imputer", ML, exact=True)
def imputer(
    x: Array,
    *,
    replaced_value_float: float,
    replaced_value_int64: int,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: Ints = (),
) -> Array:
    if x.dtype.kind == "f":
        is_missing = np.isnan(x) if np.isnan(replaced_value_float) else x == replaced_value_float
        return np.where(is_missing, per_feature(imputed_value_floats, x), x).astype(x.dtype)
    return np.where(x == replaced_value_int64, per_feature(imputed_value_int64s, x), x).astype(x.dtype)


@operator("ArrayFeatureExtractor", ML, exact=True)
def array_feature_extractor(x: Array, indices: Array) -> Array:
    """A vector counts as one row, also in the standard's own evaluator."""
    require(x.ndim and indices.size and np.all(indices >= 0), "indices that count from the start")
    return np.atleast_2d(x)[..., indices.ravel()]


@operator("FeatureVectorizer", ML)
def feature_vectorizer(*parts: Array, inputdimensions: Ints) -> Array:
    require([part.shape[-1] for part in parts] == list(inputdimensions), "inputs of the declared widths")
    return np.hstack([rows_of(part) for part in parts]).astype(np.float32)


def places_in(keys: Sequence[Any], x: Array, may_repeat: bool = False) -> Array:
    """The last place of each element among the keys, or -1. A NaN finds a NaN."""
    places = {key if key == key else None: place for place, key in enumerate(keys)}
    require(may_repeat or len(places) == len(keys), "keys that differ")
    require(len(keys) and isinstance(keys[0], str) == (x.dtype == object), "keys of the type of the input")
    found = [places.get(item if item == item else None, -1) for item in x.ravel().tolist()]
    return np.array(found, np.intp).reshape(x.shape)


def looked_up(x: Array, keys: Sequence[Any], values: Array, default: Any, may_repeat: bool = False) -> Array:
    require(len(keys) == len(values), "a value for each key")
    table = np.append(values, np.array(default, values.dtype))
    return np.asarray(table[places_in(keys, x, may_repeat)], values.dtype)


@operator("OneHotEncoder", ML, exact=True)
def one_hot_encoder(x: Array, *, zeros: int, cats_int64s: Ints = (), cats_strings: Strings = ()) -> Any:
    if x.dtype.kind == "f":
        require(np.all(np.abs(x) < 2.0**63), "numbers that an integer can hold")
        x = x.astype(np.int64)
    categories = cats_strings or cats_int64s
    places = places_in(categories, x)
    require(zeros or np.all(places >= 0), "known categories")
    return (places[..., None] == np.arange(len(categories))).astype(np.float32)


@operator("CategoryMapper", ML, exact=True)
def category_mapper(
    x: Array, *, cats_int64s: Ints, cats_strings: Strings, default_int64: int, default_string: str
) -> Array:
    if x.dtype == object:
        return looked_up(x, cats_strings, as_tensor(cats_int64s), default_int64)
    return looked_up(x, cats_int64s, as_tensor(cats_strings), default_string)


@operator("LabelEncoder", ML, exact=True)
def label_encoder(x: Array, *, opset: int, **attributes: Any) -> Array:
    if opset == 1:
        classes = attributes.pop("classes_strings")
        return category_mapper(x, cats_int64s=range(len(classes)), cats_strings=classes, **attributes)

    def listed(prefix: str) -> Array:
        types = {"strings": object, "int64s": np.int64, "floats": np.float32, "tensor": None}
        (form,) = [form for form in types if f"{prefix}_{form}" in attributes]
        return np.array(attributes[f"{prefix}_{form}"], types[form])

    keys, values = listed("keys"), listed("values")
    require(keys.dtype == x.dtype, "keys of the type of the input")
    if x.dtype.kind == "f":
        # Opset 2 asks for equal bits, and opset 4 only says that all NaNs are alike.
        both = np.append(keys, x)
        for is_alike in [both == 0, np.isnan(both) & (opset < 4)]:
            patterns = np.unique(both[is_alike].view(f"u{both.itemsize}"))
            require(len(patterns) < 2 or not is_alike[: len(keys)].any(), "keys that match bit for bit or not at all")
    name, usual = {"O": ("string", "_Unused"), "i": ("int64", -1), "f": ("float", -0.0)}[values.dtype.kind]
    default = attributes[f"default_{name}"]
    require(default == usual or not {"values_tensor", "default_tensor"} & set(attributes), "a default of like form")
    return looked_up(x, keys.tolist(), values, attributes.get("default_tensor", default), may_repeat=opset >= 4)


def values_of(mapping: dict[Any, Any]) -> Array:
    require(mapping, "a map whose values show their type")
    values = np.array(list(mapping.values()))
    return values.astype(object) if values.dtype.kind == "U" else values


# A map becomes a batch of one row, as converters expect, although the specification speaks of a vector.


@operator("DictVectorizer", ML, exact=True)
def dict_vectorizer(mapping: dict[Any, Any], *, int64_vocabulary: Ints = (), string_vocabulary: Strings = ()) -> Array:
    vocabulary, values = string_vocabulary or int64_vocabulary, values_of(mapping)
    require(set(mapping) <= set(vocabulary) and len(set(vocabulary)) == len(vocabulary), "keys that are listed once")
    require(values.dtype != object or len(mapping) == len(vocabulary), "values that have a zero")
    return looked_up(as_tensor(vocabulary)[None], list(mapping), values, 0)


@operator("CastMap", ML, exact=True)
def cast_map(mapping: dict[int, Any], *, cast_to: str, map_form: str, max_map: int) -> Array:
    keys, values = sorted(mapping) if map_form == "DENSE" else list(range(max_map)), values_of(mapping)
    require(set(mapping) <= set(keys), "keys below max_map")
    if cast_to == "TO_STRING" or values.dtype == object:
        require(cast_to == "TO_STRING" and values.dtype == object and len(keys) == len(values), "strings as they are")
    elif cast_to == "TO_INT64":
        require(np.all(np.abs(values) < 2.0**63), "numbers that an integer can hold")
    dtype = {"TO_FLOAT": np.float32, "TO_INT64": np.int64, "TO_STRING": object}[cast_to]
    return looked_up(as_tensor(keys)[None], list(mapping), values, 0).astype(dtype)


@operator("ZipMap", ML, exact=True)
def zip_map(x: Array, *, classlabels_int64s: Ints = (), classlabels_strings: Strings = ()) -> list[dict[Any, float]]:
    labels = classlabels_strings or classlabels_int64s
    require(len(set(labels)) == len(labels), "keys that differ")
    return [dict(sorted(zip(labels, row, strict=True))) for row in rows_of(x).tolist()]
