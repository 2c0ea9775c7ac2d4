"""On generated graphs with nested regions, any cut is well formed and computes what the original computed."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, save
from support.runtimes import all_values, assert_identical, load_values, run


def port(name, dtype=TensorProto.FLOAT, shape=(3,)):
    return helper.make_tensor_value_info(name, dtype, shape)


class Generator:
    """Bodies read any value around them, and siblings reuse names."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def body(self, visible, inputs, depth):
        prefix, nodes, weights, visible = f"d{depth}_", [], [], list(visible)
        for i in range(self.rng.randint(2, 4) if depth else 12):
            name, pick = f"{prefix}{i}", self.rng.choice
            kind = pick(["unary", "binary", "weight", "constant", *(["if", "loop"] if depth < 3 else [])])
            if kind == "unary":
                nodes.append(helper.make_node(pick(["Sin", "Tanh", "Neg"]), [pick(visible)], [name]))
            elif kind == "binary":
                nodes.append(helper.make_node(pick(["Add", "Max", "Sub"]), [pick(visible), pick(visible)], [name]))
            elif kind in ("weight", "constant"):
                tensor = numpy_helper.from_array(normal(3, seed=self.rng.randrange(999)), f"{name}_w")
                if kind == "weight":
                    weights.append(tensor)
                else:
                    nodes.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
                nodes.append(helper.make_node("Mul", [pick(visible), tensor.name], [name]))
                visible.append(tensor.name)
            elif kind == "if":
                branches = {key: self.body(visible, [], depth + 1) for key in ("then_branch", "else_branch")}
                nodes.append(helper.make_node("If", [pick(["yes", "no"])], [name], **branches))
            else:
                nodes.append(
                    helper.make_node("Loop", ["trips", "", pick(visible)], [name], body=self.loop(visible, depth + 1))
                )
            visible.append(name)
        return helper.make_graph(nodes, "g", inputs, [port(visible[-1])], weights)

    def loop(self, visible, depth):
        count, go, state, more = (f"d{depth}_{name}" for name in ("count", "go", "state", "more"))
        body = self.body(
            [*visible, state], [port(count, TensorProto.INT64, ()), port(go, TensorProto.BOOL, ()), port(state)], depth
        )
        body.node.append(helper.make_node("Identity", [go], [more]))
        body.output.insert(0, port(more, TensorProto.BOOL, ()))
        return body

    def model(self):
        graph = self.body(["x"], [port("x"), port("yes", TensorProto.BOOL, ()), port("no", TensorProto.BOOL, ())], 0)
        graph.initializer.append(numpy_helper.from_array(np.int64(2), "trips"))
        # Inference leaves the shape of a loop's result open.
        graph.value_info.extend(port(node.output[0]) for node in graph.node[:-1] if node.op_type == "Loop")
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


INPUTS = {"x": normal(3), "yes": np.array(True), "no": np.array(False)}


@pytest.mark.parametrize("seed", range(12))
def test_any_set_of_nodes_computes_what_the_original_did(tmp_path, seed):
    generator = Generator(seed)
    model = generator.model()
    path, part = save(model, tmp_path / "model.onnx"), tmp_path / "part.onnx"
    values = INPUTS | all_values(path, INPUTS)
    indices = [i for i, node in enumerate(model.graph.node) if node.op_type != "Constant"]
    for size in (1, 3, 7):
        biopsy(
            "extract", path, "-o", part, "--force", "--nodes", ",".join(map(str, generator.rng.sample(indices, size)))
        )
        onnx.checker.check_model(part, full_check=True)
        outputs = run(part, {port.name: values[port.name] for port in onnx.load(part).graph.input})
        assert outputs
        for name, value in outputs.items():
            assert_identical(value, values[name])


@pytest.mark.parametrize("seed", range(4))
def test_every_node_at_any_depth_is_a_valid_piece(tmp_path, seed):
    path, folder = save(Generator(seed).model(), tmp_path / "model.onnx"), tmp_path / "pieces"
    np.savez(tmp_path / "in.npz", **INPUTS)
    pieces = biopsy_json("explode", path, "-o", folder, "--record", "--inputs", tmp_path / "in.npz")["pieces"]
    assert len(pieces) == biopsy_json("inspect", path)["node_count"]
    for piece in pieces:
        onnx.checker.check_model(folder / piece["file"], full_check=True)
        outputs = run(folder / piece["file"], load_values(folder / piece["inputs"]))
        assert_identical(list(outputs.values()), list(load_values(folder / piece["outputs"]).values()))


@pytest.mark.parametrize("seed", range(6))
def test_renaming_changes_no_result(tmp_path, seed):
    path, out = save(Generator(seed).model(), tmp_path / "model.onnx"), tmp_path / "out.onnx"
    biopsy("scramble", path, "-o", out, "--weights", "keep", "--method", "pad")
    onnx.checker.check_model(out, full_check=True)
    renamed = dict(zip([port.name for port in onnx.load(out).graph.input], INPUTS.values(), strict=True))
    assert_identical(list(run(out, renamed).values()), list(run(path, INPUTS).values()))
