"""Mends published models on real sentences, and prints a table. It downloads them from the Hugging Face hub.

Half of the sentences go to `mend`, which keeps a third of those back. The other half it never sees.
"""

import argparse
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from conversions.converters import Convert, Inputs, dynamic, four_bits
from conversions.gpt2 import Gpt2
from conversions.runtimes import first_outputs, sqnr_db, timed_json

SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()


class Published(NamedTuple):
    converted: Path
    original: Path
    samples: list[Inputs]
    sqnr_db: float


def minilm(_folder: Path) -> Published:
    """Each sentence is a sample, padded to 32 tokens."""
    converted, original, vocabulary = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
        for name in ("onnx/model_quantized.onnx", "onnx/model.onnx", "tokenizer.json")
    )
    tokenizer = Tokenizer.from_file(vocabulary)
    samples = []
    for sentence in SENTENCES:
        ids = np.zeros((1, 32), np.int64)
        tokens = [token for token in tokenizer.encode(sentence).ids if token != 0]
        ids[0, : len(tokens)] = tokens
        samples.append({"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)})
    return Published(Path(converted), Path(original), samples, 20)


def distilgpt2(convert: Convert, target: float) -> Callable[[Path], Published]:
    """The sentences run on, in twelve samples of 32 tokens."""

    def prepare(folder: Path) -> Published:
        weights, vocabulary = (
            hf_hub_download("distilbert/distilgpt2", name) for name in ("model.safetensors", "tokenizer.json")
        )
        model = Gpt2(load_file(weights)).build(length=32)
        onnx.save(model, folder / "original.onnx")
        onnx.save(convert(model), folder / "converted.onnx")
        tokens = Tokenizer.from_file(vocabulary).encode(" ".join(SENTENCES)).ids
        samples = [{"input_ids": ids} for ids in np.array(tokens[: 12 * 32], np.int64).reshape(12, 1, 32)]
        return Published(folder / "converted.onnx", folder / "original.onnx", samples, target)

    return prepare


MODELS = {"minilm": minilm, "distilgpt2_int8": distilgpt2(dynamic, 30), "distilgpt2_int4": distilgpt2(four_bits, 25)}


def write_samples(samples: list[Inputs], folder: Path) -> None:
    for number, sample in enumerate(samples):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(parents=True, exist_ok=True)
        for position, (name, array) in enumerate(sample.items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), data_set / f"input_{position}.pb")


def attempt(name: str, folder: Path, biopsy: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    converted, original, samples, target = MODELS[name](folder)
    given, unseen = samples[::2], samples[1::2]
    write_samples(given, folder / "samples")
    mended = folder / "mended.onnx"
    arguments = [converted, original, "--inputs", folder / "samples", "-o", mended, "--sqnr", target, "--force"]
    report, seconds = timed_json(biopsy, "mend", *arguments)
    if not report["reached"]:
        print(f"| `{name}` | {report['findings'][0]} |", flush=True)
        return False
    wanted = first_outputs(original, unseen)
    figures = report["held_out"]["figures"]
    changes = [
        (f"{report['bytes'][side] / 1e6:.1f}" for side in ("before", "after")),
        (f"{report['sqnr_db'][side]:.1f}" for side in ("before", "after")),
        (f"{report['held_out']['sqnr_db'][side]:.1f}" for side in ("before", "after")),
        (f"{sqnr_db(first_outputs(model, unseen), wanted):.1f}" for model in (converted, mended)),
        (f"{figures[side][0]['top1_agreement']:.2f}" for side in ("before", "after")),
    ]
    cells = [f"`{name}`", f"{target:g}", str(len(report["restored"])), *map(" to ".join, changes), f"{seconds:.0f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conversions.published", description=__doc__)
    parser.add_argument("biopsy", type=Path, help="the executable")
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"only these of {', '.join(MODELS)}")
    parser.add_argument("--folder", type=Path, default=Path("build/published"), help="gets each model's files")
    options = parser.parse_args()
    for name in options.names:
        if name not in MODELS:
            parser.error(f"there is no model {name}. There are: {' '.join(MODELS)}")

    logging.disable(logging.WARNING)  # The converters report every node.
    print("| Model | Target | Restored | MB | dB searched | dB held out | dB unseen | Top-1 held out | Seconds |")
    print("|---" * 9 + "|", flush=True)
    results = [attempt(name, options.folder / name, options.biopsy.absolute()) for name in options.names or MODELS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
