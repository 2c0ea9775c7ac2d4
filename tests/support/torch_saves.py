"""Files as PyTorch itself saves them. Runs in the interpreter that has it."""

import collections
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

DTYPES = """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64 float8_e4m3fn
    float8_e5m2"""


def views() -> dict[str, torch.Tensor]:
    whole = torch.arange(60.0).reshape(3, 4, 5)
    annotated = whole[2].clone()
    annotated.remark = "kept as an attribute"
    return {
        "plain": whole,
        "offset": whole[1],
        "strided": whole[1:, ::2, 3],
        "permuted": whole.permute(2, 0, 1),
        "expanded": whole[0, :, :1].expand(2, 4, 3),
        "windows": whole.flatten().unfold(0, 4, 3),
        "scalar": whole[1, 2, 3],
        "empty": whole[:0],
        "parameter": torch.nn.Parameter(whole[0] * 2),
        "gradient": whole.clone().requires_grad_() * 3,
        "annotated": annotated,
        "negated": torch.complex(whole, whole + 1).conj().imag,
    }


def typed() -> dict[str, torch.Tensor]:
    return {f"of_{name}": torch.arange(8).to(getattr(torch, name))[1::2] for name in DTYPES.split()}


def save_all(folder: str) -> None:
    def save(name: str, content: Any, **options: Any) -> None:
        torch.save(content, Path(folder, f"{name}.pt"), **options)

    tensors = views() | typed()
    numbers = {name: tensor.detach().float().resolve_neg().numpy() for name, tensor in tensors.items()}
    np.savez(Path(folder, "numbers.npz"), **numbers)
    for protocol in (1, 2, 4, 5):
        save(f"zip_{protocol}", tensors, pickle_protocol=protocol)
        save(f"stream_{protocol}", tensors, pickle_protocol=protocol, _use_new_zipfile_serialization=False)

    a, b = torch.tensor([10.0, 20.0]), torch.tensor([1.0, 2.0])
    layer = torch.nn.Module()
    layer.b, layer.a = torch.nn.Parameter(b), torch.nn.Parameter(a)
    save("bare", a)
    save("tuple", (a, b))
    save("list", [a, b])
    save("nested", (a, ((b,), None)))
    save("hole", (a, None, b))
    save("call", ((a,), {"b": b, "unused": None}))
    save("ordered", collections.OrderedDict(b=b, a=a))
    save("state", layer.state_dict())
    save("samples", [{"a": a, "b": b}, {"a": b, "b": a}])
    save("number", {"a": a, "b": -70000})
    save("conjugate", torch.complex(a, b).conj())

    save("module", layer)
    save("array", {"a": a.numpy()})
    save("sparse", a.to_sparse())
    save("checkpoint", {"model": layer.state_dict()})
    save("words", {"a": a, "b": "text"})
    save("protocol_0", a, pickle_protocol=0)

    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        save("cuda", (a, b))
