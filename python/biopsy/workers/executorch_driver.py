"""The `executorch` runner."""

import contextlib
import functools
import io
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime
from torch_modules import ProgramModule
from torch_programs import (
    arguments_for,
    check_import,
    from_torch,
    import_operators,
    input_nodes,
    load_program,
    output_names,
    plain_errors,
    rehearse,
    to_torch,
)

READS = "pt2"
PACKAGES = "executorch torch"


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


class EchoedLog(io.StringIO):
    """Passes its text on at once, since a crash may follow."""

    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stderr__, flush=True)
        return super().write(text)


@contextlib.contextmanager
def logged_causes() -> Iterator[None]:
    """The runtime's errors have only a number. It logs the cause."""
    with contextlib.redirect_stderr(EchoedLog()) as log:
        try:
            yield
        except RuntimeError as error:
            causes = re.findall(r"^\[(?!cpuinfo|threadpool)[\w.]+:\d+\] (.*)", log.getvalue(), re.MULTILINE)
            raise RuntimeError(": ".join([str(error).strip(), *causes[:1]])) from None


def in_dim_order(tensor: Any) -> Any:
    """ExecuTorch takes only these two layouts."""
    return tensor if tensor.is_contiguous(memory_format=torch.channels_last) else tensor.contiguous()


@torch.no_grad()  # type: ignore[untyped-decorator]
def to_pte(
    program: Any, inputs: dict[str, Any], backend: str = "xnnpack", disable: str = "", **_: str
) -> tuple[bytes, bool]:
    """The content of a .pte file, and whether it keeps a state between runs."""
    module = ProgramModule(program, arguments_for(program, inputs), in_dim_order)
    try:
        program = torch.export.export(module, (), module.samples)
    except Exception as error:
        raise CannotPassError(f"PyTorch cannot export the program again with fixed shapes: {error}") from error
    configs = [config for config in ALL_PARTITIONER_CONFIGS if config.__name__ not in disable.split("+")]
    # Left alone, a buffer that the program writes starts with whatever is in memory.
    settings = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass([""])])
    with plain_errors(lambda text: re.sub(r":\n+", ": ", text).partition("\n")[0]):
        partitioners = [XnnpackPartitioner(configs)] if backend == "xnnpack" and configs else None
        edge = to_edge_transform_and_lower(program, partitioner=partitioners)
        is_stateful = bool(edge.exported_program().graph_signature.buffers_to_mutate)
        return edge.to_executorch(settings).buffer, is_stateful


def blank_inputs(ports: dict[str, Any]) -> dict[str, Any] | None:
    """If the file tells all their shapes."""
    if not all(torch.is_tensor(port) and all(isinstance(size, int) for size in port.shape) for port in ports.values()):
        return None
    return {name: from_torch(torch.zeros(port.shape, dtype=port.dtype)) for name, port in ports.items()}


def load(path: str, **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    import_operators(keys)
    if int(keys.get("threads", 0)):
        portable_lib._unsafe_reset_threadpool(int(keys["threads"]))
    with plain_errors():
        program = load_program(path)
    ports = {name: node.meta["val"] for name, node in input_nodes(program).items()}
    tensors = {name: port for name, port in ports.items() if torch.is_tensor(port)}
    names = list(dict.fromkeys(filter(None, output_names(program))))
    fixed_for: list[Any] | None = None
    data, method, is_stateful = b"", None, False

    def method_for(inputs: dict[str, Any]) -> Any:
        """ExecuTorch plans its memory ahead, so shapes and plain numbers are fixed."""
        nonlocal fixed_for, data, method, is_stateful
        wanted = [inputs[name].shape if name in tensors else inputs[name].item() for name in ports]
        if wanted != fixed_for:
            data, is_stateful = to_pte(program, inputs, **keys)
            fixed_for, method = wanted, None
        if method is None:
            with logged_causes():
                method = Runtime.get().load_program(data).load_method("forward")
        return method

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        nonlocal method
        forward = method_for(inputs)
        if is_stateful:  # Each run starts from the file's buffers.
            method = None
        arguments = [in_dim_order(to_torch(inputs[name], port)) for name, port in tensors.items()]
        with logged_causes():
            results = forward.execute(arguments)
        # Inputs that it has written come first.
        return dict(zip(names, map(from_torch, results[len(results) - len(names) :]), strict=True))

    if (blanks := blank_inputs(ports)) is not None:
        method_for(blanks)
    return run


# The rest is not part of run.py.

CONFIGS = [config.__name__ for config in ALL_PARTITIONER_CONFIGS]


def describe(backend: str = "xnnpack", disable: str = "", threads: str = "0", **keys: str) -> str:
    if set(keys) - {"import"}:
        raise ValueError("the keys are backend, disable, import, threads and python")
    if backend not in ("xnnpack", "portable"):
        raise ValueError("backend is xnnpack or portable")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    if not set(disable.split("+")) <= {"", *CONFIGS}:
        raise ValueError(f"disable takes {', '.join(CONFIGS)}")
    check_import(keys)
    return f"executorch {version()}"


def version() -> str:
    from importlib import metadata

    return metadata.version("executorch")


def prepare(**_: str) -> None:
    warm_up()


@functools.cache
def warm_up() -> None:
    """Only the lowering, since the runtime starts threads."""
    rehearse(lambda path, inputs: to_pte(load_program(path), inputs))


def runtime_info(**_: str) -> dict[str, Any]:
    return {"precision": "f32", "packages": [f"executorch=={version()}", f"torch=={torch.__version__}"]}


def tracker_fields(backend: str = "xnnpack", **_: str) -> dict[str, str]:
    return {
        "ExecuTorch version": version(),
        "PyTorch version": str(torch.__version__),
        "OS": "{system}",
        "Backend": backend,
    }


def variations(backend: str = "xnnpack", threads: str = "0", **_: str) -> dict[str, Any]:
    """What `blame` may change. Without its config, an operator is left to the runtime's own kernels."""
    one_thread = {"keys": {"threads": "1"}, "workaround": "portable_lib._unsafe_reset_threadpool(1)"}
    settings = [] if threads == "1" else [one_thread]
    if backend == "portable":
        return {"settings": settings, "packages": PACKAGES.split()}
    settings.append(
        {"keys": {"backend": "portable"}, "workaround": "to_edge_transform_and_lower(program, partitioner=None)"}
    )
    return {
        "optimizers": CONFIGS,
        "disabling": "XnnpackPartitioner([config for config in ALL_PARTITIONER_CONFIGS if config.__name__ not in {}])",
        "settings": settings,
        "stages": [{"name": stage, "keys": {"backend": stage}} for stage in ("portable", "xnnpack")],
        "packages": PACKAGES.split(),
    }
