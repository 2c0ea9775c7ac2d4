"""The operators of `ai.onnx.ml`. Importing a module enters its operators in the table."""

from . import features, forests, linear, svm  # noqa: F401
