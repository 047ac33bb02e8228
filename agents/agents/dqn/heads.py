"""Rebuilding the top of a user's Q-network for the dueling, distributional and noisy options."""

from collections.abc import Callable

import keras
import numpy as np

from ...networks.layers import Dueling, Expectation, NoisyDense
from ...networks.supports import log_places
from ...networks.torsos import Network

_NEAR_ZERO_PRIOR = 3.0


def with_head(
    model: keras.Model,
    nb_actions: int,
    dueling_type: str | None,
    atoms: tuple[int, float, float, bool] | None,
    noisy: bool,
    draw_seed: Callable[[], int],
) -> keras.Model:
    """As in keras-rl, the last layer is replaced. The result still gives one Q-value for each action.

    `atoms` is their number, lowest value, highest value and whether their scale is logarithmic. The last layer then
    takes the distributions' means.
    """
    if not (dueling_type or atoms or noisy):
        return model
    if not hasattr(model, "inputs"):
        raise ValueError("model must be Sequential or functional for the dueling, distributional and noisy options")
    last = model.layers[-1]
    if _is_pretrained(last):
        raise ValueError(
            f"The dueling, distributional and noisy options replace the last layer, so {last.name!r} cannot be frozen "
            "or use LoRA"
        )
    inputs, features = model.inputs if isinstance(model, keras.Sequential) else model.input, last.input
    inputs = inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs
    replaced: list[tuple[keras.Layer, keras.Layer]] = []
    if noisy:

        def with_noise(layer: keras.Layer) -> keras.Layer:
            if type(layer) is not keras.layers.Dense or _is_pretrained(layer):
                return layer
            twin = NoisyDense(
                layer.units,
                layer.get_config()["activation"],
                seed=draw_seed(),
                dtype=layer.dtype_policy.name,
                name=layer.name,
            )
            replaced.append((layer, twin))
            return twin

        if features is not inputs:
            torso = keras.models.clone_model(keras.Model(inputs, features), clone_function=with_noise)
            inputs, features = torso.input, torso.output
    streams = nb_actions + bool(dueling_type)
    units = streams * (atoms[0] if atoms else 1)
    if noisy:
        head = NoisyDense(units, seed=draw_seed(), dtype="float32", name="q_head")
    else:
        initializer = getattr(last, "kernel_initializer", keras.initializers.GlorotUniform())
        if "seed" in (config := initializer.get_config()):
            initializer = type(initializer).from_config(config | {"seed": draw_seed()})
        head = keras.layers.Dense(units, kernel_initializer=initializer, dtype="float32", name="q_head")
    outputs = head(features)
    replaced.append((last, head))
    if atoms and atoms[3]:
        # With even odds, the far atoms would turn the least noise into large values.
        head.bias.assign(np.tile(-_NEAR_ZERO_PRIOR * np.abs(log_places(*atoms[1:3], atoms[0])), streams))
    if atoms:
        outputs = keras.layers.Reshape((streams, atoms[0]), dtype="float32", name="q_atoms")(outputs)
    if dueling_type:
        outputs = Dueling(dueling_type, dtype="float32", name="q_dueling")(outputs)
    if atoms:
        outputs = Expectation(*atoms[1:], dtype="float32", name="q_expectation")(outputs)
    for old, new in replaced:
        _hand_on_penalties(old, new)
    return Network(inputs, outputs)


def _is_pretrained(layer: keras.Layer) -> bool:
    return any(not weight.trainable for weight in layer.weights if weight.name == "kernel")


def _hand_on_penalties(old: keras.Layer, new: keras.Layer) -> None:
    """A layer that takes another's place takes its regularizers and constraints too."""
    new.activity_regularizer = old.activity_regularizer
    by_name = {weight.name: weight for weight in old.weights}
    for weight in new.weights:
        if (source := by_name.get(weight.name)) is not None:
            weight.regularizer, weight.constraint = source.regularizer, source.constraint
