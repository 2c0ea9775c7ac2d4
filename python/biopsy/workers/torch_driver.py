"""The `torch` runner."""

import ctypes
import functools
import importlib
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

# A check is too short for a pool of compilers, and a cached graph would prove nothing.
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
os.environ["TORCHINDUCTOR_FX_GRAPH_CACHE_DEFAULT"] = "0"

import numpy as np
import torch
from torch.export.graph_signature import ConstantArgument, InputKind
from torch_programs import (
    arguments_for,
    check_import,
    export_to_onnx,
    from_torch,
    import_operators,
    load_program,
    output_names,
    plain_errors,
    rehearse,
)

# By the backend of torch.compile that stops after each.
COMPILING_STAGES = {"dynamo": "eager", "aot_eager": "aot_eager", "inductor": "inductor"}


def use_sleef() -> None:
    """conda-forge's build leaves this library out of Inductor's kernels, which then silently use no vectors."""
    library = os.path.join(sys.prefix, "lib", "libsleef.so")
    if os.path.exists(library) and library not in os.environ.get("LD_PRELOAD", ""):
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        os.environ["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {library}".strip()


class Margins:
    """Pads Inductor's buffers during the first run, and sees whether a kernel writes there.

    Such a write would corrupt the heap, and end as any of several crashes, as wrong numbers, or unnoticed.
    """

    SIZE, FILL = 4096, 0xA5

    def __init__(self) -> None:
        self.checks: list[Any] | None = []
        self.is_damaged = False
        guards = torch._C._dynamo.guards
        self.plain_empty, guards._empty_strided_cpu = guards._empty_strided_cpu, self.empty

    def empty(self, shape: Any, strides: Any, dtype: Any) -> Any:
        if self.checks is None or 0 in shape:
            return self.plain_empty(shape, strides, dtype)
        end = (1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))) * dtype.itemsize
        memory = torch.empty(end + self.SIZE, dtype=torch.uint8).numpy()
        buffer, margin = memory[:end], memory[end:]
        margin[:] = self.FILL
        self.checks.append(weakref.finalize(buffer, self.check, margin))
        return torch.empty(0, dtype=dtype).set_(torch.from_numpy(buffer).untyped_storage(), 0, shape, strides)

    def check(self, margin: np.ndarray) -> None:
        self.is_damaged |= bool((margin != self.FILL).any())

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        results = function(*arguments)
        for check in self.checks or []:
            check()
        self.checks = None
        if self.is_damaged:
            raise BufferError("a kernel writes past the end of its buffer")
        return results


def load_onto(device: str) -> None:
    """Left alone, loading puts weights where they were saved, which may be a device that this machine lacks."""
    torch.load = functools.partial(torch.load, map_location=device)
    for module in "torch._export.serde.serialize", "torch.export.pt2_archive._package":
        vars(importlib.import_module(module))["deserialize_device"] = lambda _: torch.device(device)


def setting(text: str) -> Any:
    return {"true": True, "false": False}.get(text.lower(), int(text) if text.lstrip("-").isdigit() else text)


def compiled(program: Any, backend: str, keys: dict[str, str]) -> Callable[..., Any]:
    options = dict.fromkeys(filter(None, keys.get("disable", "").split("+")), False)
    options |= {key.removeprefix("config."): setting(text) for key, text in keys.items() if key.startswith("config.")}
    flags: dict[str, Any] = {name: setting(keys[name]) for name in ("dynamic", "fullgraph") if name in keys}
    # The export has captured these, so they need not break the graph.
    dynamo = importlib.import_module("torch._dynamo.config")
    dynamo.capture_scalar_outputs = dynamo.capture_dynamic_output_shape_ops = True  # type: ignore[attr-defined]
    if backend == "inductor":
        use_sleef()
        flags["options"] = options
    # Compiling the module itself, not its forward, can replace an error at run time with one from Dynamo.
    function: Callable[..., Any] = torch.compile(
        program.graph_module.forward, backend=COMPILING_STAGES[backend], **flags
    )
    has_margins = backend == "inductor" and setting(keys.get("margins", "true"))
    return functools.partial(Margins().run, function) if has_margins else function


