"""What the settings of `com.microsoft` share."""

import functools

import numpy as np

from sweep.settings import node, whole

HALF = np.float16

contrib = functools.partial(node, domain="com.microsoft")


def ids(*values):
    return np.array(values, np.int32)


def codes(*shape, dtype=np.uint8):
    return whole(*shape, low=0, high=256, dtype=dtype)


def recent(setting, when=True):
    return setting.wrong_in("onnxruntime", "it is not in 1.26 yet", when)
