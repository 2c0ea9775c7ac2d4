"""Exports ResNet, BERT and GPT-2 as the transformers package defines them. This runs in PyTorch's environment.

Usage: torch_published.py NAME FOLDER [CHECKPOINT]

Without a checkpoint, the network has two layers or stages, and random weights.
"""

import sys

import numpy as np
import torch
import transformers

CONFIGS = {
    "resnet": lambda: transformers.ResNetConfig(depths=[1, 1], hidden_sizes=[64, 128]),
    "bert": lambda: transformers.BertConfig(num_hidden_layers=2, vocab_size=1000),
    "gpt2": lambda: transformers.GPT2Config(n_layer=2, vocab_size=1000),
}


def export(name, folder, checkpoint=None):
    torch.manual_seed(0)
    make = transformers.AutoModel
    model = (make.from_pretrained(checkpoint) if checkpoint else make.from_config(CONFIGS[name]())).eval()
    model.config.use_cache = model.config.return_dict = False
    if name == "resnet":
        inputs = {"pixel_values": torch.randn(1, 3, 64, 64)}
    else:
        inputs = {"input_ids": torch.randint(1000, (2, 8)), "attention_mask": torch.ones(2, 8, dtype=torch.int64)}
    torch.export.save(torch.export.export(model, (), inputs), f"{folder}/model.pt2")
    np.savez(f"{folder}/inputs.npz", **{port: tensor.numpy() for port, tensor in inputs.items()})


if __name__ == "__main__":
    export(*sys.argv[1:])