def through_onnx(program: Any, keys: dict[str, str]) -> Callable[..., Any]:
    import onnxruntime as ort

    signature = program.graph_signature
    is_fed = [spec.kind == InputKind.USER_INPUT for spec in signature.input_specs]
    names = output_names(program)
    disabled = keys.get("disable", "").split("+")
    exported, declared = export_to_onnx(program, optimize="onnxscript_optimizer" not in disabled)
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = int(keys.get("threads", 0))
    if "onnxruntime_optimizer" in disabled:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    exported.initialize_inference_session(lambda model: ort.InferenceSession(model, options, ["CPUExecutionProvider"]))
    taken = {port.name for port in exported.model.graph.inputs}

    def run(*arguments: Any) -> list[Any]:
        given = [
            argument.cpu().contiguous() if torch.is_tensor(argument) else argument
            for argument, spec, fed in zip(arguments, signature.input_specs, is_fed, strict=True)
            if fed and (spec.arg.name in taken or not isinstance(spec.arg, ConstantArgument))
        ]
        results = dict(zip(declared, exported(*given), strict=True))
        return [name and from_onnx(results[name], declared[name]) for name in names]

    return run


def from_onnx(result: Any, declared: Any) -> Any:
    """ONNX has no complex numbers, and no numbers but tensors."""
    if not torch.is_tensor(declared):
        return result.item()
    return torch.view_as_complex(result) if declared.is_complex() and not result.is_complex() else result


