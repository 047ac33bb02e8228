"""Standing in for a model's weights with others, in the form that is quickest to compute with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import keras
import tensorflow as tf

from .dense import is_large_dense, transposed


class Substitutes:
    """Variables that stand in for a model's weights. `refresh` must follow every change of them.

    If they change `seldom`, the kernels of dense layers are prepared once, and not in every call: rounded where mixed
    precision would round them, and otherwise transposed if they are large, which makes a product a third quicker.
    """

    def __init__(self, model: keras.Model, variables: Sequence[tf.Variable], seldom: bool) -> None:
        self._pairs = list(zip(model.weights, variables, strict=True))
        layers = model.layers if seldom else []
        ways: dict[int, Callable[..., tf.Tensor]] = {}
        ways |= {id(layer.kernel): _rounded for layer in layers if _rounds_its_kernel(layer)}
        ways |= {id(layer.kernel): transposed for layer in layers if is_large_dense(layer)}
        self._prepared = [
            (weight, variable, prepare, tf.Variable(prepare(variable), trainable=False))
            for weight, variable in self._pairs
            if (prepare := ways.get(id(weight)))
        ]

    def refresh(self) -> None:
        for _, variable, prepare, prepared in self._prepared:
            prepared.assign(prepare(variable))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Inside this block the model computes with the variables."""
        with keras.StatelessScope(self._pairs) as scope:
            for weight, _, prepare, prepared in self._prepared:
                # TensorFlow folds the transposition into the product. The scope's constructor would undo a rounding.
                kernel = tf.transpose(prepared) if prepare is transposed else tf.convert_to_tensor(prepared)
                scope.add_update((weight, kernel))
            yield


def _rounded(kernel: tf.Tensor) -> tf.Tensor:
    return tf.cast(kernel, tf.bfloat16)


def _rounds_its_kernel(layer: keras.Layer) -> bool:
    return type(layer) is keras.layers.Dense and layer.built and layer.dtype_policy.name == "mixed_bfloat16"
