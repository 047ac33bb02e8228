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
    stack = [first, *stack[1:]]
    if frames.shape[0] == 1 or not skip_repeats or first.kernel.dtype not in _MOST_DISTINCT:
        blocks = _centred(_as_blocks(frames, size, differentiable=not skip_repeats), mean, first.kernel.dtype)
        # One state has too few repeats to pay for finding them.
        return (_as_products if frames.shape[0] == 1 else _every_patch)(blocks, stack)
    # Variables are read here, so that the branches and their gradients deal in plain tensors.
    read = tf.convert_to_tensor
    stack = [each._replace(kernel=read(each.kernel), bias=read(each.bias)) for each in stack]
    blocks = _distinct_blocks(frames, size, mean, first.kernel.dtype)
    plain = tf.shape(blocks.table)[0] / blocks.size() <= _MOST_DISTINCT[first.kernel.dtype]
    geometry = [(each.kernel.shape[-1], each.kernel.shape[0], each.stride) for each in stack]
    nothing = tf.zeros((0, *shape_after(*blocks.sides(), geometry)), first.kernel.dtype)
    # As one `cond`, the gradient would pair the branches' unlike tensors, and TensorFlow would log a type error.
    once = tf.cond(plain, lambda: _each_patch_once(blocks.fixed(), stack), lambda: nothing)
    return tf.cond(plain, lambda: once, lambda: _every_patch(blocks.fixed().whole(), stack))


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


def _every_patch(features: Any, stack: Sequence[Convolution]) -> Any:
    for kernel, bias, stride, activation in stack:
        features = activation(tf.nn.bias_add(tf.nn.conv2d(features, kernel, stride, "VALID"), bias))
    return features


def _as_products(blocks: Any, stack: Sequence[Convolution]) -> Any:
    """For one state. Its feature maps are tables with a row for each position."""
    table, sides = tf.reshape(blocks, (-1, blocks.shape[-1])), tuple(blocks.shape[1:3])
    for convolution in stack:
        covered = _covered(sides, convolution)
        table, sides = _on_patches(table, tf.constant(covered), convolution), covered.shape[:2]
    return tf.reshape(table, (1, *sides, table.shape[-1]))


def _centred(blocks: Any, mean: Any, dtype: tf.DType) -> Any:
    features = tf.cast(blocks, dtype)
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


class _Maps(NamedTuple):
    """Feature maps, with each distinct vector and each distinct line of vectors held once."""

    table: Any  # [vectors, depth]
    lines: Any  # [lines, width], of places in `table`
    images: Any  # [B, height], of places in `lines`

    def sides(self) -> tuple[int, int]:
        return self.images.shape[1], self.lines.shape[1]

    def size(self) -> Any:
        return tf.size(self.images) * self.lines.shape[1]

    def fixed(self) -> "_Maps":
        return self._replace(table=tf.stop_gradient(self.table))

    def whole(self) -> Any:
        return _look_up(self.table, tf.gather(self.lines, self.images))


def _distinct_blocks(frames: Any, size: int, mean: Any, dtype: tf.DType) -> _Maps:
    """Equal strips of pixels are found first, as they lie in memory. Only the distinct ones are cut into blocks."""
    _, channels, height, width = frames.shape
    rows, columns, depth = height // size, width // size, channels * size * size
    strips = tf.reshape(frames, (-1, size * width))
    places = tf.reshape(tf.range(tf.shape(strips)[0]), (-1, channels, rows))
    places = tf.reshape(tf.transpose(places, (0, 2, 1)), (-1, channels))
    keys = tf.reshape(_hashes(tf.gather(_hashes(strips), places)), (-1, rows))
    if mean is not None:
        # Equal pixels on unlike parts of the mean are unlike inputs.
        keys = tf.bitwise.bitwise_xor(keys, _hashes(mean[0]))
    chosen, images = _distinct(tf.reshape(keys, [-1]))
    strips = tf.reshape(tf.gather(strips, tf.gather(places, chosen)), (-1, channels, size, width))
    blocks = tf.reshape(_as_blocks(strips, size, differentiable=False), (-1, depth))
    keys = _hashes(blocks)
    if mean is not None:
        mean = tf.reshape(tf.gather(mean[0], chosen % rows), (-1, depth))
        keys = tf.bitwise.bitwise_xor(keys, _hashes(mean))
    chosen, lines = _distinct(keys)
    table = _centred(tf.gather(blocks, chosen), None if mean is None else tf.gather(mean, chosen), dtype)
    return _Maps(table, tf.reshape(lines, (-1, columns)), tf.reshape(images, (-1, rows)))


def _each_patch_once(maps: _Maps, stack: Sequence[Convolution]) -> Any:
    for convolution in stack:
        (height, width), size = maps.sides(), convolution.kernel.shape[0]
        # A band is the lines beneath one line of outputs.
        down, across = (
            _covered((height, size), convolution)[:, 0, :, 0] // size,
            _covered((size, width), convolution)[0],
        )
        bands = tf.reshape(tf.gather(maps.images, down, axis=1), (-1, size))
        chosen, images = _distinct(_hashes(bands))
        bands = tf.reshape(tf.gather(maps.lines, tf.gather(bands, chosen)), (-1, size * width))
        patches = tf.reshape(tf.gather(bands, across.ravel(), axis=1), (-1, size * size))
        chosen, lines = _distinct(_hashes(patches), tf.size(images) * len(across) // _TABLE_SIZES + 1)
        table = _on_patches(maps.table, tf.gather(patches, chosen), convolution)
        maps = _Maps(table, tf.reshape(lines, (-1, len(across))), tf.reshape(images, (-1, len(down))))
    return maps.whole()


def _hashes(rows: Any) -> Any:
    """With 64 bits, two different patches are mixed up less than once in a billion batches."""
    return tf.bitcast(tf.fingerprint(rows), tf.int64)


def _distinct(keys: Any, step: Any = None) -> tuple[Any, Any]:
    """The index of one holder of each distinct key, padded with zeros to a multiple of `step`; and each key's place among those."""
    found, ids = tf.unique(keys)
    count = tf.size(found) if step is None else (tf.size(found) + step - 1) // step * step
    return tf.maximum(tf.math.unsorted_segment_max(tf.range(tf.size(keys)), ids, count), 0), ids


@tf.custom_gradient
def _look_up(table: Any, ids: Any) -> Any:
    """`tf.gather`, whose own gradient is sparse."""

    def gradient(upstream: Any) -> tuple[Any, None]:
        # A row may occur thousands of times, which is too many to add up in bfloat16.
        sums = tf.math.unsorted_segment_sum(tf.cast(upstream, tf.float32), ids, tf.shape(table)[0])
        return tf.cast(sums, table.dtype), None

    return tf.gather(table, ids), gradient
