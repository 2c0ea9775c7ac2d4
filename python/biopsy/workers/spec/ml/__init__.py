"""The operators of `ai.onnx.ml`. Importing a module enters its operators in the table."""
