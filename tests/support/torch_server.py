"""Exports and runs programs for the tests, a line of JSON for each request. Shares no code with biopsy's driver."""

import json
import re
import sys
import traceback
from pathlib import Path

import numpy as np
import torch
import torch_networks
import torch_saves
import torch_twins
import torchgen
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.utils import _pytree as pytree


def export_all(folder):
    for name, program, inputs in torch_networks.exports():
        torch.export.save(program, f"{folder}/{name}.pt2", extra_files={"secret_notes.txt": "secret_remark"})
        np.savez(f"{folder}/{name}.npz", **inputs)


def as_declared(array, declared):
    if not torch.is_tensor(declared):
        return array.item()
    data = torch.from_numpy(array).view(declared.dtype)
    if not all(isinstance(stride, int) and stride > 0 for stride in declared.stride()):
        return data
    return torch.empty_strided(data.shape, declared.stride(), dtype=data.dtype).copy_(data)


def as_array(result):
    if not torch.is_tensor(result):
        return np.array(result)
    return (result.view(torch.uint16) if result.dtype == torch.bfloat16 else result).detach().numpy()


@torch.no_grad()
def run(path, inputs_path, outputs_path):
    """Through `module()`, which checks the signature and the sizes. Inputs go by name, and outputs by position."""
    program = torch.export.load(path)
    inputs = dict(np.load(inputs_path))
    flat = []
    for spec, node in zip(program.graph_signature.input_specs, program.graph.nodes, strict=False):
        if isinstance(spec.arg, ConstantArgument):
            flat.append(spec.arg.value)
        elif spec.kind == InputKind.USER_INPUT:
            flat.append(as_declared(inputs[spec.arg.name], node.meta["val"]))
    arguments, keywords = pytree.tree_unflatten(flat, program.call_spec.in_spec)
    results = pytree.tree_leaves(program.module()(*arguments, **keywords))
    np.savez(outputs_path, *(as_array(result) for result in results if not isinstance(result, str | type(None))))


def list_views(path):
    """The operators that say that their result is part of an argument."""
    table = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    names = re.findall(r"^- func: (\w+)[.(].*Tensor\([a-z](?: -> \*)?\).* -> ", table.read_text(), re.MULTILINE)
    Path(path).write_text(" ".join(sorted(set(names))))


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    functions = {
        "export_all": export_all,
        "export_twin": torch_twins.export_twin,
        "run": run,
        "list_views": list_views,
        "save_all": torch_saves.save_all,
    }
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            functions[function](*arguments)
            answer = ""
        except Exception:
            answer = traceback.format_exc()
        print(json.dumps(answer), file=answers, flush=True)
