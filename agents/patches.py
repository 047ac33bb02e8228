"""Fast forms of a stack of unpadded convolutions over frames. Each has the values and gradients of the ordinary one."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

# Types by their size in bytes.
_WORDS = {2: tf.int16, 4: tf.int32, 8: tf.int64}
# Row counts are rounded up to one of this many sizes, because oneDNN compiles a product for each shape.
_TABLE_SIZES = 64
# Above this share of distinct pixel blocks, computing every patch is quicker than finding the repeats.
_MOST_DISTINCT = {tf.float32: 0.2, tf.bfloat16: 0.11}


class Convolution(NamedTuple):
    """`kernel` is square, and laid out like a Conv2D's."""

    kernel: Any
    bias: Any
    stride: int
    activation: Callable[[Any], Any] = tf.nn.relu


def worth_skipping_repeats() -> bool:
    """On a GPU, arithmetic is too cheap to look for repeats."""
    return not tf.config.list_physical_devices("GPU")


def shape_after(height: int, width: int, geometry: Sequence[Sequence[int]]) -> tuple[int, int, int]:
    """Rows, columns and filters after convolutions that are each given as (filters, size, stride)."""
    for _, size, stride in geometry:
        height, width = (height - size) // stride + 1, (width - size) // stride + 1
    return height, width, geometry[-1][0]


def convolve(frames: Any, stack: Sequence[Convolution], skip_repeats: bool, mean: Any = None) -> Any:
    """[B, channels, height, width] frames, less a [height, width] `mean` -> [B, rows, columns, filters].

    The first stride must divide the first kernel and the frames. That convolution then runs over stride x stride
    pixel blocks. With `skip_repeats`, `frames` get no gradient, and in a batch that is plain enough a patch that occurs
    several times is computed once. One state is convolved by matrix products.
    """
    first, channels = stack[0], frames.shape[1]
    size, span = first.stride, first.kernel.shape[0] // first.stride
    # Not a transposition, for which oneDNN would generate code on every call.
    order = np.arange(span * size * span * size * channels).reshape(span, size, span, size, channels)
    kernel = _look_up(tf.reshape(first.kernel, (order.size, -1)), tf.constant(order.transpose(0, 2, 4, 1, 3)))
    first = first._replace(kernel=tf.reshape(kernel, (span, span, channels * size * size, -1)), stride=1)
    if mean is not None:
        mean = _as_blocks(tf.tile(mean[None, None], (1, channels, 1, 1)), size)
    blocks, stack = _as_blocks(frames, size, differentiable=not skip_repeats), [first, *stack[1:]]
    if frames.shape[0] == 1:
        # One state has too few repeats to pay for finding them.
        return _as_products(blocks, mean, stack)
    if not skip_repeats or first.kernel.dtype not in _MOST_DISTINCT:
        return _every_patch(blocks, mean, stack)
    # Variables are read here, so that the branches and their gradients deal in plain tensors.
    read = tf.convert_to_tensor
    stack = [each._replace(kernel=read(each.kernel), bias=read(each.bias)) for each in stack]
    chosen, ids = _distinct(_block_keys(blocks, mean))
    plain = tf.size(chosen) / tf.size(ids) <= _MOST_DISTINCT[first.kernel.dtype]
    geometry = [(each.kernel.shape[-1], each.kernel.shape[0], each.stride) for each in stack]
    nothing = tf.zeros((0, *shape_after(blocks.shape[1], blocks.shape[2], geometry)), first.kernel.dtype)
    # As one `cond`, the gradient would pair the branches' unlike tensors, and TensorFlow would log a type error.
    once = tf.cond(plain, lambda: _each_patch_once(blocks, mean, stack, chosen, ids), lambda: nothing)
    return tf.cond(plain, lambda: once, lambda: _every_patch(blocks, mean, stack))


