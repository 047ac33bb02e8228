"""Hyperparameters as things that can be read, compared and set."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


class Setting(NamedTuple):
    """Where a hyperparameter lives, so that it can be compared with a checkpoint's and kept over it."""

    owner: Any
    attribute: str

    def current(self) -> Any:
        value = getattr(self.owner, self.attribute)
        return value.numpy() if hasattr(value, "numpy") else value

    def value(self) -> Any:
        """As a JSON value; objects count by their class."""
        return _describe(self.current())


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = float(str(value)) if value.dtype == np.float32 and not value.ndim else value.tolist()
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    return value if isinstance(value, bool | int | float | str | None) else type(value).__name__


def settings_of(owner: Any, names: Iterable[str], prefix: str = "") -> dict[str, Setting]:
    return {prefix + name: Setting(owner, name) for name in names if hasattr(owner, name)}
