from unittest.mock import Mock

import keras
import numpy as np
import pytest
import tensorflow as tf

from rlagents.fastpath import patches
from rlagents.fastpath.repeats import look_up
from rlagents.networks import q_network
from rlagents.networks.convolutions import FrameConvolutions, PooledConvolutions


def make_frames(busy):
    """Noise, in which no patch repeats, or a few dots on a background that is half plain and half striped."""
    generator = np.random.default_rng(0)
    noise = generator.integers(256, size=(5, 4, 48, 60), dtype=np.uint8)
    background = np.zeros((48, 60), np.uint8)
    background[24::2] = 90
    return np.where(generator.random(noise.shape) < (1 if busy else 0.001), noise, background)


def ordinary(layer, frames):
    newest = frames[:, -1]
    centred = (frames - newest.mean(0).round()) / (2 * max((newest - newest.mean(0)).std(), 2))
    features = np.moveaxis(centred if layer.standardize else frames / 255, 1, -1).astype("f")
    weights = layer.trainable_weights
    for kernel, bias, (*_, stride) in zip(weights[::2], weights[1::2], layer.stack, strict=True):
        features = tf.nn.relu(tf.nn.conv2d(features, kernel, stride, "VALID") + bias)
    return features


@pytest.mark.parametrize("stride", [2, 3, 4])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("dtype", "busy"), [(np.uint8, False), (np.uint8, True), (np.float32, False)])
def test_both_forms_match_ordinary_convolutions(monkeypatch, stride, standardize, dtype, busy):
    monkeypatch.setattr(patches, "_each_patch_once", skipping := Mock(wraps=patches._each_patch_once))
    keras.utils.set_random_seed(0)
    frames, layer = make_frames(busy), FrameConvolutions([(8, 2 * stride, stride), (6, 4, 2), (5, 3, 1)], standardize)
    layer.build(frames.shape)
    layer.adapt(frames)
    for bias in layer.trainable_weights[1::2]:
        bias.assign(np.random.uniform(-0.1, 0.1, bias.shape))
    with tf.GradientTape(persistent=True) as tape:
        results = [layer(frames.astype(dtype)), ordinary(layer, frames)]
        slopes = np.random.normal(size=layer.compute_output_shape(frames.shape))
        losses = [tf.reduce_sum(result * slopes) for result in results]
    assert skipping.called == (dtype == np.uint8 and not busy)
    np.testing.assert_allclose(*results, atol=1e-4)
    np.testing.assert_allclose(layer(frames[2:3].astype(dtype)), results[1][2:3], atol=1e-4)
    for ours, expected in zip(*(tape.gradient(loss, layer.trainable_weights) for loss in losses), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max())
        assert np.any(expected)


@pytest.mark.parametrize("busy", [False, True])
def test_a_traced_bfloat16_layer_has_nearly_the_float32_gradients(busy):
    keras.utils.set_random_seed(0)
    frames = np.tile(make_frames(busy), (1 if busy else 40, 1, 1, 1))
    layer = FrameConvolutions([(8, 8, 4), (6, 4, 2)], dtype="mixed_bfloat16")
    layer.build(frames.shape)

    def gradients(convolutions):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.cast(convolutions(), tf.float32) ** 2)
        return tape.gradient(loss, layer.trainable_weights)

    traced = tf.function(lambda: gradients(lambda: layer(frames)), autograph=False)()
    for ours, expected in zip(traced, gradients(lambda: ordinary(layer, frames)), strict=True):
        np.testing.assert_allclose(ours, expected, atol=0.05 * np.abs(expected).max())


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("name", ["small", "pooled", "placed"])
def test_a_network_is_an_ordinary_keras_model(tmp_path, name, bfloat16):
    network = q_network(name, 3, bfloat16=bfloat16)
    frames = make_frames(busy=False)[..., :42, :42]
    network.save(tmp_path / "network.keras")
    loaded = keras.models.load_model(tmp_path / "network.keras")
    np.testing.assert_allclose(loaded.predict(frames, verbose=0), network(frames), atol=1e-3)


def test_pooled_features_are_the_maxima_of_ordinary_convolutions_over_frames_with_their_motion_raised():
    frames, layer = make_frames(busy=True), PooledConvolutions([(8, 4, 2), (6, 3, 1)])
    layer.build(frames.shape)
    layer.adapt(frames)
    centred = (frames - layer.mean.numpy()) * layer.scale.numpy()
    still = centred.mean(axis=1, keepdims=True)
    features = np.moveaxis(2 * (centred - still) + still / 2, 1, -1)
    first, _, second, _ = (weight.numpy() for weight in layer.trainable_weights)
    features = tf.nn.relu(tf.nn.conv2d(features, first.reshape(4, 4, 4, 8), 2, "VALID"))
    features = tf.nn.relu(tf.nn.conv2d(features, second.reshape(3, 3, 8, 6), 1, "VALID"))
    np.testing.assert_allclose(layer(frames), np.max(features, axis=(1, 2)), atol=1e-4)


def test_one_state_has_the_saliency_that_it_has_in_a_batch():
    keras.utils.set_random_seed(0)
    frames, layer = make_frames(busy=True), PooledConvolutions([(8, 4, 2), (6, 3, 1)])
    layer.build(frames.shape)
    layer.adapt(frames)

    def saliency(rows):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(layer(pixels := tf.Variable(rows, dtype="float32")))
        return tape.gradient(total, pixels)[0].numpy()

    alone = saliency(frames[:1].astype("f"))
    np.testing.assert_allclose(alone, saliency(frames.astype("f")), atol=1e-7)
    assert np.abs(alone).max() > 1e-5


def test_a_table_of_unknown_length_gets_the_sums_of_its_rows_gradients():
    @tf.function(input_signature=[tf.TensorSpec((None, 2))])
    def gradient(table):
        with tf.GradientTape() as tape:
            tape.watch(table)
            total = tf.reduce_sum(look_up(table, tf.constant([2, 0, 2])) * [[1.0, 2], [3, 4], [5, 6]])
        return tape.gradient(total, table)

    np.testing.assert_array_equal(gradient(tf.ones((4, 2))), [[3, 4], [0, 0], [6, 8], [0, 0]])
