"""The operators of `ai.onnx.ml`, except for the tree ensembles."""

from functools import partial
from itertools import product

import numpy as np
from onnx.numpy_helper import from_array

from sweep.forests import LONE_SCORE, TRANSFORMS
from sweep.settings import always_wrong, families, floats, ints, node, real, whole

ml = partial(node, domain="ai.onnx.ml")

KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]
TYPES = [np.float32, np.float64, np.int64, np.int32]
WORDS = np.array([["b", "é", "x"], ["", "a", "b"]], object)


def numbers(*shape, dtype=np.float32):
    return (real if np.dtype(dtype).kind == "f" else whole)(*shape, dtype=dtype)


def of_floats(setting):
    """For an operator whose result is float32 for any input."""
    return setting.wrong_in("evaluator", "the result is not float32", setting.operands[0].dtype != np.float32)


def listed(count):
    return real(count).tolist()


def linear():
    for transform, targets in product(TRANSFORMS, [1, 3]):
        weights = {"coefficients": listed(4 * targets), "intercepts": listed(targets)}
        setting = ml("LinearRegressor", real(5, 4), targets=targets, post_transform=transform, **weights)
        setting = always_wrong(setting, LONE_SCORE, (transform, targets) == ("LOGISTIC", 1))
        yield setting.open(transform == "PROBIT" or (targets == 1 and "SOFTMAX" in transform))
    yield ml("LinearRegressor", real(5, 4), coefficients=listed(4)).wrong_in("evaluator", "NaN without intercepts")
    classifier = partial(ml, "LinearClassifier", results=2)
    for transform, labels in product(TRANSFORMS, [{"classlabels_ints": [7, 3]}, {"classlabels_strings": list("bca")}]):
        count = len(*labels.values())
        weights = {"coefficients": listed(4 * count), "intercepts": listed(count)}
        setting = classifier(real(6, 4), post_transform=transform, multi_class=count - 2, **labels, **weights)
        yield setting.open(transform == "PROBIT")
    weights = {"coefficients": listed(12), "intercepts": listed(3), "classlabels_ints": [0, 1, 2]}
    yield from (of_floats(classifier(numbers(5, 4, dtype=dtype), **weights)) for dtype in TYPES[1:])
    yield classifier(real(4), **weights)
    yield classifier(real(5, 4), coefficients=listed(4), intercepts=listed(1), classlabels_ints=[0, 1]).open()


def support_vectors():
    for kernel, one_class in product(KERNELS, [0, 1]):
        machine = {"n_supports": 5, "support_vectors": listed(20), "coefficients": listed(5), "rho": [0.1]}
        yield ml(
            "SVMRegressor",
            real(8, 4),
            kernel_type=kernel,
            kernel_params=[0.3, 0.5, 3.0],
            one_class=one_class,
            **machine,
        )
    setting = ml("SVMRegressor", real(8, 4), kernel_params=[0.0] * 3, post_transform="LOGISTIC", **machine)
    yield always_wrong(setting, LONE_SCORE)
    yield ml("SVMRegressor", real(8, 4), kernel_params=[0.0] * 3, coefficients=listed(4), rho=[0.1])

    def classifier(x, labels, kernel="RBF", has_probabilities=False, **attributes):
        sizes = [2, 3, 1, 2][: len(labels)]
        pairs = len(labels) * (len(labels) - 1) // 2
        attributes["classlabels_strings" if isinstance(labels[0], str) else "classlabels_ints"] = labels
        if has_probabilities:
            attributes |= {"prob_a": real(pairs, low=-2, high=-0.5).tolist(), "prob_b": listed(pairs)}
        machine = {
            "vectors_per_class": sizes,
            "support_vectors": listed(4 * sum(sizes)),
            "rho": (real(pairs) / 9).tolist(),
        }
        machine |= {"coefficients": listed((len(labels) - 1) * sum(sizes)), "kernel_params": [0.3, 0.5, 2.0]}
        return ml("SVMClassifier", x, results=2, kernel_type=kernel, **attributes, **machine)

    for labels, has_probabilities in product([[3, 8], ["b", "a"], [2, 0, 1], list("abcd")], [False, True]):
        for kernel in KERNELS:
            setting = classifier(real(8, 4), labels, kernel, has_probabilities)
            is_coupled = has_probabilities and len(labels) > 2
            setting = setting.wrong_in("evaluator", "its probabilities are not those of LIBSVM", is_coupled)
            is_lone_vote = not has_probabilities and len(labels) == 2
            yield setting.wrong_in("evaluator", "with two classes, the label may not follow the vote", is_lone_vote)
    yield from (classifier(real(8, 4), [0, 1, 2], post_transform=transform) for transform in TRANSFORMS[1:4])
    yield from (of_floats(classifier(numbers(8, 4, dtype=dtype), [0, 1, 2], "LINEAR")) for dtype in TYPES[1:])
    yield ml(
        "SVMClassifier", real(3, 4), results=2, coefficients=listed(12), rho=[0.0], classlabels_ints=[0, 1, 2]
    ).open()


