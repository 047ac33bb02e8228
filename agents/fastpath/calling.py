"""Calling a user's model while tracing, with the usual Atari convolutions in their fast form."""

from typing import Any

import keras
import optree
import tensorflow as tf

from .dense import fast_products
from .patches import Convolution, convolve, worth_skipping_repeats
from .private import as_chain

_ACTIVATIONS = (keras.activations.linear, keras.activations.relu, keras.activations.elu, keras.activations.tanh)
_REARRANGING = (keras.layers.Permute, keras.layers.Reshape, keras.layers.Rescaling, keras.layers.Lambda)
# Patches are copied out, which takes (size / stride) squared times the memory of the input.
_MAX_OVERLAP = 3


def call_model(model: keras.Model, inputs: Any, training: bool = False) -> Any:
    """`model(inputs)`. A subclassed model declares no types, and is given floats."""
    with fast_products(model, optree.tree_leaves(inputs)[0].shape[0], training):
        return _call(model, inputs, training)


def _call(model: keras.Model, inputs: Any, training: bool) -> Any:
    inputs = list(inputs) if isinstance(inputs, tuple) else inputs
    if not hasattr(model, "inputs"):
        return model(optree.tree_map(lambda tensor: tf.cast(tensor, tf.float32), inputs), training=training)
    chain = as_chain(model) if tf.is_tensor(inputs) and inputs.shape[1:] == model.inputs[0].shape[1:] else []
    start = next((place for place, layer in enumerate(chain) if type(layer) not in _REARRANGING), 0)
    stack, length = _leading_convolutions(chain[start:])
    # Layers are called one by one below. A layer that occurs twice would forget the losses of its first call.
    if not stack or model.activity_regularizer is not None or len(set(map(id, chain))) < len(chain):
        return model(inputs, training=training)
    features = tf.cast(inputs, model.inputs[0].dtype)
    for layer in chain[:start]:
        features = layer(features, training=training)
    # After the usual `Permute`, TensorFlow cancels the two transpositions.
    features = convolve(tf.transpose(features, (0, 3, 1, 2)), stack, skip_repeats=True)
    for layer in chain[start + length :]:
        features = layer(features, training=training)
    return features


def _leading_convolutions(layers: list[keras.Layer]) -> tuple[list[Convolution], int]:
    """The convolutions with which `layers` begin, and how many layers they stand for."""
    stack: list[Convolution] = []
    for place, layer in enumerate(layers):
        if getattr(layer, "activation", None) not in _ACTIVATIONS or layer.activity_regularizer is not None:
            return stack, place
        if _is_plain(layer) and (stack or _fits_blocks(layer)):
            stack.append(Convolution(layer.kernel, layer.bias, layer.strides[0], layer.activation))
        elif type(layer) is keras.layers.Activation and stack and stack[-1].activation is keras.activations.linear:
            stack[-1] = stack[-1]._replace(activation=layer.activation)
        else:
            return stack, place
    return stack, len(layers)


def _is_ordinary(layer: keras.Layer) -> bool:
    return layer.use_bias and layer.dtype_policy.name == "float32" and layer.activity_regularizer is None


def _is_plain(layer: keras.Layer) -> bool:
    return (
        type(layer) is keras.layers.Conv2D
        and (layer.padding, layer.data_format, layer.dilation_rate, layer.groups)
        == ("valid", "channels_last", (1, 1), 1)
        and len({*layer.kernel_size}) == len({*layer.strides}) == 1
        and layer.kernel_size[0] <= _MAX_OVERLAP * layer.strides[0]
        and _is_ordinary(layer)
        and worth_skipping_repeats()
    )


def _fits_blocks(layer: keras.Layer) -> bool:
    sides, stride = (*layer.input.shape[1:3], layer.kernel_size[0]), layer.strides[0]
    return stride > 1 and all(side and side % stride == 0 for side in sides)
