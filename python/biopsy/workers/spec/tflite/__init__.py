"""TFLite's builtin operators. Importing a module enters its operators in the table.

They are specified by the TensorFlow operators that they stand for, and by TFLite's quantisation scheme.
"""

from . import control, elementwise, indexing, layers, recurrent, resize, shapes  # noqa: F401
