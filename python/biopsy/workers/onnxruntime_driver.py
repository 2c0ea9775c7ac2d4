"""The `onnxruntime` runner."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime as ort

LEVELS = {"all": "ENABLE_ALL", "extended": "ENABLE_EXTENDED", "basic": "ENABLE_BASIC", "none": "DISABLE_ALL"}
ONLY_ERRORS = 3
CPU = "CPUExecutionProvider"
# The types that NumPy lacks: onnxruntime's name to ours, ONNX's number and the width in bits.
SPECIAL = {
    "tensor(bfloat16)": ("bfloat16", 16, 16),
    "tensor(float8e4m3fn)": ("float8_e4m3fn", 17, 8),
    "tensor(float8e4m3fnuz)": ("float8_e4m3fnuz", 18, 8),
    "tensor(float8e5m2)": ("float8_e5m2", 19, 8),
    "tensor(float8e5m2fnuz)": ("float8_e5m2fnuz", 20, 8),
    "tensor(uint4)": ("uint4", 21, 4),
    "tensor(int4)": ("int4", 22, 4),
    "tensor(float4e2m1)": ("float4_e2m1fn", 23, 4),
    "tensor(float8e8m0)": ("float8_e8m0fnu", 24, 8),
    "tensor(uint2)": ("uint2", 25, 2),
    "tensor(int2)": ("int2", 26, 2),
}


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


class UnusableRunnerError(Exception):
    """The runner is not what it was asked to be, whatever the model."""


def key_group(keys: dict[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): value for key, value in keys.items() if key.startswith(prefix)}


def short_name(provider: str) -> str:
    return provider.replace("ExecutionProvider", "")


@functools.cache
def register_plugin(library: str) -> None:
    ort.register_execution_provider_library("plugin", os.path.abspath(library))


def provider_chain(provider: str = "", plugin: str = "", **keys: str) -> list[tuple[str, dict[str, str]]]:
    """Each provider's full name, with its options. A plugin without a provider stands for the one that it brings."""
    if plugin:
        register_plugin(plugin)
    brought = [device.ep_name for device in plugin_devices()] if plugin else []
    known = {short_name(name).lower(): name for name in [*ort.get_available_providers(), *brought]}
    if plugin and not brought:
        raise UnusableRunnerError("its plugin loads, but finds no device")
    asked = provider.split("+") if provider else brought[:1] or ["CPU"]
    if any(short_name(name).lower() not in known for name in asked):
        raise UnusableRunnerError(f"the installed providers are {', '.join(known.values())}")
    chain: list[tuple[str, dict[str, str]]] = [(known[short_name(name).lower()], {}) for name in asked]
    by_name = {short_name(name).lower(): options for name, options in chain}
    # One that names its provider comes last, and so wins.
    for key, value in sorted(key_group(keys, "provider.").items(), key=lambda item: "." in item[0]):
        owner = next((name for name in by_name if short_name(key).lower().startswith(name + ".")), None)
        if value and owner:
            by_name[owner][short_name(key)[len(owner) + 1 :]] = value
        elif value:
            chain[0][1][key] = value
    return chain


def plugin_devices() -> list[Any]:
    return [device for device in ort.get_ep_devices() if "library_path" in device.ep_metadata]


def with_nodes_on_cpu(model: str | bytes, options: Any, cpu_ops: str, float32: str) -> bytes:
    """Those of these operators, and those that give these values."""
    import onnx

    parsed = onnx.load(model, load_external_data=False) if isinstance(model, str) else onnx.load_from_string(model)
    operators, values = set(cpu_ops.split("+")), set(float32.split("+")) - {""}
    graphs = [parsed.graph, *parsed.functions]
    for graph in graphs:
        for node in graph.node:
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
            if node.op_type in operators or values.intersection(node.output):
                node.metadata_props.add(key="layer_ann", value="cpu")
    options.add_session_config_entry("session.layer_assignment_settings", "cpu(=cpu)")
    if isinstance(model, str):
        folder = os.path.dirname(os.path.abspath(model))
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    return bytes(parsed.SerializeToString())


