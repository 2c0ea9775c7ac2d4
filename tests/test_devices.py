"""Engine caches, slow builds, exclusive devices and providers' options."""

import fcntl
import json
import os
import runpy
import sys

import pytest

from support.cli import biopsy, biopsy_json, run_script
from support.devices import IMITATION, RUNTIMES, assert_ships, imitation, repro, write_network
from support.onnx_models import parse, save
from support.runtimes import WORKERS

# The imitation, which does something else first.
WRAPPER = f"""
import os, runpy, time
fake = runpy.run_path({str(IMITATION)!r})
FORK_SAFE = True
{{hooks}}

def load(path, **keys):
    {{first}}
    return fake["load"](path, **keys)
"""


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path)


def wrapped(folder, first="pass", hooks=""):
    (folder / "runner.py").write_text(WRAPPER.format(first=first, hooks=hooks))
    return str(folder / "runner.py")


def test_no_cut_gets_the_engine_of_another(network, tmp_path):
    cache = tmp_path / "cache"
    assert repro(network, imitation(cache=cache), tmp_path / "healthy")["outcome"] == "does_not_fail"
    # Both folders have a model.onnx with the same names.
    for operator in "Relu", "Sigmoid":
        runner = imitation(cache=cache, wrong=operator)
        assert_ships(repro(network, runner, tmp_path / operator), tmp_path / operator, operator)
        assert run_script(tmp_path / operator, imitation(cache=cache, wrong="Nothing")).returncode == 0


def test_the_users_own_engine_cache_is_left_alone(network, tmp_path):
    biopsy("compare", *network, "--runner", f"openvino:config.CACHE_DIR={tmp_path / 'cache'},python={RUNTIMES}")
    assert not (tmp_path / "cache").exists()


def test_loading_and_running_are_timed_apart_unless_the_user_gives_a_timeout(network, tmp_path):
    runner = wrapped(tmp_path, 'time.sleep(2 * (b"Relu" in open(path, "rb").read()))')
    assert biopsy_json("run", *network, "--runner", runner, "--timeout", 1, status=1)["failure"]["phase"] == "load"
    biopsy("repro", *network, "--runner", imitation(wrong="Relu"), "-o", tmp_path / "out")
    # run.py's own limit, as if that were a minute and the build took two.
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    report["criterion"]["timeout"] = 1
    (tmp_path / "out" / "report.json").write_text(json.dumps(report))
    assert run_script(tmp_path / "out", runner + ":wrong=Relu").returncode == 1


@pytest.mark.slow
def test_a_build_of_over_a_minute_is_no_hang(tmp_path):
    model = save(parse("g (float[4] x) => (float[4] y) { e = Elu(x)  y = Neg(e) }"), tmp_path / "model.onnx")
    report = repro([model], wrapped(tmp_path, 'time.sleep(65 * (b"Elu" in open(path, "rb").read()))'), tmp_path / "out")
    assert report["outcome"] == "does_not_fail"
    assert any("Loading was slow" in line for line in report["details"])


def test_an_exclusive_device_flags_no_innocent_node(network, tmp_path):
    lock = tmp_path / "lock"
    result = biopsy_json("compare", *network, "--runner", imitation(lock=lock), "--locate", "--jobs", 4)
    assert not any(node["failure"] for node in result["nodes"])
    report = repro(network, imitation(lock=lock, wrong="Softmax"), tmp_path / "out", "--jobs", 4)
    assert_ships(report, tmp_path / "out", "Softmax")
    assert report["other_failures"] == []


def test_a_device_that_is_taken_is_not_the_models_fault(network, tmp_path):
    with open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        result = biopsy("repro", *network, "--runner", imitation(lock=lock.name), "-o", tmp_path / "out", status=2)
    assert "busy or unavailable" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_value_may_hold_commas(network, tmp_path):
    shapes = "a:1x3,b:2x4"
    runner = wrapped(tmp_path, f'assert keys.pop("shapes") == {shapes!r}') + f":shapes={shapes},wrong=Relu"
    assert_ships(repro(network, runner, tmp_path / "out"), tmp_path / "out", "Relu")
    assert run_script(tmp_path / "out", runner).returncode == 1
    assert shapes not in (tmp_path / "out" / "report.json").read_text()


