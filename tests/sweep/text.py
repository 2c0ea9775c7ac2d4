"""The operators on strings."""

from functools import partial
from itertools import product

import numpy as np

from sweep.settings import families, grid, node, real, whole


def strings(*texts):
    return np.array(texts, object)


def normalizing():
    # Not every machine has the default locale, en_US.
    normalizer = partial(node, "StringNormalizer", locale="C")
    by_case = "evaluator", "it matches stop words by case unless it changes the case"
    days = strings("Monday", "monday", "TUESDAY", "Friday")
    for settings in grid(
        case_change_action=["NONE", "LOWER", "UPPER"], is_case_sensitive=[0, 1], stopwords=[None, ["monday"]]
    ):
        is_folded = settings["stopwords"] and not settings["is_case_sensitive"]
        yield normalizer(days, **settings).wrong_in(*by_case, is_folded and settings["case_change_action"] == "NONE")
    yield normalizer(days[None], stopwords=["friday", "Tuesday"]).wrong_in(*by_case)
    yield from (normalizer(x, stopwords=["a"]) for x in [strings("a", "a"), strings(["a"])])
    yield normalizer(strings("a cat", "", "a"), stopwords=["a"]).wrong_in("evaluator", "it drops empty strings")
    yield normalizer(strings("é", "ß"), stopwords=["é"], is_case_sensitive=1).wrong_in("evaluator", "it strips accents")
    yield normalizer(strings("ß"), case_change_action="UPPER").open()
    yield normalizer(strings("i"), case_change_action="UPPER", locale="tr_TR").open()


def joining():
    yield node("StringConcat", strings("a", "é", ""), strings("x", "", "猫"))
    yield node("StringConcat", strings(["a"], ["b"]), strings("x", "y", "z"))
    yield node("StringConcat", np.array("a", object), np.array("b", object))
    split = partial(node, "StringSplit", results=2)
    for delimiter, maxsplit in product([None, "", "-", "--", " "], [None, 0, 1]):
        yield split(strings(["a-b--c", "  é  b c"], ["-x--", "plain"]), delimiter=delimiter, maxsplit=maxsplit)
    yield split(strings("a b  ", "", "  "))
    only_spaces = "it takes only the space for white space"
    yield split(strings("a\tb\nc")).wrong_in("onnxruntime", only_spaces).wrong_in("newest", only_spaces)
    yield split(strings(), delimiter=",")
    yield split(strings("", "a"), delimiter=",").open()
    yield split(strings("a b c "), maxsplit=1).open()
    yield split(strings("a\N{NO-BREAK SPACE}b")).open()


def matching():
    x = strings(["abc", "ab12", "", "a.c"], ["www.x.org", "é", "A b", "aab"])
    for pattern in [
        "a.c",
        r"a\.c",
        r"[a-z]+\d{2}",
        r"(www\.)?[\w.-]+\.(?:org|com)",
        "^a*?b$|",
        r"\w",
        ".",
        r"[^a]\s\bb",
    ]:
        setting = node("RegexFullMatch", x, pattern=pattern)
        yield setting.wrong_in("evaluator", "its word characters go beyond ASCII", pattern == r"\w")
    yield node("RegexFullMatch", strings("Ab", "a\nb"), pattern="(?i)a.?B")
    yield from (
        node("RegexFullMatch", x, pattern=p).open() for p in [r"\pL+", "[[:alpha:]]+", "a{,2}b", r"(a)\1b", "a*+b"]
    )


def tokens():
    tokenizer = partial(node, "Tokenizer", domain="com.microsoft", pad_value="#", mark=0, mincharnum=1)
    x = strings("Hello  wide world", "a;bc, déf;", "")
    ways = [
        {"separators": [" "]},
        {"separators": [" +", "[;,]"]},
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\b\w\w+\b"},
    ]
    for way, settings in product(ways, grid(mark=[0, 1], mincharnum=[1, 3])):
        yield tokenizer(x, **way, **settings)
    for way, mark in product([{"separators": [""]}, {"tokenexp": "."}], [0, 1]):
        yield tokenizer(strings(["ab", "é"], ["", "c d"]), mark=mark, **way)
    yield from (tokenizer(strings(" ", "  "), separators=[" "], mark=mark) for mark in [0, 1])
    yield from (tokenizer(x, tokenexp=pattern).open() for pattern in ["w|wide", "l*"])
    yield tokenizer(strings("xabcx"), separators=["ab", "bc"]).open()


def n_grams():
    pool = [0, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2, 1, 1, 0]
    vectorizer = partial(node, "TfIdfVectorizer", ngram_counts=[0, 2, 8], ngram_indexes=list(range(7)), mode="TF")
    for (least, most), skips in product([(1, 1), (1, 3), (2, 2), (2, 3)], [0, 2]):
        lengths = {"min_gram_length": least, "max_gram_length": most, "max_skip_count": skips}
        yield vectorizer(whole(3, 14, low=0, high=3), pool_int64s=pool, **lengths)
    vectorizer = partial(vectorizer, min_gram_length=1, max_gram_length=3, max_skip_count=1)
    for mode, weights, is_shuffled in product(["TF", "IDF", "TFIDF"], [None, real(7).tolist()], [False, True]):
        indexes = [3, 0, 6, 1, 2, 5, 4] if is_shuffled else list(range(7))
        x = whole(20, low=0, high=3, dtype=np.int32)
        setting = vectorizer(x, pool_int64s=pool, mode=mode, weights=weights, ngram_indexes=indexes)
        fault = (
            "it takes the weights in the order of the result, not of the pool",
            mode != "TF" and weights and is_shuffled,
        )
        yield setting.wrong_in("onnxruntime", *fault).wrong_in("evaluator", *fault)
    words = strings("a", "b", "é")
    yield vectorizer(words[whole(2, 12, low=0, high=3)], pool_strings=words[pool].tolist())
    yield vectorizer(
        whole(9, low=0, high=2), pool_int64s=[0, 1, 1, 1], ngram_counts=[0, 0], ngram_indexes=[4, 1], max_gram_length=2
    )
    yield vectorizer(whole(2, 1, low=0, high=3), pool_int64s=pool)


FAMILIES = families(normalizing, joining, matching, tokens, n_grams)
