"""Turns what Python holds in memory (models, arrays, functions) into the files and flags that the executable takes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

from biopsy._callback import COMMAND, serving
from biopsy._executable import BiopsyError, call, flags
from biopsy._function_runner import serving_runner
from biopsy._janitor import scratch_folder
from biopsy._torch import is_torch_model, save_with_inputs


class Message(Protocol):
    """An `onnx.ModelProto`, without importing onnx."""

    def SerializeToString(self) -> bytes: ...


class TorchModel(Protocol):
    """A `torch.nn.Module` or an `ExportedProgram`, without importing torch."""

    def named_parameters(self) -> Any: ...


PathLike = str | os.PathLike[str]
Model = PathLike | bytes | bytearray | memoryview | Message | TorchModel
Inputs = PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]] | tuple[Any, ...] | None
"""A path, NumPy arrays by input name, or a list of such samples. For PyTorch, also the arguments of `forward`."""


class Invocation(contextlib.ExitStack):
    """One run of the executable. Its scratch files and servers last until the `with` block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._variables: dict[str, str] = {}

    def folder(self) -> Path:
        return Path(self.enter_context(scratch_folder()))

    def run(self, command: str, models: Sequence[Model], **options: Any) -> dict[str, Any]:
        if len(models) == 1 and is_torch_model(models[0]) and "inputs" in options:
            program = self.folder() / "model.pt2"
            options["inputs"] = save_with_inputs(models[0], options["inputs"], program)
            models = [program]
        paths = [self._model_file(model) for model in models]
        if "against" in options:
            options["against"] = self._model_file(options["against"])
        for name in ("inputs", "expected"):
            options[name] = self._samples_file(name, options.get(name))
        for slot, name in enumerate(("runner", "reference")):
            if callable(options.get(name)):
                if name == "runner" and options.get("via"):
                    raise BiopsyError("a function runs in this process, so it does not go with via. Give a .py file.")
                options[name], variables = self.enter_context(serving_runner(options[name], slot))
                self._variables |= variables
        if callable(options.get("check")):
            self._variables |= self.enter_context(serving(options["check"]))
            options["check"] = COMMAND
        return call(command, paths, flags(**_spell_mappings(options)), variables=self._variables)

    def _model_file(self, model: Model) -> PathLike:
        if isinstance(model, str | os.PathLike):
            return model
        if is_torch_model(model):
            path = self.folder() / "model.pt2"
            save_with_inputs(model, None, path)
            return path
        is_bytes = isinstance(model, bytes | bytearray | memoryview)
        content = bytes(cast(bytes, model)) if is_bytes else cast(Message, model).SerializeToString()
        path = self.folder() / ("model.tflite" if content[4:8] == b"TFL3" else "model.onnx")
        path.write_bytes(content)
        return path

    def _samples_file(self, keyword: str, samples: Inputs) -> PathLike | None:
        if samples is None or isinstance(samples, str | os.PathLike):
            return samples
        from biopsy.workers.npz_files import save_values  # Only arrays need NumPy.

        listed = [samples] if isinstance(samples, Mapping) else list(samples)
        if not listed or not all(isinstance(sample, Mapping) for sample in listed):
            raise BiopsyError(f"{keyword} is a path, a dict of arrays by name, or a list of such dicts.")
        folder = self.folder() / keyword
        folder.mkdir()
        for number, sample in enumerate(listed):
            save_values(f"{folder}/{number}.npz", dict(sample))
        return folder


def _spell_mappings(options: dict[str, Any]) -> dict[str, Any]:
    """`shape={"x": [1, 3]}` is `--shape x=1x3`, and so on."""
    for name, separator in {"shape": "x", "range": ","}.items():
        options[name] = [f"{key}={separator.join(map(str, items))}" for key, items in (options.get(name) or {}).items()]
    for name in ("dim", "type"):
        if isinstance(options.get(name), Mapping):
            options[name] = [f"{key}={value}" for key, value in options[name].items()]
    return options


def invoke(command: str, models: Sequence[Model], **options: Any) -> dict[str, Any]:
    with Invocation() as invocation:
        return invocation.run(command, models, **options)