def open_session(model: str | bytes, log_level: int, options: Any = None, /, opt: str = "all", **keys: str) -> Any:
    options = options or ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, "ORT_" + LEVELS[opt])
    options.intra_op_num_threads = int(keys.get("threads", 0))
    options.enable_mem_reuse = keys.get("mem_reuse") != "0"
    options.log_severity_level = log_level
    for key, value in key_group(keys, "config.").items():
        options.add_session_config_entry(key, value)
    if "custom_ops" in keys:
        options.register_custom_ops_library(keys["custom_ops"])
    if keys.get("cpu_ops") or keys.get("float32"):
        model = with_nodes_on_cpu(model, options, keys.get("cpu_ops", ""), keys.get("float32", ""))
    chain = provider_chain(**keys)
    asked = [name for name, _ in chain]
    if asked != [CPU]:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if "CUDAExecutionProvider" in asked and hasattr(ort, "preload_dlls"):
        ort.preload_dlls()  # Finds the CUDA libraries that pip has installed.
    devices = {device.ep_name: device for device in reversed(ort.get_ep_devices())} if keys.get("plugin") else {}
    for name, own_options in chain if devices else []:
        if name not in devices:
            raise UnusableRunnerError(f"{name} has no device, and so cannot be in a chain with a plugin")
        options.add_provider_for_devices([devices[name]], own_options)
    disabled = keys["disable"].split("+") if keys.get("disable") else []
    # The environment can ask for the settings in the model's metadata, which would replace the level.
    os.environ.pop("ORT_LOAD_CONFIG_FROM_MODEL", None)
    providers = None if devices else chain
    session = ort.InferenceSession(model, options, providers, disabled_optimizers=disabled, enable_fallback=False)
    session.disable_fallback()  # Older releases ignore the keyword, and repeat a failed run on the CPU.
    for name in asked:  # One that does not start is left out, with only a warning.
        if name.partition(".")[0] not in [started.partition(".")[0] for started in session.get_providers()]:
            raise UnusableRunnerError(f"{name} does not start, so the model would run without it")
    return session


class Loaded:
    def __init__(self, session: Any) -> None:
        self.session = session
        self.names = [output.name for output in session.get_outputs()]
        ports = session.get_inputs() + session.get_overridable_initializers() + session.get_outputs()
        self.types = {port.name: port.type for port in ports}
        self.is_plain = not {*SPECIAL, "tensor(string)"} & {*self.types.values()}
        for type_name in self.types.values():
            if type_name not in SPECIAL and any(special in type_name for special in SPECIAL):
                raise CannotPassError(f"onnxruntime's Python interface takes and gives no {type_name}")

    def __call__(self, inputs: dict[str, Any]) -> dict[str, Any]:
        outputs = self.session.run(self.names, inputs) if self.is_plain else self.run_special(inputs)
        return dict(zip(self.names, outputs, strict=True))

    def run_special(self, inputs: dict[str, Any]) -> Any:
        types = self.types
        if not any(types[name] in SPECIAL for name in self.names):
            return self.session.run(self.names, {name: to_feed(x, types.get(name, "")) for name, x in inputs.items()})
        for type_name in types.values():
            if not type_name.startswith("tensor("):
                raise CannotPassError(f"a {type_name} cannot be passed along with an output type that NumPy lacks")
        values = {name: to_value(array, types.get(name, "")) for name, array in inputs.items()}
        return map(from_value, self.session.run_with_ort_values(self.names, values))


