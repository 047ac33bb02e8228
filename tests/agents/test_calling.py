import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from rlagents.agents.dqn.heads import with_head
from rlagents.agents.dqn.trailing import TrailingWeights
from rlagents.fastpath.calling import call_model
from rlagents.fastpath.compiled import Compiled


def sequential(*middle, first=None):
    torso = [keras.Input((4, 24, 32)), layers.Permute((2, 3, 1)), first or layers.Conv2D(6, 8, 4, activation="relu")]
    return keras.Sequential([*torso, *middle, layers.Flatten(), layers.Dense(8, "relu"), layers.Dense(3)])


def functional(skip):
    frames = keras.Input((4, 24, 32), dtype="uint8")
    first = layers.Conv2D(6, 8, 4, activation="tanh")(layers.Permute((2, 3, 1))(layers.Rescaling(0.01)(frames)))
    second = layers.Conv2D(6, 1)(first)
    return keras.Model(frames, layers.Dense(3)(layers.Flatten()(second + first if skip else second)))


@pytest.mark.parametrize(
    ("make_model", "ordinary_convolutions"),
    [
        (lambda: sequential(layers.Conv2D(5, 3), layers.Activation("relu"), layers.Conv2D(4, 2, 2)), 0),
        (lambda: with_head(sequential(), 3, "avg", None, False, lambda: 0), 0),
        (lambda: functional(skip=False), 0),
        (lambda: functional(skip=True), 2),
        (lambda: sequential(layers.Conv2D(5, 3, padding="same"), layers.Conv2D(5, 3)), 2),
        (lambda: sequential(layers.BatchNormalization(), layers.Conv2D(5, 3)), 1),
        (lambda: sequential(first=layers.Conv2D(6, 6, 3)), 1),
        (lambda: sequential(first=layers.Conv2D(6, 8, 4, activity_regularizer="l2")), 1),
    ],
)
@pytest.mark.parametrize("rows", [1, 3])
def test_a_users_model_keeps_its_values_and_gradients(make_model, ordinary_convolutions, rows):
    keras.utils.set_random_seed(0)
    model = make_model()
    frames = tf.constant((np.random.random((rows, 4, 24, 32)) < 0.003) * np.uint8(5) + np.uint8(1))

    def with_gradients(call):
        with tf.GradientTape() as tape:
            outputs = call(frames)
            loss = tf.reduce_sum(tf.square(outputs))
        return [outputs, *tape.gradient(loss, model.trainable_weights)]

    traced = tf.function(lambda frames: call_model(model, frames, training=True)).get_concrete_function(frames)
    assert [operation.type for operation in traced.graph.get_operations()].count("Conv2D") == ordinary_convolutions
    expected = with_gradients(lambda frames: model(frames, training=True))
    for ours, theirs in zip(with_gradients(traced), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * max(np.abs(theirs).max(), 1))


@pytest.mark.parametrize(("padding", "traced_rows"), [("valid", [1, None]), ("same", [1, 2, None])])
def test_one_row_has_the_values_that_it_has_in_a_batch(padding, traced_rows):
    model, seen = sequential(layers.Conv2D(5, 3, padding=padding)), []
    predict = Compiled(lambda frames: seen.append(frames.shape[0]) or call_model(model, frames), any_batch=True)
    frames = np.random.default_rng(0).random((3, 4, 24, 32))
    alone = np.concatenate([predict(row[None]) for row in frames])
    np.testing.assert_allclose(alone, predict(frames), atol=1e-5)
    np.testing.assert_allclose(alone, model(frames), atol=1e-5)
    assert seen == traced_rows


@pytest.mark.parametrize("rows", [1, 8, 100])
def test_large_dense_layers_keep_their_values_also_with_a_target_networks_weights(rows):
    inputs = keras.Input((400,))
    hidden = keras.layers.Dense(400, "relu", bias_initializer="ones")(inputs)
    model = keras.Model(inputs, keras.layers.Dense(400, use_bias=False)(hidden) + hidden)
    states = np.random.default_rng(0).normal(size=(rows, 400)).astype("f")
    target, before = TrailingWeights(model, seldom=True), model(states)
    model.set_weights([2 * weight for weight in model.get_weights()])
    np.testing.assert_allclose(call_model(model, tf.constant(states)), model(states), atol=1e-3)
    np.testing.assert_allclose(target.predict_on_batch(states), before, atol=1e-3)
    target.synchronize()
    np.testing.assert_allclose(target.predict_on_batch(states), model(states), atol=1e-3)
    assert not any("call" in vars(layer) for layer in model.layers)
