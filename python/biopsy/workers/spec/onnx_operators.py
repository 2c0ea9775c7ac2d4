"""The table of ONNX operators, and how one is called.

A function takes the node's operands by position, with None for one that is left out, and its attributes by keyword,
with the defaults of the model's own opset. An attribute that it does not take makes it abstain. It may also ask for
`opset`, for `results`, their number, and for `dtype`, that of its first float operand. It returns its results; for
one that is open it gives `OPEN`.

Floats come in float64, and float64 results are rounded to `dtype`, unless the operator is `exact`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .common import Function, is_float, parameters_of

ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"
OPEN = object()


class Operator(NamedTuple):
    function: Callable[..., Any]
    exact: bool

    def __call__(self, operands: list[Any], attributes: dict[str, Any], opset: int, results: int) -> list[Any]:
        floats = [x.dtype for x in operands if isinstance(x, np.ndarray) and is_float(x.dtype)]
        dtype = floats[0] if floats else np.dtype(np.float32)
        context = {"opset": opset, "results": results, "dtype": dtype}
        asked = {name: value for name, value in context.items() if name in parameters_of(self.function)}
        if not self.exact:
            operands = [x.astype(float) if isinstance(x, np.ndarray) and is_float(x.dtype) else x for x in operands]
        given = self.function(*operands, **(asked | attributes))
        made = [np.asarray(y) if isinstance(y, np.generic) else y for y in (given if type(given) is tuple else [given])]
        if self.exact:
            return made
        return [y.astype(dtype) if isinstance(y, np.ndarray) and y.dtype == float else y for y in made]


OPERATORS: dict[tuple[str, str], Operator] = {}


def operator(names: str, domain: str = "", exact: bool = False) -> Callable[[Function], Function]:
    """Enters a function under one or more names."""

    def enter(function: Function) -> Function:
        for name in names.split():
            OPERATORS[domain, name] = Operator(function, exact)
        return function

    return enter


def operators(table: dict[str, Callable[..., Any]], domain: str = "", exact: bool = False) -> None:
    for names, function in table.items():
        operator(names, domain, exact)(function)