def load(path: str, **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    return Loaded(open_session(path, ONLY_ERRORS, **keys))


def to_feed(array: Any, type_name: str) -> Any:
    if type_name == "tensor(string)" and array.dtype.kind == "S":
        return array.astype(f"S{array.itemsize + 1}")  # onnxruntime reads on until it meets a zero.
    return to_value(array, type_name) if type_name in SPECIAL else array


def string_value(array: np.ndarray) -> Any:
    """Nothing makes an OrtValue of strings, except a model that gives them."""

    def varint(number: int) -> bytes:
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def field(number: int, content: int | bytes) -> bytes:
        if isinstance(content, int):
            return varint(number << 3) + varint(content)
        return varint(number << 3 | 2) + varint(len(content)) + content

    string_type = 8
    texts = [text if isinstance(text, bytes) else text.encode() for text in array.flat]
    tensor = [*(field(1, size) for size in array.shape), field(2, string_type), *(field(6, text) for text in texts)]
    output = field(1, b"s") + field(2, field(1, field(1, string_type)))
    graph = field(2, b"g") + field(5, b"".join(tensor) + field(8, b"s")) + field(12, output)
    model = field(1, 7) + field(7, graph) + field(8, field(2, 13))  # IR 7 and opset 13.
    return open_session(model, ONLY_ERRORS).run_with_ort_values(["s"], {})[0]


def to_value(array: np.ndarray, type_name: str) -> Any:
    if type_name == "tensor(string)":
        return string_value(array)
    if type_name not in SPECIAL:
        return ort.OrtValue.ortvalue_from_numpy(array)
    _, number, bits = SPECIAL[type_name]
    data = array.tobytes()
    if bits < 8:
        data = np.packbits(np.unpackbits(array.reshape(-1, 1), 1, bits, "little"), bitorder="little").tobytes()
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, number)
    ctypes.memmove(value.data_ptr(), data, len(data))
    return value


