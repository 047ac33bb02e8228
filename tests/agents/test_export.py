import json
import os
import sys
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from keras import layers

from rlagents import presets
from rlagents.exporting import Target
from rlagents.loading import load
from rlagents.networks.export import StockTwin
from rlagents.networks.layers import Dueling
from rlcallbacks import CheckpointSaver
from rlcallbacks.callbacks.run_describer import RunDescriber

# Tests send nothing to other machines.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
ENDINGS = (".keras", ".onnx", ".tflite")


def run_file(path, states):
    """As docs/export.md shows."""
    if path.suffix == ".onnx":
        import onnxruntime

        return onnxruntime.InferenceSession(path).run(["values"], {"states": states})[0]
    if path.suffix == ".tflite":
        return Interpreter(str(path)).get_signature_runner()(states=states)["values"]
    config = zipfile.ZipFile(path).read("config.json").decode()
    modules = []
    json.loads(config, object_hook=lambda node: modules.append(node.get("module", "keras")))
    assert {module.partition(".")[0] for module in modules} == {"keras"} and "Lambda" not in config
    return keras.saving.load_model(path, safe_mode=True)(states).numpy()


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(
    ("preset", "endings"),
    # These cover every layer of ours in every format. `nature` has no layer that the others lack.
    [("broad", ENDINGS), ("fast", ENDINGS), ("rainbow", ENDINGS), ("ppo", [".onnx"]), ("nature", [".keras"])],
)
def test_a_presets_export_gives_the_agents_values_for_any_batch(preset, endings, tmp_path, monkeypatch, request):
    monkeypatch.setattr("rlagents.networks.torsos.has_bfloat16", lambda: True)
    agent, env, _, _ = presets.build("Breakout", preset, 1, 0)
    generator = np.random.default_rng(0)
    # No weight keeps a neutral value, such as a bias or a mean frame of zeros.
    agent.set_weights([each + generator.normal(0, 0.01, each.shape) for each in agent.model.get_weights()])
    saver = CheckpointSaver(agent, tmp_path / "checkpoints", 10)
    agent.fit(env, 1, callbacks=[RunDescriber(tmp_path), saver], verbose=0)
    # The caller's own precision has no say.
    request.addfinalizer(lambda: keras.config.set_dtype_policy("float32"))
    keras.config.set_dtype_policy("mixed_bfloat16")
    player = load(tmp_path)
    states = noise(5, 4, *env.observation_space.shape)
    expected = player.values(states)
    assert expected.shape == (5, 4) and np.ptp(expected, axis=0).min() > 1e-4
    for ending in endings:
        path = player.export(tmp_path / "new" / f"agent{ending}")
        for count in (1, 5):
            np.testing.assert_allclose(run_file(path, states[:count]), expected[:count], rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(("kind", "expected"), [("avg", [9, 8, 13]), ("max", [6, 5, 10]), ("naive", [12, 11, 16])])
def test_each_kind_of_dueling(kind, expected):
    streams = keras.Input((4,))
    twin = StockTwin(keras.Model(streams, Dueling(kind)(streams)))
    assert twin.model(np.float32([[10, 2, 1, 6]])).numpy().tolist() == [expected]


class Halves(keras.initializers.Initializer):
    def __call__(self, shape, dtype=None):
        return keras.ops.full(shape, 0.5, dtype)


class Residual(keras.Layer):
    def build(self, shape):
        self.inner = layers.Dense(shape[-1], "tanh", bias_initializer=Halves())
        self.inner.build(shape)
        self.gain = self.add_weight(shape[-1:], "uniform")

    def call(self, inputs, training=False):
        return inputs + self.inner(self.inner(inputs)) * self.gain


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.torso = keras.Sequential(
            [
                layers.Lambda(lambda frames: keras.ops.cast(frames, "float32") / 255),
                layers.Conv2D(3, 3, data_format="channels_first"),
                layers.BatchNormalization(moving_mean_initializer="uniform"),
                layers.Reshape((3, 9)),
                layers.GRU(8),
                layers.Dropout(0.5),
            ]
        )
        self.hidden, self.block = layers.Dense(6, "gelu"), Residual()

    def call(self, frames):
        return self.block(self.hidden(self.torso(frames)))


def functional(layer):
    states = keras.Input((2, 5, 5), dtype="uint8", name="states")
    return keras.Model(states, layer(states))


def write(model, path, **options):
    Target(path, **options).write(model, noise(4, 2, 5, 5), lambda states: model(states).numpy())
    return path


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_users_own_layers_are_exported_without_their_code(ending, tmp_path):
    model, states = functional(Subclassed()), noise(7, 2, 5, 5)
    np.testing.assert_allclose(run_file(write(model, tmp_path / f"own{ending}"), states), model(states), atol=1e-5)


def test_a_layer_in_plain_tensorflow_fits_onnx_but_no_keras_file(tmp_path):
    summing = layers.Lambda(lambda frames: tf.reduce_sum(tf.cast(frames, "float32"), (2, 3)), (2,), name="summing")
    model = functional(summing)
    with pytest.raises(ValueError, match=r"cannot hold the layer summing \(Lambda\)"):
        write(model, tmp_path / "own.keras")
    assert (
        run_file(write(model, tmp_path / "own.ONNX").rename(tmp_path / "a.onnx"), np.ones((1, 2, 5, 5), "u1")).sum()
        == 50
    )


def test_a_file_appears_only_if_it_is_right_and_replaces_another_only_on_request(tmp_path):
    model, path = functional(keras.Sequential([layers.Rescaling(0.1), layers.Flatten()])), tmp_path / "agent.keras"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="--overwrite"):
        write(model, path)
    with pytest.raises(ValueError, match="was not written: its values differ"):
        Target(path, overwrite=True).write(model, noise(4, 2, 5, 5), lambda states: model(states).numpy() * 1.001)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "mine"
    assert zipfile.is_zipfile(write(model, path, overwrite=True))


@pytest.mark.parametrize(
    ("name", "refusal"),
    [("agent.h5", "must end in .keras, .onnx, .tflite"), ("agent.KERAS", "lower case"), ("a.onnx", r"\[export\]")],
)
def test_what_cannot_work_is_refused_at_once(name, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(ValueError, match=refusal):
        Target(name)
