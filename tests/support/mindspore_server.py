"""Exports and runs models with the real MindSpore, in its own environment and without biopsy's driver.

Each line of standard input is a JSON list: a function below and its arguments. The answer is a line with the exit
status. Importing takes seconds, so it is done once. Whatever a user would have named holds "secret".
"""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from mindspore.train import mind_ir_pb2, serialization

random = np.random.default_rng(0)


def numbers(*shape):
    return random.normal(size=shape).astype(np.float32)


class SecretPlain(nn.Cell):
    def __init__(self):
        super().__init__()
        self.secret_matrix = ms.Parameter(ms.Tensor(np.random.default_rng(0).normal(size=(24, 24)).astype("f4")))

    def construct(self, secret_input):
        return ops.tanh(ops.elu(ops.MatMul()(secret_input, self.secret_matrix)) + secret_input)


class SecretShapes(nn.Cell):
    """Computes with sizes that are known only at run time."""

    def construct(self, secret_x):
        rows, columns = secret_x.shape
        return ops.pad(secret_x.reshape(columns * 2, rows // 2), (1, 1)), secret_x.astype(ms.int32)


class SecretCnn(nn.Cell):
    def __init__(self):
        super().__init__()
        self.secret_conv = nn.Conv2d(3, 8, 3, has_bias=True)
        self.secret_norm = nn.BatchNorm2d(8, gamma_init="uniform", beta_init="uniform")
        self.secret_pool = nn.MaxPool2d(2, 2)
        self.secret_head = nn.Dense(8 * 4 * 4, 10)
        self.secret_offset = ms.Tensor(numbers(1, 8, 8, 8))  # Becomes a Constant node.

    def construct(self, secret_image):
        secret_map = ops.relu(self.secret_norm(self.secret_conv(secret_image))) + self.secret_offset
        return ops.softmax(self.secret_head(ops.flatten(self.secret_pool(secret_map))))


class SecretTransformer(nn.Cell):
    def __init__(self):
        super().__init__()
        self.secret_words = nn.Embedding(50, 16)
        self.secret_qkv = nn.Dense(16, 48)
        self.secret_norm = nn.LayerNorm((16,))
        self.secret_out = nn.Dense(32, 16)

    def construct(self, secret_ids, secret_mask):
        x = self.secret_words(secret_ids)
        q, k, v = ops.split(self.secret_qkv(x), 16, -1)
        scores = ops.softmax(ops.bmm(q, k.transpose(0, 2, 1)) * 0.2371 + secret_mask)
        y = self.secret_norm(x + ops.bmm(scores, v))
        return self.secret_out(ops.gelu(ops.cat((x, y), -1)))[:, 1:3], y.astype(ms.float16).mean(1)


class SecretBranch(nn.Cell):
    def __init__(self):
        super().__init__()
        self.secret_left = nn.Dense(4, 4)
        self.secret_right = nn.Dense(4, 4)

    def construct(self, secret_x):
        y = ops.abs(secret_x)
        y = ops.tanh(self.secret_left(y)) if secret_x.sum() > 0 else ops.sigmoid(self.secret_right(y))
        return y * secret_x


class SecretLoop(nn.Cell):
    def __init__(self):
        super().__init__()
        self.secret_step = nn.Dense(4, 4)

    def construct(self, secret_x, secret_count):
        while secret_count < 3:
            secret_x = ops.tanh(self.secret_step(secret_x))
            secret_count = secret_count + 1
        return ops.exp(secret_x)


class SecretTally(nn.Cell):
    """Has a side effect inside a loop."""

    def __init__(self):
        super().__init__()
        self.secret_total = ms.Parameter(ms.Tensor(numbers(2, 4)))

    def construct(self, secret_x, secret_count):
        while secret_count < 3:
            ops.assign_add(self.secret_total, secret_x)
            secret_x = secret_x * self.secret_total
            secret_count = secret_count + 1
        return secret_x - self.secret_total


class SecretCounter(nn.Cell):
    def __init__(self):
        super().__init__()
        self.secret_total = ms.Parameter(ms.Tensor(numbers(2, 4)))

    def construct(self, secret_x):
        before = self.secret_total * secret_x
        ops.assign_add(self.secret_total, secret_x)
        ops.print_("secret message")
        return before - self.secret_total


def save_outputs(path, outputs):
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    np.savez(path, *(output.asnumpy() if isinstance(output, ms.Tensor) else output for output in outputs))


def export(folder, name, network, *inputs, declared=None):
    """The outputs are those of the Python network, not of the file."""
    tensors = [ms.Tensor(array) for array in inputs]
    network.set_train(False)
    ms.export(network, *(declared or tensors), file_name=str(folder / name), file_format="MINDIR")
    np.savez(folder / f"{name}.inputs.npz", *inputs)
    save_outputs(folder / f"{name}.outputs.npz", network(*tensors))


def export_all(folder):
    folder = Path(folder)
    ms.set_seed(0)
    export(folder, "plain", SecretPlain(), numbers(2, 24))
    export(folder, "cnn", SecretCnn(), numbers(1, 3, 8, 8))
    export(folder, "shapes", SecretShapes(), numbers(4, 3), declared=[ms.Tensor(shape=[None, None], dtype=ms.float32)])
    export(folder, "transformer", SecretTransformer(), random.integers(50, size=(2, 5), dtype="i4"), numbers(2, 5, 5))
    export(folder, "branch", SecretBranch(), numbers(2, 4))
    export(folder, "loop", SecretLoop(), numbers(2, 4), np.array(0, np.int32))
    export(folder, "counter", SecretCounter(), numbers(2, 4))
    export(folder, "tally", SecretTally(), numbers(2, 4), np.array(0, np.int32))
    serialization.TOTAL_SAVE = 1  # The KiB of weights above which a model is split.
    export(folder, "split", SecretCnn(), numbers(1, 3, 8, 8))
    (folder / "schema.pb").write_bytes(mind_ir_pb2.DESCRIPTOR.serialized_pb)


def export_twin(seed, folder):
    """One architecture with the data and the names of a seed."""
    data = runpy.run_path(str(Path(__file__).with_name("private_data.py")))["PrivateData"](int(seed))

    class Network(nn.Cell):
        def __init__(self):
            super().__init__()
            self.table = ms.Parameter(ms.Tensor(data.floats(2000, 4)), name=data.name())
            self.columns = ms.Tensor(data.ids(6, 3, 299))
            self.offsets = ms.Tensor(data.ids(3, 5, 99))
            self.word, self.start = data.id(20, 900), data.id(20, 130)
            self.threshold, self.slope = data.number(3, 9), data.number(0.1, 0.9)

        def construct(self, x, ids):
            y = ops.tanh(x) if x.sum() > self.threshold else ops.leaky_relu(x, self.slope)
            rows = ops.gather(self.table, ids + self.offsets, 0)
            return ops.gather(y, self.columns, 1), y[:, self.start : self.start + 7], rows, ops.equal(ids, self.word)

    Network.__name__ = Network.__qualname__ = data.name()
    export(Path(folder), "model", Network(), data.floats(2, 300), data.ids(3, 3, 50))


def run(model, inputs, outputs):
    ports = mind_ir_pb2.ModelProto.FromString(Path(model).read_bytes()).graph.input
    arrays = zip(ports, np.load(inputs).values(), strict=True)
    arguments = [ms.Tensor(array) if port.tensor else ms.mutable(array.item()) for port, array in arrays]
    save_outputs(outputs, nn.GraphCell(ms.load(model))(*arguments))


def serve():
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        if (child := os.fork()) == 0:
            os.dup2(2, 1)
            try:
                ms.set_device("CPU")
                ms.set_context(mode=ms.GRAPH_MODE)
                {"export_all": export_all, "export_twin": export_twin, "run": run}[function](*arguments)
            except Exception:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()
