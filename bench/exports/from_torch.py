"""Exports published models with torch.onnx.export, which it downloads from the Hugging Face hub.

Usage: from_torch.py NAME FOLDER [FAULTY.onnx ...]

Without further files it writes original.pt2, converted.onnx and inputs.npz. With them it runs torch.onnx.verification
on each, and prints a line of JSON with the first value that is off. It runs in PyTorch's environment.
"""

import json
import logging
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
import torch
import transformers
from torch.onnx.verification import verify_onnx_program

SENTENCE = "A model that is right in one framework and wrong in the next has lost something on the way."
# Far above what the unharmed exports show.
LEAST_ERROR = 1e-3


class Network(torch.nn.Module):  # type: ignore[misc]
    """Returns the first output alone."""

    def __init__(self, model: Any, **settings: Any) -> None:
        super().__init__()
        self.model, self.settings = model.eval(), settings

    def forward(self, *inputs: Any) -> Any:
        names = ["pixel_values"] if inputs[0].dim() == 4 else ["input_ids", "attention_mask"]
        return self.model(**dict(zip(names, inputs, strict=False)), **self.settings)[0]


def tokens(name: str, padding: int) -> tuple[Any, Any]:
    ids = torch.tensor([transformers.AutoTokenizer.from_pretrained(name)(SENTENCE).input_ids + [0] * padding])
    return ids, (ids != 0).long()


def network(name: str) -> tuple[Network, tuple[Any, ...]]:
    torch.manual_seed(0)
    if name == "resnet":
        coarse = torch.randn(1, 3, 12, 12)
        image = torch.nn.functional.interpolate(coarse, size=96, mode="bicubic") + 0.1 * torch.randn(1, 3, 96, 96)
        return Network(transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")), (image,)
    if name == "distilgpt2":
        hub = "distilbert/distilgpt2"
        return Network(transformers.AutoModelForCausalLM.from_pretrained(hub), use_cache=False), tokens(hub, 0)[:1]
    hub = "sentence-transformers/all-MiniLM-L6-v2"
    model = Network(transformers.AutoModel.from_pretrained(hub))
    return model, tokens(hub, 3) if name == "minilm" else tokens(hub, 0)[:1]


def main(name: str, folder: Path, faulty: list[str]) -> None:
    logging.disable(logging.WARNING)
    module, inputs = network(name)
    program = torch.export.export(module, inputs)
    if not faulty:
        torch.export.save(program, folder / "original.pt2")
        arrays = zip(program.graph_signature.user_inputs, inputs, strict=True)
        np.savez(folder / "inputs.npz", **{port: tensor.numpy() for port, tensor in arrays})
    start = time.perf_counter()
    exported = torch.onnx.export(program, verbose=False)
    exporting = time.perf_counter() - start
    if not faulty:
        exported.save(folder / "converted.onnx", external_data=True)
    for path in faulty:
        exported.model = onnx_ir.load(path)
        onnx_ir.external_data.load_to_model(exported.model)
        start = time.perf_counter()
        with torch.no_grad():
            values = verify_onnx_program(exported, inputs, compare_intermediates=True)
        first = next((value.name for value in values if not value.max_abs_diff <= LEAST_ERROR), None)
        seconds = time.perf_counter() - start
        print(json.dumps({"value": first, "seconds": seconds, "whole_seconds": exporting + seconds}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
