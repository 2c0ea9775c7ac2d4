"""The operators of `com.microsoft`, and those that onnxruntime keeps in the default domain.

They follow onnxruntime's ContribOperators.md. Where that has no text, an operator means the nodes that it is fused
from. Importing a module enters its operators in the table.
"""

from . import attention, experts, layers, quantization, recurrent, tensors, weights  # noqa: F401