def _as_blocks(frames: Any, size: int, differentiable: bool = True) -> Any:
    _, channels, height, width = frames.shape
    # A block's row moves in words instead of pixel by pixel, but no gradient passes the change of type.
    word = _WORDS.get(math.gcd(size * frames.dtype.size, max(_WORDS)))
    grid, order = (-1, channels, height // size, size, width // size), (0, 2, 4, 1, 3, 5)
    if word and word.size > frames.dtype.size and (frames.dtype.is_integer or not differentiable):
        pixels = word.size // frames.dtype.size
        words = tf.bitcast(tf.reshape(tf.stop_gradient(frames), (*grid, size // pixels, pixels)), word)
        moved = tf.bitcast(tf.transpose(words, order), frames.dtype)
    else:
        moved = tf.transpose(tf.reshape(frames, (*grid, size)), order)
    return tf.reshape(moved, (-1, height // size, width // size, channels * size * size))


def _every_patch(blocks: Any, mean: Any, stack: Sequence[Convolution]) -> Any:
    features = _centred(blocks, mean, stack)
    for kernel, bias, stride, activation in stack:
        features = activation(tf.nn.bias_add(tf.nn.conv2d(features, kernel, stride, "VALID"), bias))
    return features


def _as_products(blocks: Any, mean: Any, stack: Sequence[Convolution]) -> Any:
    """For one state. Its feature maps are tables with a row for each position."""
    table, sides = tf.reshape(_centred(blocks, mean, stack), (-1, blocks.shape[-1])), tuple(blocks.shape[1:3])
    for convolution in stack:
        covered = _covered(sides, convolution)
        table, sides = _on_patches(table, tf.constant(covered), convolution), covered.shape[:2]
    return tf.reshape(table, (1, *sides, table.shape[-1]))


def _centred(blocks: Any, mean: Any, stack: Sequence[Convolution]) -> Any:
    features = tf.cast(blocks, stack[0].kernel.dtype)
    return features if mean is None else features - mean


def _covered(sides: Sequence[int], convolution: Convolution) -> np.ndarray:
    """[rows, columns, size, size]: the numbers of the positions beneath each output."""
    positions = np.arange(math.prod(sides), dtype=np.int32).reshape(sides)
    windows = np.lib.stride_tricks.sliding_window_view(positions, tuple(convolution.kernel.shape[:2]))
    return windows[:: convolution.stride, :: convolution.stride]


def _on_patches(table: Any, patches: Any, convolution: Convolution) -> Any:
    """A row of outputs for each patch, which is given as the rows of `table` that it covers."""
    kernel = tf.reshape(convolution.kernel, (-1, convolution.kernel.shape[-1]))
    inputs = tf.reshape(_look_up(table, patches), (-1, kernel.shape[0]))
    return convolution.activation(tf.nn.bias_add(tf.matmul(inputs, kernel), convolution.bias))


def _block_keys(blocks: Any, mean: Any) -> Any:
    """Equal for blocks that are equal, and lie on equal parts of the mean."""
    _, height, width, depth = blocks.shape
    keys = _hashes(tf.reshape(blocks, (-1, depth)))
    if mean is None:
        return keys
    beneath = _hashes(tf.reshape(mean, (-1, depth)))
    return tf.reshape(tf.bitwise.bitwise_xor(tf.reshape(keys, (-1, height * width)), beneath), [-1])


def _each_patch_once(blocks: Any, mean: Any, stack: Sequence[Convolution], chosen: Any, ids: Any) -> Any:
    """Each feature map is held as a table of its distinct vectors, and `ids`, the table's row for each position."""
    _, height, width, depth = blocks.shape
    beneath = None if mean is None else tf.gather(tf.reshape(mean, (-1, depth)), chosen % (height * width))
    table = _centred(tf.gather(tf.reshape(blocks, (-1, depth)), chosen), beneath, stack)
    for convolution in stack:
        covered = _covered((height, width), convolution)
        patches = tf.gather(tf.reshape(ids, (-1, height * width)), covered.ravel(), axis=1)
        patches = tf.reshape(patches, (-1, covered[0, 0].size))
        chosen, ids = _distinct(_hashes(patches))
        table = _on_patches(table, tf.gather(patches, chosen), convolution)
        height, width = covered.shape[:2]
    return tf.reshape(_look_up(table, ids), (-1, height, width, table.shape[-1]))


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

    def gradient(upstream: Any) -> tuple[Any, None]:
        # A row may occur thousands of times, which is too many to add up in bfloat16.
        sums = tf.math.unsorted_segment_sum(tf.cast(upstream, tf.float32), ids, tf.shape(table)[0])
        return tf.cast(sums, table.dtype), None

    return tf.gather(table, ids), gradient
