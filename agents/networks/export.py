"""Rebuilding a network from Keras's own layers, so that it loads where neither our code nor the user's is."""

from typing import Any

import keras
import numpy as np
from keras import layers

from .convolutions import FrameConvolutions, PlacedConvolutions, PooledConvolutions
from .layers import Dueling, Expectation, NoisyDense

# Arguments that only matter in training, and may name the user's own classes.
_FOR_TRAINING = ("_initializer", "_regularizer", "_constraint")
_CONVOLUTIONS = (layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D)


class StockTwin:
    """`model` computes what the functional `original` does outside training, with copies of its weights.

    `foreign` lists the layers that had to stay as they were, because they are written in more than `keras.ops`.
    """

    def __init__(self, original: keras.Model) -> None:
        self.foreign: list[str] = []
        self.model = self._rebuilt(original)

    def _rebuilt(self, model: keras.Model) -> keras.Model:
        ends = (model.inputs[0], model.outputs[0]) if type(model) is keras.Sequential else (model.input, model.output)
        graph = keras.Model(*ends, name=model.name)
        return keras.models.clone_model(graph, clone_function=lambda layer: layer, call_function=self._call)

    def _call(self, layer: Any, *arguments: Any, **keywords: Any) -> Any:
        """What stands for one call of a layer, or of a function of `keras.ops`."""
        if not isinstance(layer, keras.Layer):
            arguments, keywords = keras.tree.map_structure(_as_constant, (arguments, keywords))
            return layer(*arguments, **keywords)
        if type(layer) in _TWINS:
            return _TWINS[type(layer)](layer, *arguments)
        if _is_graph(layer):
            return self._rebuilt(layer)(*arguments)
        try:
            if _is_stock(description := _without_training(keras.saving.serialize_keras_object(layer))):
                return _copy_of(layer, description["config"], arguments, keywords)
            inside, tensors = _graph_of_call(layer, arguments, keywords)
        except Exception:
            # The user's code may fail in any way on symbolic tensors. ONNX and TFLite can still trace it.
            self.foreign.append(f"{layer.name} ({type(layer).__name__})")
            return layer(*arguments, **keywords)
        return self._rebuilt(inside)(tensors)


def _is_graph(layer: keras.Layer) -> bool:
    """Whether this is a model that does nothing but call its layers."""
    return hasattr(layer, "inputs") and type(layer).call.__module__.startswith("keras.")


def _is_stock(description: Any) -> bool:
    if isinstance(description, list | tuple):
        return all(map(_is_stock, description))
    if not isinstance(description, dict):
        return True
    is_code = description.get("class_name") in ("Lambda", "function", "__lambda__")
    is_foreign = "module" in description and str(description["module"]).partition(".")[0] != "keras"
    return not (is_code or is_foreign) and all(map(_is_stock, description.values()))


def _without_training(description: Any) -> Any:
    if not isinstance(description, dict):
        return description
    return {key: _without_training(value) for key, value in description.items() if not key.endswith(_FOR_TRAINING)}


def _copy_of(layer: keras.Layer, config: dict[str, Any], arguments: Any, keywords: Any) -> Any:
    # A layer that is called in several places gets a copy for each, and names must differ.
    config["name"] = f"{layer.name}_copy_{keras.backend.get_uid('copy')}"
    if "unroll" in config:
        # LiteRT has no loops for batches of any size.
        config["unroll"] = True
    if type(layer) in _CONVOLUTIONS and config["data_format"] == "channels_first":
        # On a CPU, Keras leaves this layout to XLA, which ONNX cannot hold.
        twin = type(layer).from_config(config | {"data_format": "channels_last"})
        outputs = layers.Permute((3, 1, 2))(twin(layers.Permute((2, 3, 1))(*arguments)))
    else:
        twin = type(layer).from_config(config)
        outputs = twin(*arguments, **keywords)
    twin.set_weights(layer.get_weights())
    if isinstance(twin, layers.Normalization):
        twin.finalize_state()
    return outputs