def from_value(value: Any) -> Any:
    if value.data_type() not in SPECIAL:
        return value.numpy()
    name, _, bits = SPECIAL[value.data_type()]
    count = int(np.prod(value.shape()))
    data = np.frombuffer(ctypes.string_at(value.data_ptr(), (count * bits + 7) // 8), np.uint8)
    if bits < 8:
        data = np.packbits(np.unpackbits(data, None, count * bits, "little").reshape(-1, bits), 1, "little")
    return data.view(np.dtype(f"u{(bits + 7) // 8}", metadata={"type": name})).reshape(value.shape())


# y = Relu(x), for IR 7 and opset 13.
TINY_MODEL = bytes.fromhex(
    "08073a350a0e0a0178120179220452656c753a001201675a0f0a0178120a0a08080112040a020801"
    "620f0a0179120a0a08080112040a02080142040a00100d"
)


@functools.cache
def register_kernels() -> None:
    """A process's first session does that, which takes most of the time to load a small model."""
    has_only_cpu = {CPU, "AzureExecutionProvider"}.issuperset(ort.get_available_providers())
    if has_only_cpu:  # Neither a device nor a thread would survive the fork.
        open_session(TINY_MODEL, ONLY_ERRORS, threads="1")


def prepare(**_: str) -> None:
    with contextlib.suppress(Exception):  # The job itself will tell what is wrong.
        register_kernels()


# The rest is not part of run.py.

# For a run that only supplies numbers. Spinning threads take the cores of other jobs, and make page faults dear.
KEYS_IN_HASTE = {"config.session.intra_op.allow_spinning": "0"}


def logged(work: Callable[[], Any]) -> tuple[str, Exception | None]:
    """What onnxruntime logs meanwhile, without colours, and what it raises."""
    import re
    import tempfile

    raised = None
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        standard_error = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            work()
        except Exception as error:
            raised = error
        os.dup2(standard_error, 2)
        log.seek(0)
        return re.sub(r"\x1b\[[\d;]*m", "", log.read()), raised


def describe(opt: str = "all", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for keys that do not work here."""
    import re

    if opt not in LEVELS:
        raise ValueError(f"opt is one of {', '.join(LEVELS)}")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    if keys.get("mem_reuse", "1") not in ("0", "1"):
        raise ValueError("mem_reuse is 0 or 1")
    plain_keys = ("provider", "plugin", "custom_ops", "disable", "mem_reuse", "cpu_ops", "float32")
    if any(key not in plain_keys and not key.startswith(("provider.", "config.")) for key in keys):
        raise ValueError(
            "the keys are opt, disable, provider, provider.KEY, plugin, cpu_ops, float32, config.KEY, custom_ops, "
            "mem_reuse, threads and python"
        )
    if (keys.get("cpu_ops") or keys.get("float32")) and not can_move_nodes():
        raise ValueError("cpu_ops and float32 need the onnx package, and onnxruntime 1.25 or later")
    if "custom_ops" in keys:
        try:
            ort.SessionOptions().register_custom_ops_library(keys["custom_ops"])
        except Exception as error:
            raise ValueError(f"its custom_ops library does not load: {error}") from error
    if places_nodes(**keys):
        # A provider is listed if it was compiled in. Only a session shows whether it works.
        provider_keys = {key: value for key, value in keys.items() if key.startswith(("provider", "plugin"))}
        log, raised = logged(lambda: open_session(TINY_MODEL, ONLY_ERRORS, **provider_keys))
        if raised:
            reasons = re.findall(r"\[[EW]:onnxruntime[^]]*\] (.*)", log)
            raise ValueError("\n".join([str(raised).strip(), *reasons]))
    return f"onnxruntime {ort.__version__}"


def can_move_nodes() -> bool:
    import importlib.util

    release = tuple(map(int, ort.__version__.split(".")[:2]))
    return release >= (1, 25) and importlib.util.find_spec("onnx") is not None


def places_nodes(provider: str = "CPU", plugin: str = "", **_: str) -> bool:
    return short_name(provider).upper() != "CPU" or bool(plugin)


def placement(model: Loaded, path: str, **keys: str) -> dict[str, int]:
    """How many nodes each provider has taken."""
    import re

    counts = {name: 0 for name, _ in provider_chain(**keys)}
    # That call is new in release 1.24, and misses nodes of WebGPU's.
    if hasattr(model.session, "get_provider_graph_assignment_info") and "WebGpuExecutionProvider" not in counts:
        parts = [(part.ep_name, len(part.get_nodes())) for part in model.session.get_provider_graph_assignment_info()]
    else:  # The verbose log counts a compiled part as one node.
        log, _ = logged(lambda: open_session(path, 0, **keys))
        parts = [(name, int(n)) for name, n in re.findall(r"placed on \[([\w.]+)\]\. Number of nodes: (\d+)", log)]
    for name, count in parts:
        counts[name] = counts.get(name, 0) + count
    return {short_name(name): count for name, count in counts.items()}


def fields(message: bytes, wanted: int) -> list[bytes]:
    """The texts or messages in one field of a protobuf message. A release's own environment has no onnx."""
    found, place = [], 0

    def varint() -> int:
        nonlocal place
        number = shift = 0
        while shift == 0 or message[place - 1] > 127:
            number |= (message[place] & 127) << shift
            place, shift = place + 1, shift + 7
        return number

    while place < len(message):
        field, form = divmod(varint(), 8)
        size = {1: 8, 5: 4}.get(form) or varint() * (form == 2)
        found += [message[place : place + size]] if field == wanted else []
        place += size
    return found


def kernels(path: str, opt: str = "all", **keys: str) -> dict[str, str]:
    """The kernel that gives each value of the optimised model. Values inside a fusion are missing."""
    import re
    import tempfile

    graph, node, operand, output, op_type = 7, 1, 1, 2, 4  # The numbers of those fields.
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.optimized_model_filepath = os.path.join(folder, "model.onnx")
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
        if "config.session.qdqisint8allowed" not in keys:  # Turning int8 into uint8 would rename each value.
            options.add_session_config_entry("session.qdqisint8allowed", "1")
        # The last level changes layouts, and with them the name of every value.
        open_session(path, ONLY_ERRORS, options, opt="extended" if opt == "all" else opt, **keys)
        with open(options.optimized_model_filepath, "rb") as file:
            nodes = fields(fields(file.read(), graph)[0], node)
    found: dict[str, str] = {}
    for one in nodes:
        kernel, first = fields(one, op_type)[0].decode(), b"".join(fields(one, operand)[:1]).decode()
        if kernel == "Reshape" and "_reshape_arg" in first:
            kernel = found.get(first, kernel)  # The optimiser has put it around the node that does the work.
        for value in filter(None, fields(one, output)):  # A float16 value may be computed in float32.
            found.setdefault(re.sub(r"^Inserted\w*?Cast_", "", value.decode()), kernel)
    return found


def distribution() -> Any:
    """pip's record of this onnxruntime, which may be onnxruntime-gpu or the like. None if built here."""
    from pathlib import Path

    return next(Path(ort.__file__).parents[1].glob(f"onnxruntime*-{ort.__version__}*.dist-info"), None)


def package() -> str:
    return distribution().name.split("-")[0].replace("_", "-") if distribution() else "onnxruntime"


def is_on(options: dict[str, str], name: str, default: str = "0") -> bool:
    return options.get(name, default).lower() in ("1", "true")


def asked_precision(provider: str, options: dict[str, str]) -> str | None:
    """None where only a measurement can tell."""
    name = short_name(provider)
    if name == "CUDA":
        return "tf32" if is_on(options, "use_tf32", "1") else "f32"
    if name == "Tensorrt":
        narrow = {"f16": "trt_fp16_enable", "bf16": "trt_bf16_enable"}
        return "+".join(kind for kind, switch in narrow.items() if is_on(options, switch)) or "tf32"
    if name == "OpenVINO":
        return {"FP32": "f32", "FP16": "f16"}.get(options.get("precision", ""))
    return "f32" if name == "CPU" else None


def runtime_info(**keys: str) -> dict[str, Any]:
    chain = provider_chain(**keys)
    asked = [asked_precision(name, options) for name, options in chain]
    if is_on(keys, "config.mlas.enable_gemm_fastmath_arm64_bfloat16"):
        asked.append(None)
    reduced = dict.fromkeys(kind for kind in asked if kind and kind != "f32")
    return {
        "packages": [f"{package()}=={ort.__version__}"],
        "precision": None if None in asked else "+".join(reduced) or "f32",
        "uses_device": places_nodes(**keys),
    }


def cache_keys(**keys: str) -> list[str]:
    """Those that say where compiled engines are kept."""
    endings = (".trt_engine_cache_path", ".cache_dir", ".migraphx_model_cache_dir", ".ModelCacheDirectory")
    found = [key for key, value in keys.items() if value and key.endswith(endings)]
    # Without a path, TensorRT takes the working folder.
    switches = [key for key in keys if key.endswith(".trt_engine_cache_enable") and is_on(keys, key)]
    return found + [key.replace("cache_enable", "cache_path") for key in switches]


def tracker_fields(**keys: str) -> dict[str, str]:
    """What onnxruntime's bug template asks for, in its words."""
    import platform

    is_from_index = distribution() and not (distribution() / "direct_url.json").exists()
    provider = " + ".join(short_name(name) for name, _ in provider_chain(**keys))
    return {
        "Platform": platform.system(),
        "OS Version": "{system}",
        "ONNX Runtime Installation": "Released Package" if is_from_index else "Other / Unknown",
        "ONNX Runtime Version or Commit ID": ort.__version__,
        "ONNX Runtime API": "Python",
        "Architecture": {"x86_64": "X64", "aarch64": "ARM64"}.get(platform.machine(), "Other / Unknown"),
        "Execution Provider": "Default CPU" if provider == "CPU" else provider,
    }


def logged_transformers(**keys: str) -> list[str]:
    """The verbose log names each transformer as it runs, whatever the model."""
    import re

    log, _ = logged(lambda: open_session(TINY_MODEL, 0, **keys))
    return re.findall(r"GraphTransformer (\w+) modified", log)


def names_in_library() -> list[str]:
    """Nothing lists the rules inside a transformer, but their names are strings. One that is no rule does no harm."""
    import re
    from pathlib import Path

    library = Path(ort.capi.onnxruntime_pybind11_state.__file__).read_bytes()
    words = {word.decode() for word in re.findall(rb"\0([A-Z][A-Za-z]\w{4,60})(?=\0)", library)}
    return sorted(filter(re.compile("Fus|Elim|Rewrit|Transformer|Optimizer|Remov|Propagat|Fold|Shar").search, words))


def device_switches(provider: str, options: dict[str, str]) -> list[tuple[str, str, bool]]:
    """Each option with a safer value than it has, and whether that gives more precision."""
    name = short_name(provider)
    narrow = ["use_tf32", "trt_int8_enable", "trt_bf16_enable", "trt_fp16_enable"]
    others = ["enable_cuda_graph", "trt_cuda_graph_enable", "enableGraphCapture", "prefer_nhwc"]
    options = ({"use_tf32": "1"} if name == "CUDA" else {}) | options
    off = "False" if name == "Tensorrt" else "0"
    switches = [(key, off, key in narrow) for key in [*others, *narrow] if is_on(options, key)]
    choices = {
        "CUDA": [("cudnn_conv_algo_search", "HEURISTIC", False), ("cudnn_conv_algo_search", "DEFAULT", False)],
        "WebGpu": [("preferredLayout", "NCHW", False)],
        "OpenVINO": [("precision", "FP32", True)],
    }
    return switches + [choice for choice in choices.get(name, []) if options.get(choice[0]) != choice[1]]


def starts_with(keys: dict[str, str]) -> bool:
    """Options come and go between releases."""
    return logged(lambda: open_session(TINY_MODEL, ONLY_ERRORS, **keys))[1] is None


def provider_settings(**keys: str) -> list[dict[str, Any]]:
    """A workaround names no option of the user's, since it may be published."""
    chain = [(name, options) for name, options in provider_chain(**keys) if name != CPU]
    settings = []
    for name, options in chain:
        for option, value, is_more_precise in device_switches(name, options):
            change = {f"provider.{short_name(name)}.{option}": value}
            if starts_with(keys | change):
                code = f"ort.InferenceSession(path, providers=[({name!r}, {{{option!r}: {value!r}}}), ...])"
                settings.append({"keys": change, "workaround": code, "is_more_precise": is_more_precise})
    for first in range(1, len(chain) + 1):
        rest = [*(name for name, _ in chain[first:]), CPU]
        staying = tuple(f"provider.{short_name(name).lower()}." for name in rest)
        dropped = [
            key for key in keys if key.startswith("provider.") and not short_name(key).lower().startswith(staying)
        ]
        shorter = {"provider": "+".join(map(short_name, rest))} | dict.fromkeys(dropped, "")
        code = f"ort.InferenceSession(path, providers={rest})"
        settings.append({"keys": shorter, "workaround": code, "leaves_device": True})
    return settings


MOVING = """for node in model.graph.node:
    if CONDITION:
        node.metadata_props.add(key="layer_ann", value="cpu")
options.add_session_config_entry("session.layer_assignment_settings", "cpu(=cpu)")"""


def variations(opt: str = "all", threads: str = "0", **keys: str) -> dict[str, Any]:
    """What `blame` may change."""
    # A transformer that runs early tends only to prepare the ground for the guilty one.
    transformers = logged_transformers(opt=opt, **keys)[::-1]
    rules = [name for name in names_in_library() if name not in transformers]
    lower_levels = list(LEVELS)[list(LEVELS).index(opt) + 1 :]
    set_level = "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_"
    settings = [{"keys": {"opt": level}, "workaround": set_level + LEVELS[level]} for level in lower_levels]
    if threads != "1":
        settings.append({"keys": {"threads": "1"}, "workaround": "options.intra_op_num_threads = 1"})
    can_move = places_nodes(**keys) and can_move_nodes()
    return {
        # A rule-based transformer only holds rules, and switching it off does not switch those off.
        "optimizers": [name for name in dict.fromkeys(rules + transformers) if "RuleBased" not in name],
        "disabling": "ort.InferenceSession(path, disabled_optimizers={})",
        "settings": settings + provider_settings(**keys),
        "moving": MOVING.replace("CONDITION", "node.op_type in {}") if can_move else "",
        "keeping": MOVING.replace("CONDITION", "node.output[0] in {}") if can_move else "",
        "packages": [package()],
        "extras": ["cuda", "cudnn"] if package() == "onnxruntime-gpu" and places_nodes(**keys) else [],
        "version": ort.__version__,
    }
