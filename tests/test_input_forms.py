"""Inputs in the files that people have: of PyTorch, safetensors and ONNX, raw numbers, and folders of them."""

import io
import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import pt2_models, tflite_models
from support.cli import biopsy, biopsy_json
from support.onnx_models import op_types, parse, save
from support.polygraphy_files import polygraphy_array
from support.runtimes import load_values
from support.tensor_files import safetensors, torch_vector

X = np.float32([0.5, -1.25, 2, 3])
SUBTRACT = "(float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"
NEGATE = "(float[4] x) => (float[4] y) { y = Neg(x) }"


def saved(write: Callable[..., None], *arrays: Any, **named: Any) -> bytes:
    file = io.BytesIO()
    write(file, *arrays, **named)
    return file.getvalue()


# Each gives the content of a file that holds one array under a name, as far as its form has names.
FORMS: dict[str, Callable[[str, np.ndarray], bytes]] = {
    ".npz": lambda name, array: saved(np.savez, **{name: array}),
    ".npy": lambda _, array: saved(np.save, array),
    ".pb": lambda name, array: numpy_helper.from_array(array, name).SerializeToString(),
    ".safetensors": lambda name, array: safetensors(**{name: array}),
    ".pt": lambda _, array: torch_vector(array),
    ".bin": lambda _, array: array.tobytes(),
    ".RAW": lambda _, array: array.tobytes(),
    ".json": lambda name, array: json.dumps([{name: polygraphy_array(array)}]).encode(),
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def model(text: str) -> Path:
    return save(parse(f"g {text}"), Path("model.onnx"))


def write(path: str, content: bytes) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return path


def run(path: Path, inputs: Any, *flags: str) -> tuple[list[Any], list[str]]:
    """The output `y` of each sample, and the warnings."""
    report = biopsy_json("run", path, "--inputs", inputs, "-o", "out.npz", "--force", *flags)
    return [load_values(file)["y"].tolist() for file in report["files"]], report["warnings"]


def refusal(path: Path, inputs: Any, *flags: str) -> str:
    return biopsy("run", path, "--inputs", inputs, *flags, status=2).stderr


@pytest.mark.parametrize("name", ["input_0.pb", "inputs.safetensors", "inputs.pt", "x.bin", "image.RAW"])
def test_a_single_file(name: str) -> None:
    write(name, FORMS[Path(name).suffix]("x", X))
    assert run(model(NEGATE), name) == ([(-X).tolist()], [])


@pytest.mark.parametrize("form", [".npy", ".pb", ".safetensors", ".pt"])
def test_a_file_that_says_what_it_is_is_not_taken_for_raw_numbers(form: str) -> None:
    path = model("(uint8[n] x) => (uint8[n] y) { y = Identity(x) }")
    write("x.bin", FORMS[form]("x", np.float32([1, 2])))
    assert run(path, "x.bin")[0] == [[1, 2]]


@pytest.mark.parametrize("start", [b"PK\0\0", b"[{}]", b"\x80\x02}.", b'\2\0\0\0\0\0\0\0{"', b"\x93N"])
def test_raw_numbers_may_start_like_something_else(start: bytes) -> None:
    path = model("(uint8[16] x) => (uint8[16] y) { y = Identity(x) }")
    assert run(path, write("x.bin", start.ljust(16, b"\0")))[0] == [list(start.ljust(16, b"\0"))]


def test_test_data_serves_a_model_of_another_format() -> None:
    b = tflite_models.Builder()
    b.graph.outputs = [b.op("NEG", [b.input("x", [4])], [b.tensor("y", [4])])]
    assert run(b.save(Path("model.tflite")), write("input_0.pb", FORMS[".pb"]("x", X)))[0] == [(-X).tolist()]


def test_one_numbered_file_goes_to_the_input_at_its_position() -> None:
    write("input_1.pb", FORMS[".pb"]("", np.float32([1, 2])))
    results, (warning,) = run(model(SUBTRACT), "input_1.pb", "--range", "a=0,0")
    assert results == [[-1, -2]] and warning.endswith("generated: 'a'")


def test_a_lone_array_has_to_say_whose_it_is() -> None:
    assert "Name the file after its input (a, b)" in refusal(model(SUBTRACT), write("data.bin", bytes(8)))


def test_a_plain_pickle_is_named() -> None:
    assert "Python pickle" in refusal(model(NEGATE), write("x.pkl", pickle.dumps({"x": X})))


# Raw numbers


def test_the_size_of_a_raw_file_settles_a_free_dimension() -> None:
    results, (warning,) = run(model("(float[n,2] x) => (float[n,2] y) { y = Neg(x) }"), write("x.bin", X.tobytes()))
    assert results == [(-X).reshape(2, 2).tolist()] and "float32[2,2]" in warning


@pytest.mark.parametrize("flags", [("--dim", "rows=1"), ("--shape", "x=1x4")])
def test_two_free_dimensions_need_a_flag(flags: tuple[str, ...]) -> None:
    path = model("(float[rows,columns] x) => (float[rows,columns] y) { y = Neg(x) }")
    assert "--dim" in refusal(path, write("x.bin", X.tobytes()))
    assert run(path, "x.bin", *flags)[0] == [[(-X).tolist()]]


@pytest.mark.parametrize(("shape", "message"), [("3", "takes 12."), ("n,3", "takes a multiple of 12.")])
def test_a_raw_file_of_another_size_is_refused(shape: str, message: str) -> None:
    text = refusal(model(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}"), write("x.bin", X.tobytes()))
    assert "x.bin: it has 16 bytes" in text and message in text


def test_raw_files_settle_each_others_dimensions() -> None:
    path = model("(float[rows,columns] a, float[columns] b) => (float[rows,columns] y) { y = Sub(a, b) }")
    write("data/a.bin", np.float32([1, 2, 3, 4, 5, 6]).tobytes())
    write("data/b.bin", np.float32([1, 2, 3]).tobytes())
    assert run(path, "data")[0] == [[[0, 0, 0], [3, 3, 3]]]


# Types that NumPy lacks


@pytest.mark.parametrize("form", [".npy", ".npz", ".json"])
@pytest.mark.parametrize(("dtype", "name"), [("bfloat16", "bfloat16"), ("float8_e4m3fn", "float8e4m3fn")])
def test_the_model_says_what_untyped_bytes_are(form: str, dtype: str, name: str) -> None:
    file = write(f"x{form}", FORMS[form]("x", X.astype(getattr(ml_dtypes, dtype))))
    assert run(model(f"({name}[4] x) => (float[4] y) {{ y = Cast<to=1>(x) }}"), file) == ([X.tolist()], [])
    for other in ("float", "float16", "uint16", "uint8"):
        assert "says only that each" in refusal(model(f"({other}[4] x) => (float[4] y) {{ y = Cast<to=1>(x) }}"), file)


def test_untyped_bytes_are_no_expected_integers() -> None:
    path = model("(float[4] x) => (int32[4] y) { y = Cast<to=6>(x) }")
    np.save("y.npy", X.astype(ml_dtypes.bfloat16))
    assert "says only that each" in biopsy("compare", path, "--expected", "y.npy", status=2).stderr


def test_untyped_bytes_stay_so_when_they_are_renamed() -> None:
    np.savez("x.npz", x=X.astype(ml_dtypes.bfloat16))
    biopsy("scramble", model(NEGATE), "-o", "s.onnx", "--data", "x.npz")
    assert "says only that each" in refusal(Path("s.onnx"), "s.onnx.x.npz")


@pytest.mark.parametrize(
    "content", [safetensors(x=X.astype(ml_dtypes.bfloat16)), saved(np.save, X.astype(ml_dtypes.float8_e5m2))], ids=len
)
def test_a_narrow_type_that_the_file_names_is_converted(content: bytes) -> None:
    assert run(model(NEGATE), write("x", content))[0] == [(-X).tolist()]


def test_integers_are_taken_for_bits_only_with_a_warning() -> None:
    np.save("x.npy", X.astype(ml_dtypes.bfloat16).view(np.uint16))
    results, (warning,) = run(model("(bfloat16[4] x) => (float[4] y) { y = Cast<to=1>(x) }"), "x.npy")
    assert results == [X.tolist()] and "bits of bfloat16" in warning


# Files that PyTorch has written


@pytest.mark.parametrize(("layout", "protocol"), [("zip", 1), ("zip", 2), ("zip", 5), ("stream", 2), ("stream", 4)])
def test_every_view_and_type_of_torch_save(layout: str, protocol: int) -> None:
    numbers = dict(np.load(pt2_models.saved_tensors() / "numbers.npz"))
    inputs, outputs, nodes = [], [], []
    for name, array in numbers.items():
        dtype = name.removeprefix("of_") if name.startswith("of_") else "float32"
        element = helper.np_dtype_to_tensor_dtype(np.dtype(getattr(ml_dtypes, dtype, dtype)))
        inputs.append(helper.make_tensor_value_info(name, element, array.shape))
        outputs.append(helper.make_tensor_value_info(f"{name}_out", onnx.TensorProto.FLOAT, array.shape))
        nodes.append(helper.make_node("Cast", [name], [f"{name}_out"], to=onnx.TensorProto.FLOAT))
    casts = parse(f"g {NEGATE}")
    casts.graph.CopyFrom(helper.make_graph(nodes, "g", inputs, outputs))
    file = pt2_models.saved_tensors() / f"{layout}_{protocol}.pt"
    assert biopsy_json("run", save(casts, Path("model.onnx")), "--inputs", file, "-o", "out.npz")["warnings"] == []
    for name, result in load_values("out.npz").items():
        np.testing.assert_array_equal(result, numbers[name.removesuffix("_out")], name, strict=True)


def torch_file(name: str) -> Path:
    return pt2_models.saved_tensors() / f"{name}.pt"


@pytest.mark.parametrize("name", ["tuple", "list", "nested", "call", "ordered", "state", "cuda"])
def test_the_containers_of_torch_save(name: str) -> None:
    assert run(model(SUBTRACT), torch_file(name)) == ([[9, 18]], [])


def test_none_keeps_its_place_among_the_arguments() -> None:
    assert run(model(SUBTRACT), torch_file("hole")) == ([[9, 18]], [])
    three = model("(float[2] a, float[2] unused, float[2] b) => (float[2] y) { y = Sub(a, b) }")
    outputs, warnings = run(three, torch_file("hole"))
    assert outputs == [[9, 18]]
    assert "'unused'" in warnings[0]


def test_a_list_of_dicts_is_several_samples() -> None:
    assert run(model(SUBTRACT), torch_file("samples"))[0] == [[9, 18], [-9, -18]]


def test_a_list_of_tensors_can_be_one_sequence() -> None:
    path = model("(seq(float[2]) s) => (float[4] y) { y = ConcatFromSequence<axis=0>(s) }")
    assert run(path, torch_file("list"))[0] == [[10, 20, 1, 2]]


def test_a_python_number_is_a_scalar() -> None:
    assert run(model(SUBTRACT.replace("float[2] b", "float b")), torch_file("number"))[0] == [[70010, 70020]]


def test_a_conjugated_view() -> None:
    path = model("(complex64[2] x) => (complex64[2] y) { y = Identity(x) }")
    assert run(path, torch_file("conjugate"), "--runner", "onnx-reference")[0] == [[10 - 1j, 20 - 2j]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("module", "torch.nn.modules.module.Module"),
        ("array", "numpy"),
        ("sparse", "_rebuild_sparse_tensor"),
        ("checkpoint", "entry 'model': it holds an inner dict"),
        ("words", "entry 'b': it holds something that is neither"),
        ("protocol_0", "pickle_protocol"),
        ("bare", "nothing says which input"),
    ],
)
def test_anything_else_from_torch_save_is_explained(name: str, message: str) -> None:
    text = refusal(model(SUBTRACT), torch_file(name))
    assert f"{name}.pt: " in text and message in text


# Folders


def test_a_folder_holds_samples_of_every_kind() -> None:
    numbers = range(5, 5 + len(FORMS))  # Some have two digits.
    for number, (suffix, content_of) in zip(numbers, FORMS.items(), strict=True):
        write(f"data/{number}{suffix}", content_of("x", X + number))
    assert run(model(NEGATE), "data") == ([(-X - number).tolist() for number in numbers], [])


def test_the_only_failing_sample_is_of_another_kind() -> None:
    path = model("(float[4] x) => (float[4] y) { a = Sqrt(x) y = Neg(a) }")
    for name, x in ("0.npz", abs(X)), ("1.npz", abs(X)), ("2.npy", -abs(X)):
        write(f"inputs/{name}", FORMS[Path(name).suffix]("x", x))
    biopsy("repro", path, "-o", "out", "--inputs", "inputs")
    assert op_types(Path("out/model.onnx")) == ["Sqrt"]


@pytest.mark.parametrize("names", [("a.npy", "b.bin"), ("input_0.RAW", "input_1.pt"), ("a.safetensors", "other.pb")])
def test_a_folder_holds_a_file_for_each_input(names: tuple[str, str]) -> None:
    for folder, number in ("data/first", 10), ("data/second", 20):
        for file, name, array in zip(names, "ab", np.float32([[number, number], [1, 2]]), strict=True):
            write(f"{folder}/{file}", FORMS[Path(file).suffix](name, array))
    assert run(model(SUBTRACT), "data/first") == ([[9, 8]], [])
    assert run(model(SUBTRACT), "data") == ([[9, 8], [19, 18]], [])


def test_a_file_name_spells_a_slash_or_colon_as_an_underscore() -> None:
    path = model('(float[2] "in/a:0", float[2] "in/b:0") => (float[2] y) { y = Sub("in/a:0", "in/b:0") }')
    write("data/in_a_0.raw", np.float32([3, 3]).tobytes())
    write("data/in_b_0.raw", np.float32([1, 2]).tobytes())
    assert run(path, "data") == ([[2, 1]], [])


def test_samples_beside_a_data_set_and_a_named_file_are_read() -> None:
    for number, name in enumerate(["x.npy", "later.npy", "input_2.npz", "test_data_set_0/input_0.pb"]):
        write(f"data/{name}", FORMS[Path(name).suffix]("x", X + number))
    assert run(model(NEGATE), "data") == ([(-X - number).tolist() for number in range(4)], [])


def test_what_is_no_sample_is_named() -> None:
    write("data/0.npz", FORMS[".npz"]("x", X))
    strays = {"notes.txt": b"hello", "config.json": b'{"a": 1}', "labels.npy": saved(np.save, [1]), "old/1.npz": b""}
    for name, content in (strays | {".DS_Store": b"\0"}).items():
        write(f"data/{name}", content)
    results, warnings = run(model(NEGATE), "data")
    assert results == [(-X).tolist()] and len(warnings) == len(strays)
    assert all(f"'data/{Path(name).parts[0]}' was not read" in "".join(warnings) for name in strays)


def test_a_gap_in_a_data_set_hides_no_file() -> None:
    write("data/input_1.pb", FORMS[".pb"]("b", np.float32([1, 2])))
    assert run(model(SUBTRACT), "data", "--range", "a=0,0")[0] == [[-1, -2]]
    assert "input_3.pb" in refusal(model(SUBTRACT), Path(write("data/input_3.pb", FORMS[".pb"]("", X))).parent)


@pytest.mark.parametrize("suffix", [".npz", ".pt", ".bin"])
def test_a_damaged_sample_is_not_passed_over(suffix: str) -> None:
    write(f"data/0{suffix}", FORMS[suffix]("x", X))
    write(f"data/1{suffix}", FORMS[suffix]("x", X)[:-9])
    assert refusal(model(NEGATE), "data").startswith(f"biopsy: data/1{suffix}: ")


def test_a_folder_without_samples_says_what_is_wrong_with_its_files() -> None:
    write("data/x0.bin", bytes(3))
    assert "'data/x0.bin' was not read: it has 3 bytes" in refusal(model(NEGATE), "data")


# Expected outputs, and secrets


@pytest.mark.parametrize("suffix", [".pb", ".safetensors", ".pt", ".bin"])
def test_expected_outputs_take_the_same_forms(suffix: str) -> None:
    write(f"data/x{suffix}", FORMS[suffix]("x", X))
    for y, verdict in (-X, 0), (X, 1):
        write(f"data/y{suffix}", FORMS[suffix]("y", y))
        result = biopsy("compare", model(NEGATE), "--inputs", "data", "--expected", "data", status=verdict)
        assert "not read" not in result.stderr


def test_expected_integers_do_not_wrap_around() -> None:
    np.save("y.npy", np.full(4, 2**32))
    path = model("(float[4] x) => (int32[4] y) { y = Cast<to=6>(x) }")
    assert "int32 cannot hold" in biopsy("compare", path, "--expected", "y.npy", status=2).stderr


def test_an_expected_output_is_not_lost_to_its_file_name() -> None:
    path = model("(float[4] x) => (float[4] y, float[4] z) { y = Neg(x) z = Abs(x) }")
    write("data/y.npy", saved(np.save, X))
    write("data/Z.npy", saved(np.save, X))
    assert "'data/Z.npy' was not read" in biopsy("compare", path, "--expected", "data", status=2).stderr


@pytest.mark.parametrize("suffix", [".pb", ".safetensors", ".pt", ".bin"])
def test_real_inputs_are_secrets_in_every_form(suffix: str) -> None:
    """The runner that is sent along holds the input's very bytes, which the audit has to notice."""
    secret = bytes(np.random.default_rng(0).integers(65, 71, 256, np.uint8) + np.tile(np.uint8([0, 7, 14, 0]), 64))
    file = write(f"x{suffix}", FORMS[suffix]("x", np.frombuffer(secret, np.float32)))
    load = b"def load(path):\n    assert b'Neg' not in open(path, 'rb').read()\n    return lambda inputs: {}\n"
    write("runner.py", b"# " + secret + b"\n" + load)
    flags = ["--inputs", file, "--runner", "runner.py", "--include-runner"]
    result = biopsy("repro", model(NEGATE.replace("[4]", "[64]")), "-o", "out", *flags, status=None)
    assert "the audit found data of" in result.stdout and "'x' in runner.py" in result.stdout
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("given", "wanted"),
    [("input.npy", "output.npy"), ("0.npy", "y.npy"), ("a.bin", "a_golden.bin"), ("x.npy", "ref.npy")],
)
def test_an_output_beside_its_input_is_no_sample(tmp_path, given, wanted):
    model, folder = save(parse(f"g {NEGATE}"), tmp_path / "model.onnx"), tmp_path / "data"
    folder.mkdir()
    for name, array in (given, X), (wanted, -X):
        (folder / name).write_bytes(array.tobytes() if name.endswith(".bin") else saved(np.save, array))
    result = biopsy("run", model, "--inputs", folder, "-o", tmp_path / "out.npz")
    assert load_values(tmp_path / "out.npz")["y"].tolist() == (-X).tolist()
    assert wanted in result.stderr


