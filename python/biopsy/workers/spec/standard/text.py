"""Operators on strings, which come as arrays of Python strings."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..common import Array, Ints, require
from ..onnx_operators import MICROSOFT, operator

# The part of the syntax of regular expressions that means the same to RE2 and to Python.
ESCAPE = rf"\\[dDwWsSnrt{re.escape(string.punctuation)} ]"
ATOM = rf"(?:{ESCAPE}|\[\^?(?:{ESCAPE}|(?!--|&&|~~|\|\|)[^\\\[\]])+\]|[^\\\[\](){{}}|*+?^$])"
REPEAT = r"(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})"
PORTABLE = re.compile(rf"(?:\(\?i\))?(?:(?:{ATOM}|\))(?:{REPEAT}\??)?|\((?:\?:)?|\\b|[|^$])*")
# With no choice but one greedy repetition, Python's first match is the longest one, which POSIX asks for.
FIXED = rf"(?:{ATOM}|\\b)*"
GREEDY = re.compile(rf"{FIXED}(?:{ATOM}{REPEAT}{FIXED})?")


def compiled(pattern: str, x: Array) -> re.Pattern[str]:
    text = "".join(x.flat)
    require(PORTABLE.fullmatch(pattern), "the syntax that dialects of regular expressions share")
    require("\v" not in text or "\\s" not in pattern.lower(), "the white space that dialects share")
    require("\n" not in text or "$" not in pattern, "an end of the text that is no end of a line")
    require(not pattern.startswith("(?i)") or (text + pattern).isascii(), "the case of ASCII letters")
    return re.compile(pattern, re.ASCII)


def padded(rows: list[list[str]], shape: Ints, filler: str) -> Array:
    width = max(map(len, rows), default=0)
    return np.array([row + [filler] * (width - len(row)) for row in rows], object).reshape(*shape, width)


@operator("StringConcat")
def string_concat(left: Array, right: Array) -> Array:
    return np.asarray(left + right, object)


@operator("RegexFullMatch")
def regex_full_match(x: Array, *, pattern: str) -> Array:
    expression = compiled(pattern, x)
    return np.array([expression.fullmatch(text) is not None for text in x.flat], bool).reshape(x.shape)


@operator("StringNormalizer")
def string_normalizer(
    x: Array, *, case_change_action: str, is_case_sensitive: int, stopwords: Sequence[str] = (), locale: str = ""
) -> Array:
    require(x.size and x.shape in [(x.size,), (1, x.size)], "one row of strings")
    if case_change_action != "NONE" or (stopwords and not is_case_sensitive):
        is_english = re.match(r"$|C\b|POSIX|en(\b|_)", locale)
        require(is_english and "".join([*x.flat, *stopwords]).isascii(), "the case of ASCII letters in English")
    fold = str if is_case_sensitive else str.lower
    changes: dict[str, Callable[[str], str]] = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}
    dropped = set(map(fold, stopwords))
    kept = [changes[case_change_action](text) for text in x.flat if fold(text) not in dropped]
    return np.array(kept or [""], object).reshape(*x.shape[:-1], -1)


@operator("StringSplit")
def string_split(x: Array, *, delimiter: str = "", maxsplit: int | None = None) -> tuple[Array, Array]:
    require(maxsplit is None or maxsplit >= 0, "a number of splits")
    rows = [text.split(delimiter or None, -1 if maxsplit is None else maxsplit) for text in x.flat]
    if delimiter:
        require(all(x.flat), "strings that are not empty: those may have one part or none")
    else:
        require(all(c in string.whitespace for c in set("".join(x.flat)) if c.isspace()), "the white space of ASCII")
        require(not any(row[-1][-1].isspace() for row in rows if row), "an unsplit rest that ends in no white space")
    return padded(rows, x.shape, ""), np.array([len(row) for row in rows], np.int64).reshape(x.shape)


@operator("Tokenizer", MICROSOFT)
def tokenizer(
    x: Array, *, mark: int, mincharnum: int, pad_value: str, separators: Sequence[str] = (), tokenexp: str = ""
) -> Array:
    require(x.size and x.ndim in (1, 2) and mincharnum > 0, "a vector or a matrix of strings, and tokens with a length")
    require(bool(separators) != bool(tokenexp), "either separators or an expression for tokens")

    def longest(pattern: str) -> re.Pattern[str]:
        require(GREEDY.fullmatch(pattern), "expressions whose first match is the longest")
        require("." not in pattern or "\n" not in "".join(x.flat), "a dot that meets no end of a line")
        expression = compiled(pattern, x)
        require(all(all(expression.findall(text)) for text in x.flat), "matches that are not empty")
        return expression

    def split(patterns: Sequence[str]) -> list[list[str]]:
        rows = [[text] for text in x.flat]
        for expression in map(longest, patterns):
            rows = [[part for text in row for part in expression.split(text) if part] for row in rows]
        return rows

    if tokenexp:
        rows = list(map(longest(tokenexp).findall, x.flat))
    elif list(separators) == [""]:
        rows = [list(text) for text in x.flat]
    else:
        rows = split(separators)
        require(rows == split(separators[::-1]), "separators whose order does not matter")
    rows = [[token for token in row if len(token) >= mincharnum] for row in rows]
    return padded([["\x02", *row, "\x03"] for row in rows] if mark and any(rows) else rows, x.shape, pad_value)


@operator("TfIdfVectorizer")
def tf_idf_vectorizer(
    x: Array,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints = (),
    pool_strings: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> Array:
    pool: Sequence[Any] = pool_strings or pool_int64s
    require(x.ndim in (1, 2) and x.size and (x.dtype == object) == bool(pool_strings), "rows of items like the pool's")
    sections = enumerate(zip(ngram_counts, [*ngram_counts[1:], len(pool)], strict=True), 1)
    grams = [tuple(pool[i : i + length]) for length, (start, end) in sections for i in range(start, end, length)]
    require(len(set(grams)) == len(grams) == len(set(ngram_indexes)), "n-grams that differ, each with its own index")
    places = {gram: place for place, gram in enumerate(grams)}
    counts = np.zeros((*np.atleast_2d(x).shape[:1], len(grams)))
    for row, items in zip(counts, np.atleast_2d(x).tolist(), strict=True):
        for length in range(min_gram_length, max_gram_length + 1):
            # A single item skips nothing, so it counts once.
            for step in range(1, max_skip_count + 2 if length > 1 else 2):
                found = Counter(zip(*(items[i * step :] for i in range(length)), strict=False))
                for gram in found.keys() & places.keys():
                    row[places[gram]] += found[gram]
    factors = np.array(weights or 1.0)
    result = np.zeros((len(counts), max(ngram_indexes) + 1), np.float32)
    result[:, ngram_indexes] = {"TF": counts, "IDF": (counts > 0) * factors, "TFIDF": counts * factors}[mode]
    return result.reshape(*x.shape[:-1], -1)
