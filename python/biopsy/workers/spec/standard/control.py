"""Branches, loops, sequences and optional values. A graph comes as a function from its inputs to its results."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import Array, Ints, require
from ..onnx_operators import OPEN, operator, operators
from .shapes import pieces

Body = Callable[..., list[Any]]

operators(
    {
        "ConcatFromSequence": lambda items, axis, new_axis: (np.stack if new_axis else np.concatenate)(items, axis),
        "If": lambda condition, then_branch, else_branch: tuple((then_branch if condition.item() else else_branch)()),
        "Optional": lambda x=None, type=None: x,
        "OptionalGetElement": lambda x: OPEN if x is None else x,
        "OptionalHasElement": lambda x=None: np.array(x is not None),
        "SequenceAt": lambda items, position: items[position.item()],
        "SequenceConstruct": lambda *items: list(items),
        "SequenceEmpty": lambda **_: [],
        "SequenceLength": lambda items: np.array(len(items), np.int64),
    },
    exact=True,
)


@operator("SequenceInsert", exact=True)
def sequence_insert(items: list[Array], item: Array, position: Array | None = None) -> list[Array]:
    at = len(items) if position is None else position.item()
    require(abs(at) <= len(items), "a position in the sequence")
    return [*items[:at], item, *items[at:]]


@operator("SequenceErase", exact=True)
def sequence_erase(items: list[Array], position: Array | None = None) -> list[Array]:
    rest = list(items)
    del rest[-1 if position is None else position.item()]
    return rest


@operator("SplitToSequence", exact=True)
def split_to_sequence(x: Array, split: Array | None = None, *, axis: int, keepdims: int) -> list[Array]:
    if split is None:
        return [np.take(x, [i] if keepdims else i, axis) for i in range(x.shape[axis])]
    return pieces(x, axis, split) if split.ndim else np.split(x, range(split.item(), x.shape[axis], split.item()), axis)


@operator("SequenceMap", exact=True)
def sequence_map(*operands: Any, body: Body, results: int) -> tuple[list[Array], ...]:
    rounds = [body(*(x[i] if isinstance(x, list) else x for x in operands)) for i in range(len(operands[0]))]
    return tuple([made[i] for made in rounds] for i in range(results))


def stacked(rounds: list[list[Array]], count: int) -> list[Any]:
    """Without a round, nothing gives the shapes."""
    return [np.stack([made[i] for made in rounds]) if rounds else OPEN for i in range(count)]


@operator("Loop", exact=True)
def loop(most: Any = None, condition: Any = None, *carried: Any, body: Body, results: int) -> tuple[Any, ...]:
    goes_on, states = np.array(True) if condition is None else condition, list(carried)
    rounds: list[list[Array]] = []
    while goes_on.item() and (most is None or len(rounds) < most.item()):
        goes_on, *made = body(np.array(len(rounds), np.int64), goes_on, *states)
        require(condition is not None or goes_on.item(), "a counted loop that does not try to stop")
        states = made[: len(carried)]
        rounds.append(made[len(carried) :])
    return *states, *stacked(rounds, results - len(carried))


@operator("Scan", exact=True)
def scan(
    *operands: Array,
    body: Body,
    results: int,
    opset: int,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> tuple[Any, ...]:
    require(opset >= 9, "the form without a batch axis")

    def entry(values: Ints, i: int) -> int:
        return values[i] if values else 0

    states, rounds = list(operands[:-num_scan_inputs]), []
    scanned = [
        np.moveaxis(x, entry(scan_input_axes, i), 0)[:: 1 - 2 * entry(scan_input_directions, i)]
        for i, x in enumerate(operands[-num_scan_inputs:])
    ]
    require(len({len(x) for x in scanned}) == 1 and len(scanned[0]), "inputs of one length")
    for step in range(len(scanned[0])):
        made = body(*states, *(x[step, ...] for x in scanned))
        states = made[: len(states)]
        rounds.append(made[len(states) :])
    return *states, *(
        np.moveaxis(y[:: 1 - 2 * entry(scan_output_directions, i)], 0, entry(scan_output_axes, i))
        for i, y in enumerate(stacked(rounds, results - len(states)))
    )
