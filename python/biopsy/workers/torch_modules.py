"""A loaded program as a module, for tools that trace one with fixed shapes."""

from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch_programs import output_names


class ProgramModule(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns tensors by the names of the program's ports. Other inputs keep their values in `arguments`.

    `samples` has the inputs to trace it with, in the memory layout that `lay_out` gives them.
    """

    def __init__(self, program: Any, arguments: list[Any], lay_out: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function, self.names = program.graph_module.forward, output_names(program)
        self.samples: dict[str, Any] = {}
        # For each argument: the name of its port, and its strides if they differ from the sample's.
        self.ports: list[tuple[str | None, Any]] = []
        for i, (spec, argument) in enumerate(zip(program.graph_signature.input_specs, arguments, strict=True)):
            if spec.kind == InputKind.USER_INPUT and torch.is_tensor(argument):
                sample = self.samples[spec.arg.name] = lay_out(argument)
                self.ports.append((spec.arg.name, None if sample is argument else argument.stride()))
                continue
            self.ports.append((None, None))
            if spec.kind == InputKind.PARAMETER:
                argument = torch.nn.Parameter(argument, requires_grad=False)
            if spec.kind == InputKind.BUFFER:
                self.register_buffer(f"argument_{i}", argument)
            else:
                setattr(self, f"argument_{i}", argument)
        self.eval()

    def forward(self, **inputs: Any) -> dict[str, Any]:
        arguments = [
            with_strides(inputs[name], strides) if name else getattr(self, f"argument_{i}")
            for i, (name, strides) in enumerate(self.ports)
        ]
        results = zip(self.names, self.function(*arguments), strict=True)
        return {name: result if torch.is_tensor(result) else torch.full((), result) for name, result in results if name}


def with_strides(tensor: Any, strides: tuple[int, ...] | None) -> Any:
    """Orders and repeats the axes in memory as the file says, since `view` depends on that."""
    if strides is None:
        return tensor
    once = tensor[tuple(slice(None if stride else 1) for stride in strides)] if 0 in strides else tensor
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    if order != sorted(order):
        once = once.permute(order).contiguous().permute([order.index(axis) for axis in range(len(order))])
    return once.expand(tensor.shape) if 0 in strides else once
