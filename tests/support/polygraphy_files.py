"""Arrays as Polygraphy saves them."""

import base64
import io

import numpy as np


def polygraphy_array(array):
    file = io.BytesIO()
    np.save(file, array)
    return {"array": base64.b64encode(file.getvalue()).decode(), "polygraphy_class": "ndarray"}
