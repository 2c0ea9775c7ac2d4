"""Small files of every kind that biopsy reads, for the fuzzers to start from."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from support import (
    canaries,
    corpus,
    glow_models,
    glow_zip,
    mindir_models,
    onnx_models,
    pt2_models,
    tensor_files,
    tflite_models,
)

LARGEST = 32768
FUNCTIONS = """g (float[n,2] x, bool c) => (float[n,2] y) {
    a = local.F<scale = 0.37>(x)
    y = If(c) <then_branch = t () => (float[n,2] p) { p = Relu(a) },
               else_branch = e () => (float[n,2] q) { q = Neg(x) }>
}
<domain: "local", opset_import: ["": 21]>
F <scale> (v) => (w) { k = Constant<value_float: float = @scale>()  w = Mul(v, k) }"""
ARRAYS = {
    "plain": np.arange(6, dtype=np.float32).reshape(2, 3),
    "swapped": np.arange(6, dtype=">i8").reshape(2, 3).T,
    "words": np.array(["a", "\u00e9t\u00e9"]),
    "bytes": np.array([b"ab", b""]),
    "scalar": np.array(1j),
}
TYPES = {"s": {"kind": "sequence", "length": 1}, "s/0": {"dtype": "int4"}, "m": {"kind": "map"}, "n": {"kind": "none"}}
SHADER = "/* a */ value_0 = $w[gid.x, 1]$ * $k.x$; // b\n$w[0] = value_0$; $w_h$; $s[1]$;"
JUDGEMENT = {
    "trial": 1,
    "verdict": 0,
    "signature": "s",
    "reference_ran": True,
    "reference_failure": None,
    "seconds": 0.1,
    "tolerance_used": 0,
    "suspects": [1],
    "wrong_values": [2],
    "signed_zeros": [],
    "remark": "",
    "failure": {"kind": 1, "phase": "run", "signal": 0, "exit_status": 0, "message": "m"},
}


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def as_lines(*documents):
    return "\n".join(map(json.dumps, documents)).encode()


def onnx_seeds():
    yield onnx_models.parse(FUNCTIONS, large=onnx_models.normal(600)).SerializeToString()
    yield canaries.build(canaries.Secrets()).SerializeToString()
    # One case per operator.
    cases = Path(onnx.__file__).parent.glob("backend/test/data/node/*/model.onnx")
    yield from {onnx.load(path).graph.node[-1].op_type: path.read_bytes() for path in sorted(cases)}.values()


def glow_seeds(scratch):
    yield glow_models.chain(scratch).read_bytes()
    for style in glow_zip.STYLES:
        yield glow_models.save_recommender(scratch, style).read_bytes()
    yield (scratch / "model.deferred.zip").read_bytes()


def pt2_seeds(scratch):
    """Without stack traces, which would not fit. The program comes last, since that entry is changed most often."""
    for path in sorted(pt2_models.exports().glob("*.pt2")):
        entries, program = pt2_models.entries(path), pt2_models.program(path)
        for node in pt2_models.all_nodes(program["graph_module"]["graph"]):
            node["metadata"] = {}
        del entries[pt2_models.PROGRAM]
        entries[pt2_models.PROGRAM] = json.dumps(program, separators=(",", ":"))
        yield pt2_models.save(entries, scratch / "seed.pt2").read_bytes()


def seeds_by_reader(scratch):
    tensors = [numpy_helper.from_array(ARRAYS[name], name) for name in ("plain", "words")]
    containers = [numpy_helper.from_list([ARRAYS["plain"]]), numpy_helper.from_dict({np.int64(1): np.float32(2)})]
    parts = {"s/0": np.uint8([1, 2, 3]), "m/0": np.int64([1]), "m/1": np.float32([2]), "__types__": json.dumps(TYPES)}
    models = list(onnx_seeds())
    names = [{"original": "a/b", "scrambled": "X__0"}]
    return {
        "protobuf": models[:2],
        "onnx": models,
        "tflite": [
            tflite_models.quantised_cnn(scratch / "cnn", layers=2).read_bytes(),
            tflite_models.loop_with_culprit(scratch / "loop").read_bytes(),
        ],
        "mindir": [path.read_bytes() for path in sorted(mindir_models.exports().glob("*.mindir"))],
        "glow": list(glow_seeds(scratch)),
        "pt2": list(pt2_seeds(scratch)),
        "test_data": [m.SerializeToString() for m in [*tensors, *containers, onnx.GraphProto(initializer=tensors)]],
        "npy": [saved(np.save, array) for array in [*ARRAYS.values(), np.zeros(2, "V2")]],
        "npz": [saved(np.savez, **parts), saved(np.savez_compressed, **ARRAYS)],
        "safetensors": [tensor_files.safetensors(x=ARRAYS["plain"], mask=np.array([True, False]))],
        "torch_save": [path.read_bytes() for path in sorted(pt2_models.saved_tensors().glob("*.pt"))],
        "raw": [ARRAYS["plain"].tobytes()],
        "input_json": [as_lines([{"x": {"array": base64.b64encode(saved(np.save, ARRAYS["plain"])).decode()}}])],
        "name_map": [as_lines({"version": 1, "names": names, "kept": [{"what": "w", "content": "12"}]})],
        "journal": [as_lines({"version": 2, "search": 1, "conditions": 1}, {"head_start": [1]}, JUDGEMENT)],
        "shader": [
            SHADER.encode(),
            as_lines({"source": SHADER, "parameters": ["k"], "objects": ["w"], "shared": ["s"]}),
        ],
    }


def write_seeds(folder):
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "scratch").mkdir(parents=True)
    seeds = seeds_by_reader(folder / "scratch")
    for model in corpus.models("onnx", "tflite", "mindir"):
        if model.path.stat().st_size <= LARGEST:
            seeds[model.path.suffix[1:]].append(model.path.read_bytes())
    for reader, files in seeds.items():
        (folder / reader).mkdir()
        for number, content in enumerate(files):
            (folder / reader / str(number)).write_bytes(content)