def load(path: str, backend: str = "inductor", **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    import_operators(keys)
    if int(keys.get("threads", 0)):
        torch.set_num_threads(int(keys["threads"]))
    if "tf32" in keys:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = setting(keys["tf32"])
    if "device" in keys:
        load_onto(keys["device"])
    with plain_errors(), torch.no_grad():
        program = load_program(path)
        if "device" in keys:
            program = importlib.import_module("torch.export.passes").move_to_device_pass(program, keys["device"])
        names = output_names(program)
        if backend == "onnx":
            function = through_onnx(program, keys)
        else:
            function = program.graph_module.forward if backend == "eager" else compiled(program, backend, keys)

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        arguments = arguments_for(program, inputs)
        torch.default_generator.manual_seed(0)
        with plain_errors(), torch.no_grad():
            results = function(*arguments)
        return {name: from_torch(result) for name, result in zip(names, results, strict=True) if name}

    return run


# The rest is not part of run.py.

BACKENDS = ["eager", *COMPILING_STAGES, "onnx"]
# What `disable` takes. For Inductor these are switches of torch._inductor.config, the likeliest culprits first.
SWITCHES = {
    "inductor": [
        "pattern_matcher",
        "epilogue_fusion",
        "inplace_buffers",
        "allow_buffer_reuse",
        "reorder_for_locality",
        "layout_optimization",
        "split_reductions",
        "comprehensive_padding",
        "shape_padding",
        "constant_and_index_propagation",
        "joint_graph_constant_folding",
        "use_pre_grad_passes",
        "use_joint_graph_passes",
        "use_post_grad_passes",
    ],
    "onnx": ["onnxscript_optimizer", "onnxruntime_optimizer"],
}
# The mildest first.
INDUCTOR_SETTINGS = {"cpp.enable_loop_tail_vec": False, "max_fusion_size": 1, "cpp.simdlen": 1}


def is_inductor_setting(name: str) -> bool:
    return name in importlib.import_module("torch._inductor.config").get_config_copy()


def describe(backend: str = "inductor", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    if backend not in BACKENDS:
        raise ValueError(f"backend is one of {', '.join(BACKENDS)}")
    plain_keys = ["device", "import", "disable", "dynamic", "fullgraph", "margins", "tf32", "threads"]
    if any(key not in plain_keys and not key.startswith("config.") for key in keys):
        raise ValueError(f"the keys are backend, {', '.join(plain_keys)}, config.KEY and python")
    if not keys.get("threads", "0").isdigit():
        raise ValueError("threads is a number")
    flags = "dynamic", "fullgraph", "margins", "tf32"
    if any(not isinstance(setting(keys.get(name, "true")), bool) for name in flags):
        raise ValueError("dynamic, fullgraph, margins and tf32 are true or false")
    check_switches(backend, keys)
    try:
        torch.device(keys.get("device", "cpu"))
    except Exception as error:
        raise ValueError(f"its device is of no use: {error}") from error
    check_import(keys)
    if backend == "onnx":
        for package in ("onnxscript", "onnxruntime"):
            if not importlib.import_module("importlib.util").find_spec(package):
                raise ValueError(f"it needs {package}. Install that with `{sys.executable} -m pip install {package}`")
    if backend == "inductor" and device_type(keys) == "cpu":
        check_compiler()
    return f"torch {torch.__version__}"


def check_switches(backend: str, keys: dict[str, str]) -> None:
    disabled = [name for name in keys.get("disable", "").split("+") if name]
    if backend == "onnx" and not set(disabled) <= set(SWITCHES["onnx"]):
        raise ValueError(f"disable takes {' and '.join(SWITCHES['onnx'])}")
    settings = [key.removeprefix("config.") for key in keys if key.startswith("config.")]
    for name in disabled + settings if backend == "inductor" else []:
        if not is_inductor_setting(name):
            raise ValueError(f"torch._inductor.config has no {name}")


def check_compiler() -> None:
    """Without one, every model would seem to have a bug."""
    try:
        importlib.import_module("torch._inductor.cpp_builder").get_cpp_compiler()
    except Exception as error:
        raise ValueError("Inductor finds no C++ compiler. Install g++, or name one with CXX") from error


def device_type(keys: dict[str, str]) -> str:
    """Without the key, a program runs where it was saved, which may be any device that is present. This opens it."""
    present = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
    return str(torch.device(keys.get("device", present)).type)


def prepare(backend: str = "inductor", **_: str) -> None:
    """The worker calls this before it forks for a job."""
    if backend in BACKENDS:
        warm_up(backend)


@functools.cache
def warm_up(backend: str) -> None:
    rehearse(lambda path, inputs: load(path, backend, margins="false")(inputs))
    # The kernels of a private model go with the worker's scratch folder, as do those that a kill leaves half written.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(os.path.dirname(__file__), "kernels")
    # That folder holds only this run's work, so its graphs can be trusted. Many checks differ only in their data.
    if backend == "inductor":
        importlib.import_module("torch._inductor.config").fx_graph_cache = True  # type: ignore[attr-defined]


def runtime_info(backend: str = "inductor", **keys: str) -> dict[str, Any]:
    device = device_type(keys)
    # cuDNN's convolutions take TF32 unless they are told not to.
    on_cuda = "tf32" if setting(keys.get("tf32", "true")) else "f32"
    return {
        "packages": [f"torch=={torch.__version__}", *(["onnxscript", "onnxruntime"] if backend == "onnx" else [])],
        "precision": {"cpu": "f32", "cuda": on_cuda}.get(device),
        "uses_device": device != "cpu",
    }


def tracker_fields(backend: str = "inductor", **keys: str) -> dict[str, str]:
    """The lines of `python -m torch.utils.collect_env` that matter here and tell nothing private."""
    fields = {"PyTorch version": str(torch.__version__), "OS": "{system}", "Backend": backend}
    if torch.version.cuda:
        fields["CUDA used to build PyTorch"] = torch.version.cuda
    if backend == "inductor" and device_type(keys) == "cpu":
        use_sleef()
        isa = str(importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa())
        fields["Vector instructions"] = "none" if "INVALID" in isa else isa.split()[0]
    if backend == "onnx":
        fields |= {package: importlib.import_module(package).__version__ for package in ("onnxscript", "onnxruntime")}
    return fields


def variations(backend: str = "inductor", **keys: str) -> dict[str, Any]:
    """What `blame` may change."""
    stages = ["eager", "onnx"] if backend == "onnx" else BACKENDS[: BACKENDS.index(backend) + 1]
    told = {
        "stages": [{"name": stage, "keys": {"backend": stage}} for stage in stages],
        "packages": ["torch", "onnxscript", "onnxruntime"] if backend == "onnx" else ["torch"],
        "version": torch.__version__.partition("+")[0],
    }
    if backend == "onnx":
        return told | {"optimizers": SWITCHES["onnx"]}
    switches = []
    if runtime_info(backend, **keys)["precision"] == "tf32":
        code = "torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False"
        switches.append({"keys": {"tf32": "false"}, "workaround": code, "is_more_precise": True})
    if backend != "inductor":
        return told | {"settings": switches}
    graphs = {"triton.cudagraphs": False} if setting(keys.get("config.triton.cudagraphs", "false")) else {}
    settings = [
        {"keys": {f"config.{name}": str(value)}, "workaround": f"torch.compile(model, options={{{name!r}: {value}}})"}
        for name, value in (graphs | INDUCTOR_SETTINGS).items()
        if is_inductor_setting(name)
    ]
    settings.append({"keys": {"backend": "aot_eager"}, "workaround": "torch.compile(model, backend='aot_eager')"})
    return told | {
        "optimizers": list(filter(is_inductor_setting, SWITCHES["inductor"])),
        "disabling": "torch.compile(model, options=dict.fromkeys({}, False))",
        "settings": switches + settings,
    }
