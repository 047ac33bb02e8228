"""Fast forms of a dense layer's product on a CPU, where reading the kernel takes most of the time, and of a gather."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import keras
import tensorflow as tf

from .private import all_layers

# The weights from which a kernel no longer fits the processor's nearest caches.
_LARGE = 2**17
_FEW_ROWS = 64


def sparse_product(row: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Reads only the kernel's rows that meet no zero. After a ReLU, that is fewer than half."""
    entries = tf.raw_ops.DenseToCSRSparseMatrix(dense_input=row, indices=tf.where(row != 0))
    return tf.ensure_shape(tf.raw_ops.SparseMatrixMatMul(a=entries, b=kernel), (row.shape[0], kernel.shape[1]))


@tf.custom_gradient
def few_rows_product(rows: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`tf.matmul` with the large kernel always on the left, where oneDNN takes less time to rearrange it."""

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        columns = tf.matmul(kernel, upstream, transpose_b=True)
        # An optimizer that starts while the kernel is still being read must copy it.
        with tf.control_dependencies([columns]):
            return transposed(columns), tf.matmul(rows, upstream, transpose_a=True)

    return transposed(tf.matmul(kernel, transposed(rows), transpose_a=True)), gradient


def transposed(matrix: tf.Tensor) -> tf.Tensor:
    """As integers, because for floats oneDNN generates code on every call."""
    return tf.bitcast(tf.transpose(tf.bitcast(matrix, tf.int32)), tf.float32)


def is_large_dense(layer: keras.Layer) -> bool:
    """Whether the products here can stand in for this layer's, and are worth it."""
    return (
        type(layer) is keras.layers.Dense
        and layer.built
        and not layer.lora_enabled
        and layer.dtype_policy.name == "float32"
        and math.prod(layer.kernel.shape) >= _LARGE
        and not tf.config.list_physical_devices("GPU")
    )


@contextmanager
def fast_products(model: keras.Model, rows: int | None, training: bool) -> Iterator[None]:
    """Graphs that are traced inside this block use them in the model's large dense layers."""
    multiply = sparse_product if rows == 1 and not training else few_rows_product
    # Where the number of rows is open, acting has few and learning has many.
    few = rows <= _FEW_ROWS if rows else not training
    layers = [layer for layer in all_layers(model) if few and is_large_dense(layer) and "call" not in vars(layer)]
    for layer in layers:
        vars(layer)["call"] = partial(_call, layer, multiply)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["call"]


def _call(
    layer: keras.layers.Dense, multiply: Callable[..., tf.Tensor], inputs: tf.Tensor, training: bool | None = None
) -> tf.Tensor:
    if inputs.shape.rank != 2:
        return type(layer).call(layer, inputs)
    outputs = multiply(tf.cast(inputs, tf.float32), tf.convert_to_tensor(layer.kernel))
    return layer.activation(outputs + layer.bias if layer.use_bias else outputs)


def of_action(values: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Each row's value for its action: [B, A] or [B, A, K], and [B] -> [B] or [B, K].

    A product with a mask has a dense gradient, which is faster than the sparse one of `tf.gather`.
    """
    mask = tf.one_hot(actions, values.shape[1], dtype=values.dtype)
    return tf.reduce_sum(values * (mask if values.shape.rank == 2 else mask[..., None]), axis=1)
