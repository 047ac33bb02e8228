"""Names that NumPy has dropped since 2020."""

import numpy as np

_DROPPED = {
    "int": int,
    "float": float,
    "complex": complex,
    "object": object,
    "str": str,
    "bool8": np.bool_,
    "float_": np.float64,
    "Inf": np.inf,
    "infty": np.inf,
    "NINF": -np.inf,
    "NaN": np.nan,
    "product": np.prod,
}


def install() -> None:
    vars(np).update(_DROPPED)
