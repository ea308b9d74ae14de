"""The names that annotations give to arrays."""

from typing import Any

import numpy as np

Array = Any  # A NumPy array, a JAX array, a tensor or a ti.ndarray.
Shape = tuple[int, ...]
DType = np.dtype[Any]
