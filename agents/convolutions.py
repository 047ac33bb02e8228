"""The convolutions of the presets' networks, in two forms that give the same values and gradients."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_WORDS = {2: tf.int16, 4: tf.int32, 8: tf.int64}
# Row counts are rounded up to one of this many sizes, because oneDNN compiles a product for each shape.
_TABLE_SIZES = 64


@keras.saving.register_keras_serializable("rlagents")
class FrameConvolutions(keras.layers.Layer):
    """ReLU convolutions over (window, height, width) uint8 frames. `stack` has (filters, size, stride) for each.

    The first one's size must be twice its stride. It runs as a 2x2 convolution over stride x stride pixel blocks.
    In float32 on a CPU, a patch that occurs several times in a batch is computed once; on Atari most do.
    Pixels are divided by 255, or with `standardize` centred on a mean frame and scaled, once `adapt` has been called.
    """

    def __init__(self, stack: Sequence[Sequence[int]], standardize: bool = False, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.stack, self.standardize = tuple(map(tuple, stack)), standardize
        _, size, self._block = self.stack[0]
        if size != 2 * self._block:
            raise ValueError(f"the first convolution's size must be twice its stride, got {self.stack[0]}")
        # Elsewhere arithmetic is so cheap that looking for repeats would cost about what it saves.
        self._skips_repeats = self.compute_dtype == "float32" and not tf.config.list_physical_devices("GPU")
        self.supports_jit = not self._skips_repeats

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, self._window, height, width = input_shape
        if height % self._block or width % self._block:
            raise ValueError(f"the frames' sides must be multiples of {self._block}, got {height}x{width}")
        self._grid = height // self._block, width // self._block
        self._parameters, channels = [], self._window
        for number, (filters, size, _) in enumerate(self.stack, 1):
            # Laid out like an ordinary Conv2D's, so the weights can be exchanged with those.
            kernel = self.add_weight((size, size, channels, filters), "glorot_uniform", name=f"kernel_{number}")
            self._parameters.append((kernel, self.add_weight((filters,), "zeros", name=f"bias_{number}")))
            channels = filters
        if self.standardize:
            self.mean = self.add_weight((height, width), "zeros", trainable=False, name="mean")
            self.scale = self.add_weight((), keras.initializers.Constant(1 / 255), trainable=False, name="scale")
            self.adapted = self.add_weight((), "zeros", trainable=False, name="adapted")

    def adapt(self, windows: np.ndarray) -> None:
        """Most of an Atari screen never changes; without it, what moves stands out. Only the first call counts."""
        if self.standardize and not self.adapted.numpy():
            frames = windows[:, -1].astype(np.float32)
            self.mean.assign(frames.mean(axis=0).round())
            self.scale.assign(1 / (2 * max(float((frames - frames.mean(axis=0)).std()), 2.0)))
            self.adapted.assign(1.0)

    def call(self, frames: Any) -> Any:
        blocks = self._as_blocks(frames)
        mean = self._as_blocks(tf.tile(self.mean[None, None], (1, self._window, 1, 1))) if self.standardize else None
        # Frames come as floats when their own gradient is wanted.
        form = _each_patch_once if self._skips_repeats and frames.dtype == tf.uint8 else _every_patch
        return form(blocks, mean, self._over_blocks())

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        height, width = input_shape[2:]
        for _, size, stride in self.stack:
            height, width = (height - size) // stride + 1, (width - size) // stride + 1
        return input_shape[0], height, width, self.stack[-1][0]

    def _over_blocks(self) -> list[tuple[Any, Any, int]]:
        """The kernel, bias and stride of each convolution, with the first rearranged and scaled for blocks."""
        ((first, bias), *rest), size = self._parameters, self._block
        first = tf.transpose(tf.reshape(first, (2, size, 2, size, self._window, -1)), (0, 2, 4, 1, 3, 5))
        first = tf.reshape(first, (2, 2, self._window * size * size, -1))
        first *= tf.cast(self.scale if self.standardize else 1 / 255, first.dtype)
        return [(first, bias, 1), *((*pair, stride) for pair, (*_, stride) in zip(rest, self.stack[1:], strict=True))]

    def _as_blocks(self, frames: Any) -> Any:
        size, (rows, columns) = self._block, self._grid
        pieces = tf.reshape(frames, (-1, self._window, rows, size, columns, size))
        if frames.dtype == tf.uint8 and size in _WORDS:
            # A block's row moves as one word instead of byte by byte.
            moved = tf.bitcast(tf.transpose(tf.bitcast(pieces, _WORDS[size]), (0, 2, 4, 1, 3)), tf.uint8)
        else:
            moved = tf.transpose(pieces, (0, 2, 4, 1, 3, 5))
        return tf.reshape(moved, (-1, rows, columns, self._window * size * size))


def _every_patch(blocks: Any, mean: Any, convolutions: list[tuple[Any, Any, int]]) -> Any:
    features = tf.cast(blocks, convolutions[0][0].dtype)
    if mean is not None:
        features -= mean
    for kernel, bias, stride in convolutions:
        features = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(features, kernel, stride, "VALID"), bias))
    return features


def _each_patch_once(blocks: Any, mean: Any, convolutions: list[tuple[Any, Any, int]]) -> Any:
    """Each feature map is held as a table of its distinct vectors, and `ids`, the table's row for each position."""
    _, height, width, depth = blocks.shape
    blocks = tf.reshape(blocks, (-1, depth))
    keys = _hashes(blocks)
    if mean is not None:
        mean = tf.reshape(mean, (-1, depth))
        keys = tf.reshape(tf.bitwise.bitwise_xor(tf.reshape(keys, (-1, height * width)), _hashes(mean)), [-1])
    chosen, ids = _distinct(keys)
    table = tf.cast(tf.gather(blocks, chosen), tf.float32)
    if mean is not None:
        table -= tf.gather(mean, chosen % (height * width))
    for kernel, bias, stride in convolutions:
        size, _, channels, filters = kernel.shape
        positions = np.arange(height * width, dtype=np.int32).reshape(height, width)
        covered = np.lib.stride_tricks.sliding_window_view(positions, (size, size))[::stride, ::stride]
        patches = tf.gather(tf.reshape(ids, (-1, height * width)), covered.ravel(), axis=1)
        patches = tf.reshape(patches, (-1, size * size))
        chosen, ids = _distinct(_hashes(patches))
        inputs = tf.reshape(_look_up(table, tf.gather(patches, chosen)), (-1, size * size * channels))
        table = tf.nn.relu(tf.nn.bias_add(tf.matmul(inputs, tf.reshape(kernel, (-1, filters))), bias))
        height, width = covered.shape[:2]
    return tf.reshape(_look_up(table, ids), (-1, height, width, filters))


def _hashes(rows: Any) -> Any:
    """With 64 bits, two different patches are mixed up less than once in a billion batches."""
    return tf.bitcast(tf.fingerprint(rows), tf.int64)


def _distinct(keys: Any) -> tuple[Any, Any]:
    """The index of one holder of each distinct key, padded with zeros; and each key's place among those."""
    found, ids = tf.unique(keys)
    step = tf.size(keys) // _TABLE_SIZES + 1
    count = (tf.size(found) + step - 1) // step * step
    return tf.maximum(tf.math.unsorted_segment_max(tf.range(tf.size(keys)), ids, count), 0), ids


@tf.custom_gradient
def _look_up(table: Any, ids: Any) -> Any:
    """`tf.gather`, whose own gradient is sparse."""
    return tf.gather(table, ids), lambda upstream: (
        tf.math.unsorted_segment_sum(upstream, ids, tf.shape(table)[0]),
        None,
    )
