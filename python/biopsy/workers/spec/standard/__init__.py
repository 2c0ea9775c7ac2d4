"""The operators of `ai.onnx`. Importing a module enters its operators in the table."""

from . import (  # noqa: F401
    attention,
    control,
    elementwise,
    images,
    indexing,
    layers,
    quantization,
    recurrent,
    reductions,
    resize,
    shapes,
    signals,
    text,
)
