"""Weights that trail the network's: the target network, and the average that `test` plays with."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from ...fastpath.calling import call_model
from ...fastpath.compiled import Compiled
from ...fastpath.substitutes import Substitutes
from ...support.observations import Nest
from ..variables import assign, values_of


class TrailingWeights:
    """A second set of weights for the same model. Unlike a clone, that works however the model was built."""

    def __init__(self, model: keras.Model, seldom: bool = False) -> None:
        """`seldom` says that they are computed with many times between two changes."""
        self._model = model
        self.weights = [tf.Variable(weight.value, trainable=False) for weight in model.weights]
        self._substitutes = Substitutes(model, self.weights, seldom)
        self._predict = Compiled(lambda inputs: self.call(model, inputs), any_batch=True)
        self.synchronize = Compiled(lambda: self.follow(1.0))
        self.approach = Compiled(self.follow)

    def call(self, model: keras.Model, inputs: Nest) -> tf.Tensor:
        """Run the model, or one that shares its layers, with these weights."""
        with self._substitutes.in_place():
            return call_model(model, inputs)

    def follow(self, rate: float | tf.Tensor) -> None:
        """Move this share of the way to the model's weights."""
        for own, source in zip(self.weights, self._model.weights, strict=True):
            if own.dtype.is_floating and (tf.is_tensor(rate) or rate < 1):
                own.assign_add(tf.cast(rate, own.dtype) * (source.value - own))
            else:
                own.assign(source.value)
        self._substitutes.refresh()

    def predict_on_batch(self, inputs: Nest) -> np.ndarray:
        return self._predict(inputs)

    def get_weights(self) -> list[np.ndarray]:
        return values_of(self.weights)

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        assign(self.weights, weights)
        self._substitutes.refresh()
