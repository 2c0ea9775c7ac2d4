"""The captured folder. Several processes may write to it at once, so each name is claimed by creating it."""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import mmap
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .slots import Slot, as_npz

Source = str | os.PathLike[str] | bytes
EXTRA_SAMPLES = 16  # Of each sort. A decoder has a new shape at every step.


def data_files(model: Path) -> set[str]:
    """Those that an ONNX file names beside it. Searching is far quicker than parsing, and needs no onnx."""
    with open(model, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        names = set()
        for found in re.finditer(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])", content):
            size = sum((byte & 127) << 7 * place for place, byte in enumerate(found[1]))
            names.add(os.fsdecode(content[found.end() : found.end() + size]))
    is_below = re.compile(r"(?!/|(.*/)?\.\./)")
    return {name for name in names if is_below.match(name) and os.path.isfile(model.parent / name)}


def has_nan(values: Iterable[Any]) -> bool:
    arrays = (value for value in values if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size)
    return any(np.isnan(array.max()) for array in arrays)


class Store:
    def __init__(self, folder: str, samples: int, undo: contextlib.ExitStack) -> None:
        self.folder, self.samples, self.undo = Path(folder), samples, undo
        self.models: dict[str, Captured] = {}

    def warn(self, text: str) -> None:
        with contextlib.suppress(OSError), open(self.folder / "warnings.txt", "a", errors="replace") as file:
            file.write(text.replace("\n", " ") + "\n")

    @contextlib.contextmanager
    def harmless(self) -> Iterator[None]:
        """Nothing that goes wrong here may reach the program."""
        try:
            yield
        except Exception as error:
            self.warn(f"something was not captured: {type(error).__name__}: {error}")

    def wrap(self, owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
        """Puts a function in place of a method. It gets that method, and then the call's arguments."""

        def install(wrapper: Callable[..., Any]) -> None:
            method = getattr(owner, name)
            self.undo.callback(setattr, owner, name, method)
            setattr(owner, name, functools.wraps(method)(lambda *args, **keys: wrapper(method, *args, **keys)))

        return install

    def add(self, source: Source, extension: str, runtime: str, keys: dict[str, Any]) -> Captured:
        """Saves a model before it is loaded, since that may be the end. It is saved once for each setting."""
        settings = {key: value for key, value in keys.items() if value is not None} | {"python": sys.executable}
        runner = f"{runtime}:" + ",".join(f"{key}={value}" for key, value in settings.items())
        if isinstance(source, bytes):
            name, content = "model", source
        else:
            path = Path(source).absolute()
            name = path.parent.name if path.stem == "model" else path.stem
            content = ascii((str(path), path.stat().st_size, path.stat().st_mtime_ns)).encode()
        identity = hashlib.sha256(content).hexdigest() + ascii(runner)
        if identity not in self.models:
            folder, is_new = self.claim(re.sub(r"[^\w.-]", "_", name).lstrip(".-") or "model", identity)
            if is_new:
                self.copy(source, folder / f"model{extension}")
                (folder / "runner.txt").write_text(runner + "\n", errors="surrogateescape")
            self.models[identity] = Captured(self, folder / "inputs")
        return self.models[identity]

    def claim(self, name: str, identity: str) -> tuple[Path, bool]:
        number = 1
        while True:
            folder = self.folder / (f"{name}-{number}" if number > 1 else name)
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                (folder / "inputs").mkdir()
                (folder / ".identity").write_text(identity)
                return folder, True
            with contextlib.suppress(OSError):
                if (folder / ".identity").read_text() == identity:
                    return folder, False
            number += 1

    def copy(self, source: Source, target: Path) -> None:
        if isinstance(source, bytes):
            target.write_bytes(source)
            return
        shutil.copyfile(source, target)
        for name in data_files(Path(source)) if target.suffix == ".onnx" and target.stat().st_size else ():
            (target.parent / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(source).parent / name, target.parent / name)


class Captured:
    """The samples of one model."""

    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, str(folder)
        self.next_number = len(os.listdir(folder))
        self.shapes: set[tuple[Any, ...]] = set()
        self.left = {"first": store.samples - self.next_number, "shape": EXTRA_SAMPLES, "fault": EXTRA_SAMPLES}
        self.idle: dict[int, list[Slot]] = {}  # By process, since a forked child has to leave its parent's alone.
        atexit.register(self.remove_idle)
        store.undo.callback(self.remove_idle)

    def write(self, inputs: dict[str, Any]) -> Slot:
        content = as_npz(inputs)
        try:
            slot = self.idle.setdefault(os.getpid(), []).pop()
        except IndexError:
            return Slot(self.folder, self.next_number, content)
        slot.hold(content)
        return slot

    def remove_idle(self) -> None:
        for slot in self.idle.pop(os.getpid(), []):
            slot.remove()

    def is_kept(self, inputs: dict[str, Any], is_faulty: bool) -> bool:
        shapes = tuple(getattr(value, "shape", None) for value in inputs.values())
        reasons = {"first": True, "fault": is_faulty, "shape": shapes not in self.shapes}
        reason = next((reason for reason, holds in reasons.items() if holds and self.left[reason] > 0), None)
        if reason:
            self.left[reason] -= 1
            self.shapes.add(shapes)
            self.next_number += 1
        return reason is not None

    def run(
        self, read_inputs: Callable[[], dict[str, Any]], work: Callable[[], Any], outputs_of: Callable[[Any], Any]
    ) -> Any:
        """The sample is on disk while `work` runs, so one that ends the process stays."""
        slot, is_faulty = None, True
        with self.store.harmless():
            slot = self.write(inputs := read_inputs())
        try:
            result = work()
            with self.store.harmless():
                is_faulty = has_nan(outputs_of(result))
            return result
        except KeyboardInterrupt:  # The user may have given up on a hang.
            slot = None
            raise
        finally:
            with self.store.harmless():
                if slot and self.is_kept(inputs, is_faulty):
                    slot.file.close()
                elif slot:
                    self.idle.setdefault(os.getpid(), []).append(slot)