def _graph_of_call(layer: keras.Layer, arguments: Any, keywords: Any) -> tuple[keras.Model, list[Any]]:
    """What the layer's `call` does, as a model, and the tensors among the arguments, which that model takes."""
    leaves = keras.tree.flatten((arguments, keywords))
    tensors = [leaf for leaf in leaves if isinstance(leaf, keras.KerasTensor)]
    inputs = {id(tensor): keras.Input(batch_shape=tensor.shape, dtype=tensor.dtype) for tensor in tensors}
    arguments, keywords = keras.tree.map_structure(lambda leaf: inputs.get(id(leaf), leaf), (arguments, keywords))
    inside = keras.Model(list(inputs.values()), layer.call(*arguments, **keywords))
    return inside, list({id(tensor): tensor for tensor in tensors}.values())


def _as_constant(value: Any) -> Any:
    return value.numpy() if isinstance(value, keras.Variable) else value


def _with_weights(layer: keras.Layer, inputs: Any, *weights: Any) -> Any:
    outputs = layer(inputs)
    layer.set_weights([np.asarray(weight) for weight in weights])
    return outputs


def _convolutions(layer: FrameConvolutions, frames: Any) -> Any:
    # This only makes floats of the pixels. Their scale is part of the first kernel.
    features = layers.Rescaling(1.0)(frames)
    if layer.standardize:
        mean = layer.mean.numpy()
        features = layers.Normalization((2, 3), mean=mean.tolist(), variance=np.ones_like(mean).tolist())(features)
    features = layers.Permute((2, 3, 1))(features)
    for convolution in layer.convolutions():
        size, *_, filters = convolution.kernel.shape
        twin = layers.Conv2D(filters, size, convolution.stride, activation="relu", data_format="channels_last")
        features = _with_weights(twin, features, convolution.kernel, convolution.bias)
    return features


def _pooled_convolutions(layer: PooledConvolutions, frames: Any) -> Any:
    return layers.GlobalMaxPooling2D("channels_last")(_convolutions(layer, frames))


def _placed_convolutions(layer: PlacedConvolutions, frames: Any) -> Any:
    features = _convolutions(layer, frames)
    _, rows, columns, filters = features.shape
    # Only positions can be cropped, so the filters are made to look like those.
    maps = layers.Reshape((rows * columns, filters, 1))(features)
    maps = layers.Cropping2D(((0, 0), (0, filters - layer.maps)), "channels_last")(maps)
    places = layers.Reshape((rows * columns * layer.maps,))(maps)
    return layers.Concatenate()([layers.GlobalMaxPooling2D("channels_last")(features), places])


def _noisy_dense(layer: NoisyDense, inputs: Any) -> Any:
    return _with_weights(layers.Dense(layer.units, layer.activation), inputs, layer.kernel, layer.bias)


def _dueling(layer: Dueling, streams: Any) -> Any:
    count, *atoms = streams.shape[1:]
    rows = layers.Reshape((count, atoms[0] if atoms else 1))(streams)
    value, advantages = layers.Cropping1D((0, count - 1))(rows), layers.Cropping1D((1, 0))(rows)
    if layer.kind != "naive":
        pooling = layers.GlobalAveragePooling1D if layer.kind == "avg" else layers.GlobalMaxPooling1D
        value = layers.Subtract()([value, pooling("channels_last", keepdims=True)(advantages)])
    return layers.Reshape((count - 1, *atoms))(layers.Add()([advantages, value]))


def _expectation(layer: Expectation, logits: Any) -> Any:
    support = layer.support(logits.shape[-1])[:, None]
    means = _with_weights(layers.Dense(1, use_bias=False), layers.Softmax()(logits), support)
    return layers.Reshape(logits.shape[1:-1])(means)


_TWINS: dict[type, Any] = {
    FrameConvolutions: _convolutions,
    PooledConvolutions: _pooled_convolutions,
    PlacedConvolutions: _placed_convolutions,
    NoisyDense: _noisy_dense,
    Dueling: _dueling,
    Expectation: _expectation,
}
