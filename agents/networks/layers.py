"""The Keras layers behind Rainbow's heads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..fastpath.private import all_layers
from .supports import support

_register = keras.saving.register_keras_serializable("rlagents")


@_register
class Dueling(keras.layers.Layer):
    """A state's value, first along axis 1, plus each action's advantage (Wang et al., 2016)."""

    def __init__(self, kind: str = "avg", **keywords: Any) -> None:
        super().__init__(**keywords)
        self.kind = kind

    def call(self, streams: tf.Tensor) -> tf.Tensor:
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

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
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

    def _noise(self, like: tf.Tensor) -> tf.Tensor:
        normal = keras.random.normal(tf.shape(like), seed=self.seed_generator)
        return tf.cast(tf.sign(normal) * tf.sqrt(tf.abs(normal)), like.dtype)


@contextmanager
def noise_on(model: keras.Model, on: bool = True) -> Iterator[None]:
    """Graphs that are traced inside this block draw noise in the model's `NoisyDense` layers."""
    layers = [layer for layer in all_layers(model) if isinstance(layer, NoisyDense)]
    try:
        for layer in layers:
            layer.noisy = on
        yield
    finally:
        for layer in layers:
            layer.noisy = False


@_register
class Expectation(keras.layers.Layer):
    """The mean of distributions that are given as logits over values from `low` to `high`."""

    def __init__(self, low: float, high: float, logarithmic: bool = False, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.low, self.high, self.logarithmic = low, high, logarithmic

    def support(self, count: int) -> np.ndarray:
        return support(self.low, self.high, count, self.logarithmic)

    def call(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.softmax(logits) * self.support(logits.shape[-1]), axis=-1)