def scaling():
    for dtype in TYPES:
        x = numbers(3, 4, dtype=dtype)
        yield from (of_floats(ml("Scaler", x, offset=listed(count), scale=listed(count))) for count in [1, 4])
        yield from (of_floats(ml("Normalizer", x, norm=norm)) for norm in ["L1", "L2"])
        yield of_floats(ml("Normalizer", np.array([[1, -2, 4], [0, 0, 0]], dtype), norm="MAX"))
        yield ml("Binarizer", whole(3, 4, low=-1, high=3, dtype=dtype), threshold=1.0)
        yield of_floats(ml("FeatureVectorizer", x, numbers(3, 1, dtype=dtype), inputdimensions=[4, 1]))
        yield ml("ArrayFeatureExtractor", numbers(2, 3, 4, dtype=dtype), ints(3, 0, 3))
    yield ml("Scaler", real(4), offset=listed(4), scale=listed(4))
    yield ml("Scaler", real(2, 3, 4), offset=listed(1), scale=listed(1))
    yield from (ml("Normalizer", x, norm=norm) for x in [real(4), floats([0, 0], [3, -4])] for norm in ["L1", "L2"])
    yield ml("Normalizer", floats([1, -2]), norm="MAX").open()
    yield ml("Binarizer", real(5))
    yield ml("FeatureVectorizer", real(2), real(3), inputdimensions=[2, 3])
    yield ml("FeatureVectorizer", real(2, 3), inputdimensions=[2]).open()
    yield ml("ArrayFeatureExtractor", real(5), ints([1], [4]))
    yield ml("ArrayFeatureExtractor", WORDS, np.int64(1))
    yield ml("ArrayFeatureExtractor", real(2, 3), ints(-1)).open()
    for replaced, count in product([None, -1.0, np.nan], [1, 3]):
        x = floats([0, np.nan, -1], [np.nan, -1, 0])
        yield ml("Imputer", x, replaced_value_float=replaced, imputed_value_floats=listed(count))
    yield from (
        ml("Imputer", ints([2, 0], [1, 2]), replaced_value_int64=2, imputed_value_int64s=to) for to in [[7], [7, 8]]
    )


def encoding():
    yield from (ml("OneHotEncoder", whole(2, 3, low=0, high=5, dtype=dtype), cats_int64s=[3, 0, 1]) for dtype in TYPES)
    yield ml("OneHotEncoder", floats(1.7, -0.5, 3), cats_int64s=[3, 0, 1], zeros=0)
    yield from (ml("OneHotEncoder", WORDS, cats_strings=["b", "é"], zeros=zeros).open(not zeros) for zeros in [0, 1])
    for x, default in [
        (WORDS, {"default_int64": 9}),
        (WORDS, {}),
        (ints(2, 0, 5, -1), {"default_string": "?"}),
        (ints(1, 7), {}),
    ]:
        yield ml("CategoryMapper", x, cats_strings=["a", "b", "é"], cats_int64s=[5, 1, 2], **default)
        yield ml("LabelEncoder", x, classes_strings=["a", "b", "é"], **default)
    kinds = {
        "strings": (WORDS, ["a", "b", "é"], "?"),
        "int64s": (ints([4, 2], [0, -3]), [-3, 4, 0], 9),
        "floats": (floats(0.1, 2, 0, 7), [2.0, 0.1, 0.0], 0.5),
    }
    for opset, source, target in product([2, 4], kinds, kinds):
        table = {f"keys_{source}": kinds[source][1], f"values_{target}": kinds[target][1]}
        default = {f"default_{target[:-1]}": kinds[target][2] if source != target else None}
        yield ml("LabelEncoder", kinds[source][0], opset=opset, **table, **default)
    for opset in [2, 4]:
        encoder = partial(ml, "LabelEncoder", opset=opset, values_int64s=[1, 2])
        misses = "a NaN does not find the key NaN"
        setting = encoder(floats(np.nan, 1), keys_floats=[1.0, np.nan]).wrong_in("evaluator", misses)
        yield always_wrong(setting, misses, opset == 2)
        yield encoder(floats(-np.nan), keys_floats=[1.0, np.nan]).wrong_in("evaluator", misses).open(opset == 2)
        yield encoder(floats(-0.0), keys_floats=[1.0, 0.0]).open()
        yield always_wrong(encoder(ints(3, 4), keys_int64s=[3, 3]), "of equal keys, the first wins").open(opset == 2)
    for dtype, has_default in product([np.int16, np.int64, np.float64], [False, True]):
        default = from_array(np.array([42], dtype)) if has_default else None
        values = from_array(np.array([5, 6], dtype))
        yield ml("LabelEncoder", WORDS, opset=4, keys_strings=["a", "b"], values_tensor=values, default_tensor=default)
    yield ml(
        "LabelEncoder", np.array([0.1, 0.2]), opset=4, keys_tensor=from_array(np.array([0.2])), values_strings=["a"]
    )


def maps():
    doubles = "evaluator", "the result is float64"
    yield ml("DictVectorizer", {"c": 8.0, "a": 4.5}, string_vocabulary=["a", "c", "b", "z"]).wrong_in(*doubles)
    yield ml("DictVectorizer", {7: 1.5, -2: 3.0}, int64_vocabulary=[-2, 0, 7]).wrong_in(*doubles)
    yield ml("DictVectorizer", {7: 1.5}, int64_vocabulary=[0]).open()
    for cast, form in product(["TO_FLOAT", "TO_INT64", "TO_STRING"], ["DENSE", "SPARSE"]):
        yield ml("CastMap", {3: -1.75, 1: 2.5}, cast_to=cast, map_form=form, max_map=5).open(cast == "TO_STRING")
    for x in [real(3), real(2, 3)]:
        yield ml("ZipMap", x, classlabels_int64s=[5, -1, 2])
        yield ml("ZipMap", x, classlabels_strings=["b", "é", "a"])


FAMILIES = families(linear, support_vectors, scaling, encoding, maps)
