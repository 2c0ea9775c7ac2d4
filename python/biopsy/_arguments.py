"""Turns what Python holds in memory (models, arrays, functions) into the files and flags that the executable takes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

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
"""A path, arrays or nested lists by name, or a list of such samples. For PyTorch, also the arguments of `forward`."""


class Invocation(contextlib.ExitStack):
    """One run of the executable. Its scratch files and servers last until the `with` block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._variables: dict[str, str] = {}
        self._stands_for: dict[str, str] = {}  # What the caller knows each scratch file as.

    def folder(self) -> Path:
        return Path(self.enter_context(scratch_folder()))

    def run(self, command: str, models: Sequence[Model], **options: Any) -> dict[str, Any]:
        models, given = list(models), options.get("inputs")
        for position, model in enumerate(models):
            if is_torch_model(model) and "inputs" in options:
                models[position] = program = self._scratch_file("model.pt2", "the original" if position else "model")
                options["inputs"] = save_with_inputs(model, given, program)
        paths = [self._model_file(model) for model in models]
        if "against" in options:
            options["against"] = self._model_file(options["against"])
        for name in ("inputs", "expected"):
            options[name] = self._samples_file(name, options.get(name), paths)
        for slot, name in enumerate(("runner", "reference")):
            if callable(options.get(name)):
                if name == "runner" and options.get("via"):
                    raise BiopsyError("a function runs in this process, so it does not go with via. Give a .py file.")
                options[name], variables = self.enter_context(serving_runner(options[name], slot))
                self._variables |= variables
        if callable(options.get("check")):
            self._variables |= self.enter_context(serving(options["check"]))
            options["check"] = COMMAND
        try:
            document = call(command, paths, flags(**_spell_mappings(options)), variables=self._variables)
        except BiopsyError as error:
            raise BiopsyError(self._without_scratch_files(str(error))) from None
        if "warnings" in document:
            document["warnings"] = [self._without_scratch_files(warning) for warning in document["warnings"]]
        return document

    def _scratch_file(self, name: str, stands_for: str) -> Path:
        path = self.folder() / name
        self._stands_for[str(path)] = stands_for
        return path

    def _without_scratch_files(self, message: str) -> str:
        for path in sorted(self._stands_for, key=len, reverse=True):  # A file before its folder.
            message = message.replace(path, self._stands_for[path])
        return message

    def _model_file(self, model: Model) -> PathLike:
        if isinstance(model, str | os.PathLike):
            return model
        if is_torch_model(model):
            path = self._scratch_file("model.pt2", "model")
            save_with_inputs(model, None, path)
            return path
        if isinstance(model, bytes | bytearray | memoryview):
            content = bytes(model)
        elif hasattr(model, "SerializeToString"):
            content = model.SerializeToString()
        else:
            raise BiopsyError(_not_a_model(model))
        path = self._scratch_file("model.tflite" if content[4:8] == b"TFL3" else "model.onnx", "model")
        path.write_bytes(content)
        return path

    def _samples_file(self, keyword: str, samples: Inputs, models: list[PathLike]) -> PathLike | None:
        if samples is None or isinstance(samples, str | os.PathLike):
            return samples
        from biopsy.workers.npz_files import save_values  # Only arrays need NumPy.

        is_one = isinstance(samples, Mapping)
        listed: list[Any] = [samples] if is_one else list(samples)
        if not listed or not all(isinstance(sample, Mapping) for sample in listed):
            raise BiopsyError(f"{keyword} is a path, a dict of arrays by name, or a list of such dicts.")
        folder = self._scratch_file(keyword, keyword)
        folder.mkdir()
        for number, sample in enumerate(_with_arrays([dict(sample) for sample in listed], models, keyword)):
            path = folder / f"{number}.npz"
            save_values(str(path), sample)
            name = keyword if is_one else f"{keyword}[{number}]"
            # A message about a folder names its files from there.
            self._stands_for |= {str(path): name, f"'{keyword}/{path.name}'": name}
        return folder if len(listed) > 1 else path


def _not_a_model(thing: object) -> str:
    if any(kind.__name__ == "InferenceSession" for kind in type(thing).__mro__):
        return (
            "an InferenceSession does not hand out its model. Give the path or the bytes that it was made from, and "
            "its settings as the runner, as in runner='onnxruntime:opt=basic'."
        )
    return (
        "a model is a path, bytes, an onnx.ModelProto, or a PyTorch module or program, and this is a "
        f"{type(thing).__name__}."
    )


def _with_arrays(samples: list[dict[str, Any]], models: list[PathLike], keyword: str) -> list[dict[str, Any]]:
    """A list may be a tensor's numbers or a sequence's items, and only the model tells which."""
    import numpy as np

    lists = [(sample, name) for sample in samples for name, value in sample.items() if isinstance(value, list)]
    if not lists:
        return samples
    ports = []
    with contextlib.suppress(BiopsyError):  # The command itself will say what is wrong with the model.
        ports = call("inspect", models[:1], [])["inputs" if keyword == "inputs" else "outputs"]
    not_tensors = {port["name"] for port in ports if not port["type"].endswith("]")}
    for sample, name in lists:
        if name not in not_tensors:
            with contextlib.suppress(ValueError):  # Rows of several lengths stay a sequence, and are refused as one.
                sample[name] = np.asarray(sample[name])
    return samples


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
