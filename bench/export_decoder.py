"""Exports one decoding step of a published language model, with its key-value cache as inputs and outputs.

Usage: export_decoder.py REPOSITORY MODEL.onnx. It needs PyTorch and transformers.
"""

import sys

import torch
from transformers import AutoModelForCausalLM, DynamicCache


class Step(torch.nn.Module):
    def __init__(self, repository: str) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32, attn_implementation="eager")

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, position_ids: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache(config=self.model.config)
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(input_ids, attention_mask=attention_mask, position_ids=position_ids, past_key_values=cache)
        return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def main(repository: str, path: str) -> None:
    step, tokens, earlier = Step(repository).eval(), 3, 5
    config = step.model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    parts = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    past = [torch.randn(1, heads, earlier, config.hidden_size // config.num_attention_heads) for _ in parts]
    ids, mask = torch.ones(1, tokens, dtype=torch.int64), torch.ones(1, earlier + tokens, dtype=torch.int64)
    inputs = {
        "input_ids": {1: "sequence_length"},
        "attention_mask": {1: "past_sequence_length + sequence_length"},
        "position_ids": {1: "sequence_length"},
    } | {f"past_key_values.{part}": {2: "past_sequence_length"} for part in parts}
    outputs = {"logits": {1: "sequence_length"}} | {
        f"present.{part}": {2: "past_sequence_length + sequence_length"} for part in parts
    }
    torch.onnx.export(
        step,
        (ids, mask, torch.arange(earlier, earlier + tokens)[None], *past),
        path,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes=inputs | outputs,
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
