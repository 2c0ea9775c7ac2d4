"""RNN, GRU and LSTM."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..common import Array, parameters_of, require
from ..onnx_operators import operator
from .elementwise import ACTIVATIONS

Activation = Callable[[Array], Array]
# From a direction, its activations, its weighted input, and its states to the next states.
Cell = Callable[[int, list[Activation], Array, list[Array]], list[Array]]


def activations_of(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float], clip: float
) -> list[Activation]:
    """Each takes the next of the parameters that it has. The clip applies to the input of every one."""
    known = {name.lower(): function for name, function in ACTIVATIONS.items()}
    waiting = {"alpha": list(alphas), "beta": list(betas)}

    def clipped(function: Activation, x: Array) -> Array:
        return function(np.clip(x, -clip, clip))

    result: list[Activation] = []
    for function in (known[name.lower()] for name in names):
        own = {key: values.pop(0) for key, values in waiting.items() if values and key in parameters_of(function)}
        result.append(functools.partial(clipped, functools.partial(function, **own)))
    return result


def unrolled(
    cell: Cell,
    usual: list[str],
    x: Array,
    w: Array,
    bias: Array,
    lengths: Array | None,
    initial: list[Array | None],
    *,
    hidden_size: int,
    direction: str = "forward",
    layout: int = 0,
    clip: float = np.inf,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
) -> tuple[Array, ...]:
    """Every hidden state, then the last states. Past a row's length its results are zero."""
    x = x.swapaxes(0, 1) if layout else x
    steps, batch = x.shape[:2]
    lengths = np.full(batch, steps) if lengths is None else lengths
    require(np.all((lengths > 0) & (lengths <= steps)), "rows that have a last step")
    functions = activations_of(activations or usual * len(w), activation_alpha, activation_beta, clip)
    zeros = np.zeros((len(w), batch, hidden_size))
    last = [(zeros if state is None else state.swapaxes(0, 1) if layout else state).copy() for state in initial]
    hidden = np.zeros((steps, len(w), batch, hidden_size))
    for way in range(len(w)):
        weighted = x @ w[way].T + bias[way]
        for step in range(steps)[:: -1 if way or direction == "reverse" else 1]:
            is_live = step < lengths
            states = cell(way, functions[way * len(usual) :], weighted[step], [state[way] for state in last])
            for old, new in zip(last, states, strict=True):
                old[way, is_live] = new[is_live]
            hidden[step, way, is_live] = states[0][is_live]
    if layout:
        return hidden.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)
    return hidden, *last


def biases(b: Array | None, w: Array) -> list[Array]:
    """Those of the input, and those of the state."""
    return [np.zeros(w.shape[:2])] * 2 if b is None else np.split(b, 2, -1)


@operator("RNN")
def rnn(
    x: Array, w: Array, r: Array, b: Any = None, lengths: Any = None, h: Any = None, **settings: Any
) -> tuple[Array, ...]:
    def cell(way: int, f: list[Activation], weighted: Array, states: list[Array]) -> list[Array]:
        return [f[0](weighted + states[0] @ r[way].T)]

    return unrolled(
        cell, ["Tanh"], x, w, np.add(*biases(b, w)), lengths, [h], **{"hidden_size": r.shape[-1]} | settings
    )


@operator("GRU")
def gru(
    x: Array,
    w: Array,
    r: Array,
    b: Any = None,
    lengths: Any = None,
    h: Any = None,
    *,
    linear_before_reset: int = 0,
    **settings: Any,
) -> tuple[Array, ...]:
    of_input, of_state = biases(b, w)

    def cell(way: int, f: list[Activation], weighted: Array, states: list[Array]) -> list[Array]:
        (state,) = states
        fed, kept = np.split(weighted, 3, -1), np.split(state @ r[way].T + of_state[way], 3, -1)
        update, reset = f[0](fed[0] + kept[0]), f[0](fed[1] + kept[1])
        if linear_before_reset:
            remembered = reset * kept[2]
        else:
            remembered = (reset * state) @ np.split(r[way], 3)[2].T + np.split(of_state[way], 3)[2]
        return [(1 - update) * f[1](fed[2] + remembered) + update * state]

    return unrolled(cell, ["Sigmoid", "Tanh"], x, w, of_input, lengths, [h], **{"hidden_size": r.shape[-1]} | settings)


@operator("LSTM")
def lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Any = None,
    lengths: Any = None,
    h: Any = None,
    c: Any = None,
    p: Any = None,
    *,
    input_forget: int = 0,
    **settings: Any,
) -> tuple[Array, ...]:
    def cell(way: int, f: list[Activation], weighted: Array, states: list[Array]) -> list[Array]:
        hidden, memory = states
        into, out, forget, new = np.split(weighted + hidden @ r[way].T, 4, -1)
        peep_in, peep_out, peep_forget = np.zeros(3) if p is None else np.split(p[way], 3)
        into = f[0](into + peep_in * memory)
        forget = 1 - into if input_forget else f[0](forget + peep_forget * memory)
        memory = forget * memory + into * f[1](new)
        return [f[0](out + peep_out * memory) * f[2](memory), memory]

    usual = ["Sigmoid", "Tanh", "Tanh"]
    return unrolled(
        cell, usual, x, w, np.add(*biases(b, w)), lengths, [h, c], **{"hidden_size": r.shape[-1]} | settings
    )
