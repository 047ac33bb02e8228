"""The Keras layers behind the presets' networks and Rainbow's heads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_register = keras.saving.register_keras_serializable("rlagents")
_WORDS = {2: tf.int16, 4: tf.int32, 8: tf.int64}


@_register
class FrameConvolution(keras.layers.Layer):
    """A ReLU convolution over (window, height, width) uint8 frames, with a kernel of twice its stride.

    It runs as a 2x2 convolution over stride x stride pixel blocks, which is the same function and much faster.
    Pixels are divided by 255, or with `standardize` centred on a mean frame and scaled, once `adapt` has been called.
    """

    def __init__(self, filters: int, stride: int, standardize: bool = False, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.filters, self.stride, self.standardize = filters, stride, standardize

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, self._window, height, width = input_shape
        if height % self.stride or width % self.stride:
            raise ValueError(f"the frames' sides must be multiples of {self.stride}, got {height}x{width}")
        self._rows, self._columns = height // self.stride, width // self.stride
        # Laid out like an ordinary Conv2D's, so the weights can be exchanged with one.
        shape = (2 * self.stride, 2 * self.stride, self._window, self.filters)
        self.kernel = self.add_weight(shape, "glorot_uniform", name="kernel")
        self.bias = self.add_weight((self.filters,), "zeros", name="bias")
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
        blocks = tf.cast(self._as_blocks(frames), self.compute_dtype)
        size = self.stride
        kernel = tf.transpose(tf.reshape(self.kernel, (2, size, 2, size, self._window, -1)), (0, 2, 4, 1, 3, 5))
        kernel = tf.reshape(kernel, (2, 2, -1, self.filters))
        if self.standardize:
            blocks -= self._as_blocks(tf.tile(self.mean[None, None], (1, self._window, 1, 1)))
        kernel *= tf.cast(self.scale if self.standardize else 1 / 255, kernel.dtype)
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(blocks, kernel, 1, "VALID"), self.bias))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], input_shape[2] // self.stride - 1, input_shape[3] // self.stride - 1, self.filters

    def _as_blocks(self, frames: Any) -> Any:
        size = self.stride
        pieces = tf.reshape(frames, (-1, self._window, self._rows, size, self._columns, size))
        if frames.dtype == tf.uint8 and size in _WORDS:
            # A block's row moves as one word instead of byte by byte.
            moved = tf.bitcast(tf.transpose(tf.bitcast(pieces, _WORDS[size]), (0, 2, 4, 1, 3)), tf.uint8)
        else:
            moved = tf.transpose(pieces, (0, 2, 4, 1, 3, 5))
        return tf.reshape(moved, (-1, self._rows, self._columns, self._window * size * size))


@_register
class Dueling(keras.layers.Layer):
    """A state's value, first along axis 1, plus each action's advantage (Wang et al., 2016)."""

    def __init__(self, kind: str = "avg", **keywords: Any) -> None:
        super().__init__(**keywords)
        self.kind = kind

    def call(self, streams: Any) -> Any:
        value, advantages = tf.split(streams, [1, streams.shape[1] - 1], axis=1)
        if self.kind == "naive":
            return value + advantages
        centre = tf.reduce_mean if self.kind == "avg" else tf.reduce_max
        return value + advantages - centre(advantages, axis=1, keepdims=True)


@_register
class NoisyDense(keras.layers.Layer):
    """A dense layer with learned, factorised Gaussian noise (Fortunato et al., 2018), drawn anew for each row.

    The noise is on only inside `noise_on`, so that watching and evaluating draw nothing.
    """

    def __init__(
        self, units: int, activation: Any = None, sigma: float = 0.5, seed: int | None = None, **keywords: Any
    ) -> None:
        super().__init__(**keywords)
        self.units, self.activation, self.sigma, self.seed = units, keras.activations.get(activation), sigma, seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.noisy = False

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape, bound = (input_shape[-1], self.units), input_shape[-1] ** -0.5
        spread = keras.initializers.Constant(self.sigma * bound)
        self.kernel = self.add_weight(shape, keras.initializers.RandomUniform(-bound, bound, self.seed), name="kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")
        self.kernel_sigma = self.add_weight(shape, spread, name="kernel_sigma")
        self.bias_sigma = self.add_weight(shape[1:], spread, name="bias_sigma")

    def call(self, inputs: Any) -> Any:
        outputs = keras.ops.matmul(inputs, self.kernel) + self.bias
        if self.noisy:
            spread = keras.ops.matmul(inputs * self._noise(inputs), self.kernel_sigma) + self.bias_sigma
            outputs += spread * self._noise(outputs)
        return self.activation(outputs)

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return super().get_config() | {
            "units": self.units,
            "activation": activation,
            "sigma": self.sigma,
            "seed": self.seed,
        }

    def _noise(self, like: Any) -> Any:
        normal = keras.random.normal(tf.shape(like), seed=self.seed_generator)
        return tf.cast(tf.sign(normal) * tf.sqrt(tf.abs(normal)), like.dtype)


@contextmanager
def noise_on(model: keras.Model, on: bool = True) -> Iterator[None]:
    """Graphs that are traced inside this block draw noise in the model's `NoisyDense` layers."""
    layers = [layer for layer in model.layers if isinstance(layer, NoisyDense)]
    try:
        for layer in layers:
            layer.noisy = on
        yield
    finally:
        for layer in layers:
            layer.noisy = False


@_register
class Expectation(keras.layers.Layer):
    """The mean of distributions that are given as logits over evenly spaced values."""

    def __init__(self, low: float, high: float, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.low, self.high = low, high

    def support(self, count: int) -> np.ndarray:
        return np.linspace(self.low, self.high, count, dtype=np.float32)

    def call(self, logits: Any) -> Any:
        return tf.reduce_sum(tf.nn.softmax(logits) * self.support(logits.shape[-1]), axis=-1)