def test_a_result_in_the_folder_is_neither_a_sample_nor_in_the_way(tmp_path):
    model, folder = save(parse(f"g {NEGATE}"), tmp_path / "model.onnx"), tmp_path / "data"
    (folder / "day").mkdir(parents=True)
    np.savez(folder / "day" / "inputs.npz", x=X)
    for _ in range(2):
        result = biopsy("run", model, "--inputs", folder, "-o", folder / "mid.npz", "--force")
    assert "mid.npz" in result.stderr
    before = (folder / "mid.npz").read_bytes()
    (folder / "day" / "inputs.npz").unlink()
    second = save(parse("g (float[4] y) => (float[4] z) { z = Abs(y) }"), tmp_path / "second.onnx")
    biopsy("run", second, "--inputs", folder, "-o", folder / "mid.npz", "--force", status=2)
    assert (folder / "mid.npz").read_bytes() == before


def test_arrays_that_were_appended_to_one_file_are_refused(tmp_path):
    (tmp_path / "x.npy").write_bytes(saved(np.save, X) * 2)
    model = save(parse(f"g {NEGATE}"), tmp_path / "model.onnx")
    assert "several arrays" in biopsy("run", model, "--inputs", tmp_path / "x.npy", status=2).stderr


def test_any_byte_but_zero_is_true_in_a_raw_file(tmp_path):
    (tmp_path / "x.raw").write_bytes(bytes([0, 255]))
    model = save(parse("g (bool[2] x) => (float[2] y) { y = Cast<to = 1>(x) }"), tmp_path / "model.onnx")
    biopsy("run", model, "--inputs", tmp_path / "x.raw", "-o", tmp_path / "out.npz")
    assert load_values(tmp_path / "out.npz")["y"].tolist() == [0, 1]
