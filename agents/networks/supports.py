"""The values that the atoms of a distributional head stand for."""

import math

import numpy as np

# A logarithmic scale is nearly linear within this distance of zero. An ordinary reward is 1.
LINEAR_RANGE = 0.3


def log_places(low: float, high: float, count: int) -> np.ndarray:
    """Evenly spaced. The value at a place is `LINEAR_RANGE * sinh(place)`."""
    return np.linspace(math.asinh(low / LINEAR_RANGE), math.asinh(high / LINEAR_RANGE), count, dtype=np.float32)


def support(low: float, high: float, count: int, logarithmic: bool = False) -> np.ndarray:
    if logarithmic:
        return LINEAR_RANGE * np.sinh(log_places(low, high, count))
    return np.linspace(low, high, count, dtype=np.float32)
