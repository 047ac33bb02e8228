"""Losses as pure functions of tensors."""

import math

import numpy as np
import tensorflow as tf

from ...fastpath.dense import of_action
from ...networks.supports import LINEAR_RANGE

__all__ = ["categorical_projection", "huber", "kl_divergence", "of_action", "smoothed_histogram"]

# The standard deviation of a smoothed histogram, in bins.
_SMOOTHING = 0.75


def huber(errors: tf.Tensor, delta: float) -> tf.Tensor:
    """Half the square within `delta` of zero, and linear beyond (Huber, 1964). Elementwise."""
    if math.isinf(delta):
        return 0.5 * tf.square(errors)
    size = tf.abs(errors)
    return tf.where(size < delta, 0.5 * tf.square(errors), delta * (size - 0.5 * delta))


def categorical_projection(
    probabilities: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, support: np.ndarray
) -> tf.Tensor:
    """Shift and shrink distributions, and share each atom between its neighbours (Bellemare et al., 2017, eq. 7).

    probabilities: [B, K], returns and discounts: [B], support: [K], evenly spaced -> [B, K].
    """
    moved = tf.clip_by_value(returns[:, None] + discounts[:, None] * support, support[0], support[-1])
    shares = tf.nn.relu(1 - tf.abs(moved[:, :, None] - support) / (support[1] - support[0]))
    return tf.einsum("bj,bjk->bk", probabilities, shares)


def smoothed_histogram(values: tf.Tensor, places: np.ndarray) -> tf.Tensor:
    """A bell curve around each value, on a logarithmic scale (after HL-Gauss, Farebrother et al., 2024).

    values: [B], places: [K], from `log_places` -> [B, K]. Away from the ends, each row's mean is its value.
    """
    deviation = _SMOOTHING * float(places[1] - places[0])
    # Smoothing on this scale would raise the mean by this factor, and bootstrapping would compound that.
    growth = math.exp(deviation**2 / 2)
    centres = tf.clip_by_value(tf.asinh(values / (LINEAR_RANGE * growth)), places[0], places[-1])
    return tf.nn.softmax(-0.5 * tf.square((places - centres[:, None]) / deviation))


def kl_divergence(target: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """KL(target || softmax(logits)), Rainbow's loss and priority (Hessel et al., 2018). [B, K], [B, K] -> [B]."""
    return tf.reduce_sum(tf.math.xlogy(target, target) - target * tf.nn.log_softmax(logits), axis=-1)