def test_one_operator_is_moved_to_the_cpu_before_the_whole_model_is(network, tmp_path):
    told = {"moving": "on_cpu({})", "settings": [{"keys": {"wrong": ""}, "leaves_device": True}]}
    first = 'keys["wrong"] *= keys["wrong"] not in keys.pop("cpu_ops", "").split("+")'
    runner = wrapped(tmp_path, first, f"def variations(**keys): return {told}") + ":wrong=Softmax"
    cause = biopsy_json("blame", *network, "--runner", runner)["cause"]
    assert (cause["keys"], cause["workaround"]) == ("cpu_ops=Softmax", 'on_cpu(["Softmax"])')


@pytest.fixture
def nvidia_driver(monkeypatch):
    """onnxruntime's driver, as if every provider started."""
    driver = runpy.run_path(str(WORKERS / "onnxruntime_driver.py"))["provider_settings"].__globals__
    providers = [f"{name}ExecutionProvider" for name in ("Tensorrt", "CUDA", "WebGpu", "CPU")]
    monkeypatch.setattr(driver["ort"], "get_available_providers", lambda: providers)
    monkeypatch.setitem(driver, "starts_with", lambda keys: True)
    return driver


CHAIN = {"provider": "TensorRT+cuda", "provider.trt_fp16_enable": "1", "provider.cuda.enable_cuda_graph": "1"}


def test_blame_tries_a_devices_switches_and_keeps_the_next_providers_options(nvidia_driver):
    settings = nvidia_driver["provider_settings"](**CHAIN)
    chains = [dict(nvidia_driver["provider_chain"](**CHAIN | setting["keys"])) for setting in settings]
    tensorrt = [chain.get("TensorrtExecutionProvider") for chain in chains]
    cuda = [chain.get("CUDAExecutionProvider") for chain in chains]
    graph = {"enable_cuda_graph": "1"}
    assert tensorrt[0] == {"trt_fp16_enable": "False"}
    assert {"enable_cuda_graph": "0"} in cuda
    assert graph | {"use_tf32": "0"} in cuda
    assert graph | {"cudnn_conv_algo_search": "DEFAULT"} in cuda
    assert chains[-2:] == [{"CUDAExecutionProvider": graph, "CPUExecutionProvider": {}}, {"CPUExecutionProvider": {}}]


@pytest.mark.parametrize(
    ("keys", "precision"),
    [
        ({}, "f32"),
        ({"provider": "CUDA"}, "tf32"),
        ({"provider": "CUDA", "provider.use_tf32": "0"}, "f32"),
        (CHAIN, "f16+tf32"),
        ({"provider": "WebGpu"}, None),
    ],
)
def test_onnxruntime_states_the_precision_of_its_settings(nvidia_driver, keys, precision):
    assert nvidia_driver["runtime_info"](**keys)["precision"] == precision


def test_tensorrt_is_given_a_cache_even_where_it_would_take_the_working_folder(nvidia_driver):
    keys = {"provider.trt_engine_cache_enable": "True"}
    assert nvidia_driver["cache_keys"](**keys) == ["provider.trt_engine_cache_path"]


def test_the_worker_needs_no_waitid(network, tmp_path):
    """macOS has it only from Python 3.13 on."""
    (tmp_path / "sitecustomize.py").write_text("import os; del os.waitid")
    biopsy("run", *network, env=os.environ | {"PYTHONPATH": str(tmp_path)})


@pytest.mark.parametrize(
    "text",
    [
        "g (float[5] x) => (float[5] y) { y = Relu(x) }",
        "g (float[3,5] x) => (int64[3] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }",
        "g (float[3,5] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }",
    ],
)
def test_opencv_4_gives_outputs_their_declared_shapes_and_types(tmp_path, text):
    python = os.path.join(sys.prefix, "opencv-4", "bin", "python")
    report = repro(
        [save(parse(text, opset=13, ir=8), tmp_path / "m.onnx")], f"opencv:python={python}", tmp_path / "out"
    )
    assert report["outcome"] == "does_not_fail"
