"""The presets' Atari networks."""

import functools
from typing import Any

import keras
import numpy as np

from rlcallbacks.support import checks

from ..envs.atari import SCREEN_SIZES
from ..fastpath.rounding import has_bfloat16
from .convolutions import FrameConvolutions, PlacedConvolutions, PooledConvolutions


@keras.saving.register_keras_serializable("rlagents")
class Network(keras.Model):
    """A functional Keras model that can copy itself: `Network(inputs, outputs)`."""

    def copy(self, copy_parameters: bool = False) -> Network:
        """The same architecture, freshly initialised unless `copy_parameters` is set."""

        def fresh(layer: keras.Layer) -> keras.Layer:
            return type(layer).from_config(_without_seeds(layer.get_config()))

        clone = keras.models.clone_model(keras.Model(self.input, self.output), clone_function=fresh, recursive=True)
        twin = Network(clone.input, clone.output)
        if copy_parameters:
            twin.set_weights(self.get_weights())
        return twin


def _without_seeds(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {key: None if key == "seed" else _without_seeds(value) for key, value in config.items()}


def _nature(dtype: str) -> list[keras.Layer]:
    return [
        FrameConvolutions([(32, 8, 4), (64, 4, 2), (64, 3, 1)], dtype=dtype, name="convolutions"),
        keras.layers.Flatten(dtype=dtype, name="flatten"),
        keras.layers.Dense(512, activation="relu", dtype=dtype, name="hidden"),
    ]


def _small(dtype: str) -> list[keras.Layer]:
    convolutions = FrameConvolutions([(32, 6, 3), (32, 3, 2)], standardize=True, dtype=dtype, name="convolutions")
    return [convolutions, keras.layers.Flatten(dtype=dtype, name="flatten"), *_normalized_features(dtype)]


def _pooled(dtype: str) -> list[keras.Layer]:
    convolutions = PooledConvolutions([(16, 4, 2), (32, 4, 2), (64, 5, 1)], dtype=dtype, name="convolutions")
    return [convolutions, *_normalized_features(dtype)]


def _placed(dtype: str) -> list[keras.Layer]:
    convolutions = PlacedConvolutions([(24, 6, 3), (32, 3, 2), (64, 3, 1)], maps=16, dtype=dtype, name="convolutions")
    return [convolutions, *_normalized_features(dtype, 128)]


def _normalized_features(dtype: str, units: int = 256) -> list[keras.Layer]:
    return [
        keras.layers.Dense(units, dtype=dtype, name="hidden"),
        keras.layers.LayerNormalization(epsilon=1e-5, name="normalization"),
        keras.layers.ReLU(name="relu"),
    ]


_TORSOS = {"nature": _nature, "small": _small, "pooled": _pooled, "placed": _placed}
# Matches the paths of the weights that are put on top of a torso.
HEAD_WEIGHTS = "^(?!convolutions/|hidden/|normalization/)"


def atari_torso(
    name: str, window_length: int = 4, bfloat16: bool | None = None
) -> tuple[keras.KerasTensor, keras.KerasTensor]:
    """The uint8 input, and the features to put a head on. Weights are float32 whatever the arithmetic.

    "nature" is the network of Mnih et al. (2015). "small" does a seventh of its arithmetic, on 42x42 frames.
    "pooled" takes those too, and sees what is on the screen but not where. "placed" sees both, for half its arithmetic.
    """
    size = SCREEN_SIZES[checks.one_of("network", name, SCREEN_SIZES)]
    dtype = "mixed_bfloat16" if (has_bfloat16() if bfloat16 is None else bfloat16) else "float32"
    stack = _TORSOS[name](dtype)
    frames = keras.Input((window_length, size, size), dtype="uint8", name="frames")
    return frames, functools.reduce(lambda tensor, layer: layer(tensor), stack, frames)


def q_network(name: str, nb_actions: int, window_length: int = 4, bfloat16: bool | None = None) -> Network:
    frames, features = atari_torso(name, window_length, bfloat16)
    return Network(frames, keras.layers.Dense(nb_actions, kernel_initializer=near_zero(), name="q_values")(features))


def near_zero() -> keras.Initializer:
    """For a head: random Q-values would take many updates to unlearn."""
    return keras.initializers.VarianceScaling(0.01)


def wants_adapting(model: keras.Model) -> bool:
    return any(layer.wants_adapting() for layer in model.layers if isinstance(layer, FrameConvolutions))


def adapt(model: keras.Model, windows: np.ndarray) -> None:
    """Show a sample of states to the layers that standardize their input. Call it before the first update."""
    for layer in model.layers:
        if isinstance(layer, FrameConvolutions):
            layer.adapt(windows)
