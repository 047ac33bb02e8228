"""The convolutions of the presets' networks."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..fastpath.patches import Convolution, convolve, shape_after, worth_skipping_repeats

# What changes within a window is multiplied by this, and what stays is divided by it.
_MOTION_GAIN = 2


@keras.saving.register_keras_serializable("rlagents")
class FrameConvolutions(keras.layers.Layer):
    """ReLU convolutions over (window, height, width) uint8 frames. `stack` has (filters, size, stride) for each.

    Pixels are divided by 255, or with `standardize` centred on a mean frame and scaled, once `adapt` has been called.
    """

    def __init__(self, stack: Sequence[Sequence[int]], standardize: bool = False, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.stack, self.standardize = tuple(map(tuple, stack)), standardize
        self._skips_repeats = worth_skipping_repeats()
        self.supports_jit = not self._skips_repeats

    def build(self, input_shape: tuple[int, ...]) -> None:
        (_, channels, height, width), (_, size, stride) = input_shape, self.stack[0]
        if height % stride or width % stride or size % stride:
            raise ValueError(f"the first stride must divide its size and the {height}x{width} frames, got {self.stack}")
        self._parameters = []
        for number, (filters, size, _) in enumerate(self.stack, 1):
            kernel = self.add_weight(
                self._kernel_shape(size, channels, filters), "glorot_uniform", name=f"kernel_{number}"
            )
            self._parameters.append((kernel, self.add_weight((filters,), "zeros", name=f"bias_{number}")))
            channels = filters
        if self.standardize:
            self.mean = self.add_weight((height, width), "zeros", trainable=False, name="mean")
            self.scale = self.add_weight((), keras.initializers.Constant(1 / 255), trainable=False, name="scale")
            self.adapted = self.add_weight((), "zeros", trainable=False, name="adapted")

    def wants_adapting(self) -> bool:
        return self.standardize and not self.adapted.numpy()

    def adapt(self, windows: np.ndarray) -> None:
        """Most of an Atari screen never changes; without it, what moves stands out. Only the first call counts."""
        if self.wants_adapting():
            frames = windows[:, -1].astype(np.float32)
            self.mean.assign(frames.mean(axis=0).round())
            self.scale.assign(1 / (2 * max(float((frames - frames.mean(axis=0)).std()), 2.0)))
            self.adapted.assign(1.0)

    def call(self, frames: tf.Tensor) -> tf.Tensor:
        # Frames come as floats when their own gradient is wanted.
        skip_repeats = self._skips_repeats and frames.dtype == tf.uint8
        return convolve(frames, self.convolutions(), skip_repeats, self.mean if self.standardize else None)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], *shape_after(input_shape[2], input_shape[3], self.stack)

    def _kernel_shape(self, size: int, channels: int, filters: int) -> tuple[int, ...]:
        """An ordinary Conv2D's, so the weights can be exchanged with those."""
        return size, size, channels, filters

    def convolutions(self) -> list[Convolution]:
        """Ordinary convolutions that give the same features from the frames less their mean."""
        first, *rest = (
            Convolution(tf.reshape(kernel, (size, size, -1, filters)), bias, stride)
            for (kernel, bias), (filters, size, stride) in zip(self._parameters, self.stack, strict=True)
        )
        scale = tf.cast(self.scale if self.standardize else 1 / 255, self.compute_dtype)
        return [first._replace(kernel=first.kernel * scale), *rest]


@keras.saving.register_keras_serializable("rlagents")
class PooledConvolutions(FrameConvolutions):
    """Each filter's highest value anywhere in the frames, so that what is learned in one place holds in all."""

    def __init__(self, stack: Sequence[Sequence[int]], **keywords: Any) -> None:
        super().__init__(stack, standardize=True, **keywords)

    def convolutions(self) -> list[Convolution]:
        first, *rest = super().convolutions()
        window = first.kernel.shape[2]
        # Motion is stressed by mixing the window's frames. Mixing the kernel's channels does the same, at no cost.
        still = np.full((window, window), 1 / window)
        mixture = tf.constant((np.eye(window) - still) * _MOTION_GAIN + still / _MOTION_GAIN, first.kernel.dtype)
        return [first._replace(kernel=mixture @ first.kernel), *rest]

    def call(self, frames: tf.Tensor) -> tf.Tensor:
        # With blocks this small, finding the repeats takes longer than computing them.
        return self.summary_of(convolve(frames, self.convolutions(), skip_repeats=False, mean=self.mean))

    def summary_of(self, features: tf.Tensor) -> tf.Tensor:
        return tf.nn.max_pool2d(features, features.shape[1:3], 1, "VALID")[:, 0, 0]

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], self.stack[-1][0]

    def _kernel_shape(self, size: int, channels: int, filters: int) -> tuple[int, ...]:
        """A matrix, which is all that Keras's Muon optimizer orthogonalises."""
        return size * size * channels, filters


@keras.saving.register_keras_serializable("rlagents")
class PlacedConvolutions(PooledConvolutions):
    """The highest values, followed by the whole maps of the first `maps` filters, which say where things are."""

    def __init__(self, stack: Sequence[Sequence[int]], maps: int, **keywords: Any) -> None:
        super().__init__(stack, **keywords)
        self.maps = maps

    def summary_of(self, features: tf.Tensor) -> tf.Tensor:
        places = tf.reshape(features[..., : self.maps], (-1, features.shape[1] * features.shape[2] * self.maps))
        return tf.concat([super().summary_of(features), places], axis=1)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        rows, columns, filters = shape_after(input_shape[2], input_shape[3], self.stack)
        return input_shape[0], filters + rows * columns * self.maps
